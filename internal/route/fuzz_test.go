package route

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func FuzzBodies(f *testing.F) {
	f.Add("application/x-www-form-urlencoded", "", "a=1&a=%zz&payload=%7B%7D")
	f.Add("multipart/form-data; boundary=b", "", "--b\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n--b--\r\n")
	f.Add("", "gzip", "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xab\xae\x05\x00\x43\xbf\xa6\xa3\x02\x00\x00\x00")
	rule, err := Compile(Spec{Transform: `[.body]`, Timeout: time.Minute})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, mediaType, encoding, body string) {
		got := outcome(t, rule, request(body, "Content-Type", mediaType, "Content-Encoding", encoding))
		if sent, ok := strings.CutPrefix(got, "sends "); ok && !json.Valid([]byte(sent)) || !ok && !strings.HasPrefix(got, "dead: transform: the ") {
			t.Error(got)
		}
	})
}
