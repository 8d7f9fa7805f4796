package ingest

import (
	"bufio"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"holdfast/internal/webhook"
)

func FuzzHead(f *testing.F) {
	f.Add(signedEvent(secret, "1", "{}"))
	f.Add("\r\nPUT http://h/a?b HTTP/1.0\nA:\t1 \r\n 2\r\n\t\r\nb c: \xff\r\na:\r\n\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		readPartialHead(text)
		var h fasthttp.RequestHeader
		h.DisableNormalizing()
		if h.Read(bufio.NewReader(strings.NewReader(text))) != nil {
			return
		}
		sent := readHead(&h)
		for _, header := range sent.Headers {
			if header.Name == "" || strings.ContainsAny(header.Name+header.Value, "\r\n\x00") {
				t.Fatalf("%q cannot be sent on", header)
			}
		}
		senderBehind(netip.IPv6Loopback(), sent.Headers, []netip.Prefix{netip.MustParsePrefix("::1/128")})
		// fasthttp is the judge, except for the headers that it merges or rewrites.
		for name, value := range h.All() {
			rewritten := []string{"connection", "content-length", "content-type", "cookie", "host", "trailer", "transfer-encoding", "user-agent"}
			want := webhook.Header{Name: string(name), Value: strings.Trim(string(value), " \t")}
			if !slices.Contains(rewritten, strings.ToLower(want.Name)) && !slices.Contains(sent.Headers, want) {
				t.Fatalf("%q is not among %q", want, sent.Headers)
			}
		}
	})
}
