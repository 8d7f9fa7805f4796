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
	"holdfast/wal"
)

const (
	benchSenders = 32
	benchSlice   = 256 // events timed at a stretch
)

// BenchmarkProviders compares each provider's ingest of 2 KiB events with
// GitHub's, through real sockets into a store on disk. The two take short turns,
// so that a machine's drift hits both. "x-github" is the median ratio of a pair
// of turns; GitHub's own shows the noise.
//
//	go test ./ingest -run '^$' -bench Providers -benchtime 50x
func BenchmarkProviders(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		b.Run(name, func(b *testing.B) {
			load := newLoad(b, name)
			var ratios []float64
			var total time.Duration
			for b.Loop() {
				turns := [2][][]byte{load.events("base", 2<<10, benchSlice), load.events("in", 2<<10, benchSlice)}
				var took [2]time.Duration
				first := len(ratios) % 2
				took[first] = load.post(turns[first])
				took[1-first] = load.post(turns[1-first])
				ratios, total = append(ratios, float64(took[1])/float64(took[0])), total+took[1]
			}
			events := len(ratios) * benchSlice
			equal(b, "accepted", load.count(wal.RequestsAccepted, "in"), int64(events))
			slices.Sort(ratios)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(total)/float64(events), "ns/event")
			b.ReportMetric(ratios[len(ratios)/2], "x-github")
		})
	}
}

func BenchmarkSizes(b *testing.B) {
	for _, size := range []int{8 << 10, 256 << 10} {
		b.Run(fmt.Sprint(size>>10, "KiB"), func(b *testing.B) {
			load := newLoad(b, "github")
			requests := load.events("in", size, b.N)
			b.ReportAllocs()
			b.ResetTimer()
			load.post(requests)
			b.StopTimer()
			equal(b, "accepted", load.count(wal.RequestsAccepted, "in"), int64(b.N))
		})
	}
}

// load is a server with the sources "in", of some provider, and "base", of GitHub, and its senders.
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
	toml := fmt.Sprintf("public_url = 'https://hooks.test'\n[sources.base]\nprovider = 'github'\nsecret = '%[2]s'\n"+
		"[sources.in]\nprovider = '%[1]s'\nsecret = '%[2]s'\n%[3]s", name, key, settings)
	l := &load{gateway: start(b, toml, onRealDisk(b), func(o *Options) { o.Clock, o.Observer = clock.System{}, nil })}
	for i := range l.senders {
		l.senders[i] = l.dial()
	}
	return l
}

// events returns signed requests, each with an ID of its own.
func (l *load) events(source string, size, n int) [][]byte {
	v := must(l.source(source)).Verifier
	body := bodyOfSize(v.Provider(), size)
	requests := make([][]byte, n)
	for i := range requests {
		l.made++
		unique := bytes.Replace(body, []byte(idMark), fmt.Appendf(nil, "%0*d", len(idMark), l.made), 1)
		requests[i] = []byte(wire(must(v.Sample("/in/"+source, unique, "", time.Now()))))
	}
	return requests
}

func (l *load) post(requests [][]byte) time.Duration {
	var next atomic.Int64
	began := time.Now()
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
	return time.Since(began)
}
