package console_test

import (
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"holdfast/internal/webhook"
)

func TestBodiesOpenAsTheyAreRead(t *testing.T) {
	s := loggedIn(t)
	s.Reconfigure("[sources.shop]\nprovider = 'none'\n[sources.other]\nprovider = 'github'\nsecret = 'canary-secret'\n")
	gzipped := func(text string) string { return string(fasthttp.AppendGzipBytes(nil, []byte(text))) }
	const part = "--B\r\nContent-Disposition: form-data; name="
	for _, c := range []struct {
		contentType, encoding, body, view string
		says                              []string
	}{
		{"text/plain; charset=latin1", "gzip", gzipped("Zo\xeb and canary-secret"),
			"raw", []string{"Zoë and [masked]"}},
		{"text/plain", "gzip", gzipped("a" + strings.Repeat("é", 1<<20)), "raw", []string{"aééé", "only the start"}},
		{"", "gzip", gzipped("\ufeff" + `{"a":"b"}`), "pretty", nil},
		{"application/x-www-form-urlencoded; charset=cp1252", "", "b=1+2&a=%zz&b=%3Cb%3E%EB&c=canary%2Dsecret",
			"form", []string{"1 2", "%zz", "<b>ë", "[masked]"}},
		{"multipart/form-data; boundary=B", "",
			part + "to\r\n\r\nzoe@example.com\r\n" + part + "f; filename=a.png\r\n\r\n\x00\xff\r\n--B--\r\n",
			"form", []string{"zoe@example.com", "(file a.png, 2 B)"}},
		{"", "", `{"a":}`, "raw", []string{"not valid JSON (at byte 6)"}},
		{"", "gzip", "\x00\xff", "hex", []string{"not valid gzip"}},
	} {
		id := s.Post(&webhook.Request{Method: "POST", Path: "/in/shop", Body: []byte(c.body), Headers: webhook.Headers{
			{Name: "Content-Type", Value: c.contentType}, {Name: "Content-Encoding", Value: c.encoding},
		}})
		page := s.get("/requests/" + id.Request.String()).says(c.says...)
		if view := page.find(`view=(\w+)#body" aria-current`); view != c.view {
			t.Errorf("%.40q opens as %s", c.body, view)
		}
	}
}
