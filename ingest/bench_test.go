package ingest

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/provider"
	"holdfast/wal"
)

// BenchmarkProviders posts signed 2 KiB events through real sockets into a store on disk.
func BenchmarkProviders(b *testing.B) {
	for _, name := range strings.Fields(`github stripe gitlab gitea bitbucket shopify slack standard-webhooks twilio paddle linear
		mailgun square hubspot zoom meta woocommerce typeform pagerduty sentry twitch adyen`) {
		b.Run(name, func(b *testing.B) { benchmarkIngest(b, name, 2<<10) })
	}
}

func BenchmarkSizes(b *testing.B) {
	for _, size := range []int{8 << 10, 256 << 10} {
		b.Run(fmt.Sprint(size>>10, "KiB"), func(b *testing.B) { benchmarkIngest(b, "github", size) })
	}
}

func benchmarkIngest(b *testing.B, name string, size int) {
	key := "0123456789abcdef0123456789abcdef"
	if name == "stripe" || name == "gitlab" || name == "standard-webhooks" {
		key = "whsec_" + key
	}
	toml := fmt.Sprintf("public_url = 'https://hooks.test'\n[sources.in]\nprovider = '%s'\nsecret = '%s'\n", name, key)
	g := start(b, toml, onRealDisk(b), func(o *Options) { o.Clock, o.Observer = clock.System{}, nil })
	requests := make([][]byte, b.N)
	for i := range requests {
		requests[i] = sampleOfSize(must(g.source("in")).Verifier, size)
	}

	const senders = 32
	var next atomic.Int64
	b.ReportAllocs()
	b.ResetTimer()
	together(senders, func(int) {
		c, answer := g.dial(), make([]byte, 1024)
		for i := next.Add(1); i <= int64(b.N); i = next.Add(1) {
			must(c.Write(requests[i-1]))
			if n := must(c.Read(answer)); !bytes.HasPrefix(answer[:n], []byte("HTTP/1.1 20")) {
				b.Errorf("answered %q", answer[:n])
				return
			}
		}
	})
	b.StopTimer()
	equal(b, "accepted", g.count(wal.RequestsAccepted, "in"), int64(b.N))
}

// sampleOfSize pads a provider's own sample, which has a fresh ID, with further fields.
func sampleOfSize(v *provider.Verifier, size int) []byte {
	body := must(v.Sample("/in/in", nil, "", time.Now())).Body
	field, end := `,"field":"some value"`, bytes.LastIndexByte(body, '}')
	if end < 0 {
		field, end = "&Field=some+longer+value+that+a+form+might+well+hold+in+one+field", len(body)
	}
	padded := string(body[:end]) + strings.Repeat(field, (size-len(body))/len(field)) + string(body[end:])
	return []byte(wire(must(v.Sample("/in/in", []byte(padded), "", time.Now()))))
}
