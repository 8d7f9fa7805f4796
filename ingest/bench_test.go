package ingest

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/clock"
)

const benchSenders = 32

// BenchmarkProviders times each provider's ingest of 2 KiB events, through real sockets into a store on disk.
func BenchmarkProviders(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		b.Run(name, func(b *testing.B) { benchmarkIngest(b, name, 2<<10) })
	}
}

func BenchmarkSizes(b *testing.B) {
	for _, size := range []int{8 << 10, 256 << 10} {
		b.Run(fmt.Sprint(size>>10, "KiB"), func(b *testing.B) { benchmarkIngest(b, "github", size) })
	}
}

func benchmarkIngest(b *testing.B, provider string, size int) {
	load := newLoad(b, provider)
	requests := load.events(size, b.N)
	b.ReportAllocs()
	b.ResetTimer()
	load.post(requests)
	b.StopTimer()
	equal(b, "accepted", load.store.SourceTotals("in").Accepted, int64(b.N))
}

// load is a server with the source "in", and its senders.
type load struct {
	*gateway
	senders [benchSenders]client
	made    int
}

func newLoad(b *testing.B, name string) *load {
	key, settings := "0123456789abcdef0123456789abcdef", ""
	switch name {
	case "stripe", "gitlab", "standard-webhooks":
		key = "whsec_" + key
	case "hmac":
		settings = "header = 'X-Signature'\nevent_id = 'body:id'\nevent_type = 'body:type'\n"
	}
	toml := fmt.Sprintf("public_url = 'https://hooks.test'\n[sources.in]\nprovider = '%s'\nsecret = '%s'\n%s",
		name, key, settings)
	l := &load{gateway: start(b, toml, onRealDisk(b), func(o *Options) { o.Clock, o.Observer = clock.System{}, nil })}
	for i := range l.senders {
		l.senders[i] = l.dial()
	}
	return l
}

// events returns signed requests, each with an ID of its own.
func (l *load) events(size, n int) [][]byte {
	v := must(l.source("in")).Verifier
	body := bodyOfSize(v.Provider(), size)
	requests := make([][]byte, n)
	for i := range requests {
		l.made++
		unique := bytes.Replace(body, []byte(idMark), fmt.Appendf(nil, "%0*d", len(idMark), l.made), 1)
		requests[i] = []byte(wire(must(v.Sample("/in/in", unique, "", time.Now()))))
	}
	return requests
}

func (l *load) post(requests [][]byte) {
	var next atomic.Int64
	together(benchSenders, func(sender int) {
		c, answer := l.senders[sender], make([]byte, 1024)
		for i := next.Add(1); i <= int64(len(requests)); i = next.Add(1) {
			must(c.Write(requests[i-1]))
			if n := must(c.Read(answer)); !bytes.HasPrefix(answer[:n], []byte("HTTP/1.1 20")) {
				l.t.Errorf("answered %q", answer[:n])
				return
			}
		}
	})
}
