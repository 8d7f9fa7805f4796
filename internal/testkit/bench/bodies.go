//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
)

// bodies holds JSON objects without their opening brace. Event n is its number
// followed by one of them, so the sink can check every byte.
type bodies [][]byte

const (
	numberPrefix = `{"seq":"`
	numberDigits = 12
	headSize     = len(numberPrefix) + numberDigits + len(`",`)
)

func (b bodies) appendEvent(dst []byte, n int) []byte {
	return append(fmt.Appendf(dst, `%s%0*d",`, numberPrefix, numberDigits, n), b[n%len(b)]...)
}

// identify returns which event a body is, and whether it is as it was sent.
func (b bodies) identify(body []byte) (n int, intact bool) {
	if len(body) < headSize || !bytes.HasPrefix(body, []byte(numberPrefix)) {
		return -1, false
	}
	n, err := strconv.Atoi(string(body[len(numberPrefix):][:numberDigits]))
	if err != nil || n < 0 {
		return -1, false
	}
	return n, bytes.Equal(body[headSize:], b[n%len(b)])
}

// synthetic makes objects of about size bytes, with repeated keys and random values.
func synthetic(size int) bodies {
	r := rand.New(rand.NewPCG(1, 1))
	all := make(bodies, max(4, min(4096, (32<<20)/size)))
	for i := range all {
		b := []byte(`"action":"updated","items":[{}`)
		for len(b) < size-headSize-100 {
			b = fmt.Appendf(b, `,{"id":%d,"node_id":"%016x","state":"open","locked":false,"labels":[],`+
				`"url":"https://api.example.com/repos/acme/widgets/issues/%d",`+
				`"created_at":"2026-%02d-%02dT10:%02d:00Z"}`,
				r.Int64N(1e10), r.Uint64(), r.IntN(9000), 1+r.IntN(12), 1+r.IntN(28), r.IntN(60))
		}
		all[i] = append(b, "]}"...)
	}
	return all
}

// corpus loads every JSON object below dir, minified.
func corpus(dir string) (all bodies) {
	check(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		var b bytes.Buffer
		isJSON := filepath.Ext(path) == ".json" && json.Compact(&b, must(os.ReadFile(path))) == nil
		if isJSON && b.Len() > 2 && b.Bytes()[0] == '{' {
			all = append(all, b.Bytes()[1:])
		}
		return err
	}))
	if len(all) == 0 {
		panic("no JSON objects in " + dir)
	}
	return all
}
