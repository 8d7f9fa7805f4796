package cli

import (
	"strings"
	"testing"
)

func FuzzSavedRequest(f *testing.F) {
	f.Add("POST https://example.com/hooks/in/a?b HTTP/1.1\r\nContent-Length: 2\r\nA: b\r\n c\r\n\r\n{}\n")
	f.Add("POST /in/a\nTransfer-Encoding: chunked\n\n2\r\n{}\r\n0\r\n\r\n")
	f.Fuzz(func(t *testing.T, file string) {
		r, err := parseSaved([]byte(file), "https://example.com/hooks")
		if err == nil && (r.Method == "" || !strings.HasPrefix(r.Path, "/") || len(r.Body) > len(file)) {
			t.Errorf("read as %+v", r)
		}
	})
}
