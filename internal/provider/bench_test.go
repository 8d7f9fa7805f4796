package provider

import (
	"fmt"
	"strings"
	"testing"
)

// sized returns an event of about size bytes, with as much structure as real payloads have.
func sized(size int) sending {
	const item = `{"id":"li_1Nv0FGQ9RKHgCVdK","amount":2500,"tags":["a","b"],"description":"Order 1001 (two items)"},`
	s := usual(keyA)
	s.data = "[" + strings.Repeat(item, (size-100)/len(item)) + "1]"
	return s
}

func BenchmarkVerify(b *testing.B) {
	for _, size := range []int{1 << 10, 2 << 10, 1 << 20} {
		for _, p := range senders() {
			b.Run(fmt.Sprintf("%dKiB/%s", size>>10, p.provider), func(b *testing.B) {
				v, req := p.verifier(b, keyA), p.send(sized(size))
				b.SetBytes(int64(len(req.Body)))
				b.ReportAllocs()
				for b.Loop() {
					if v.Verify(req, arrival).Outcome != Event {
						b.Fatal("refused")
					}
				}
			})
		}
	}
}

func BenchmarkSign(b *testing.B) {
	for _, name := range []string{"github", "stripe", providerStandard} {
		b.Run(name, func(b *testing.B) {
			p := senderOf(name)
			s, out := newSigner(b, p.verifier(b, keyA), modeProvider, ""), p.send(sized(2<<10))
			b.ReportAllocs()
			for b.Loop() {
				s.Sign(out, Signing{DeliveryID: "dlv_1", Now: nextDay})
			}
		})
	}
}
