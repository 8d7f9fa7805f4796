package cli

import (
	"strings"
	"testing"
)

func TestSavedRequestsReadAlike(t *testing.T) {
	for name, file := range map[string]string{
		"CRLF":             "POST /in/a?q=%zz HTTP/1.1\r\nSig: x y\r\nContent-Length: 4\r\n\r\na\r\nb",
		"LF, no length":    "POST /in/a?q=%zz HTTP/1.1\nSig: x y\n\na\r\nb",
		"editor's newline": "POST /in/a?q=%zz HTTP/1.1\nSig: x y\ncontent-length: 4\n\na\r\nb\n",
		"BOM, HTTP/2":      "\ufeff\nPOST /in/a?q=%zz HTTP/2\nSig:x y \n\na\r\nb",
		"folded":           "POST /in/a?q=%zz\nSig: x\n\ty\n\na\r\nb",
		"chunked": "POST /in/a?q=%zz HTTP/1.1\r\nSig: x y\r\nTransfer-Encoding: chunked\r\n" +
			"\r\n3;e=1\r\na\r\n\r\n1\r\nb\r\n0\r\n\r\n",
		"chunked, LF": "POST /in/a?q=%zz HTTP/1.1\nSig: x y\nTransfer-Encoding: chunked\n\n4\na\r\nb\n0\n",
		"other host":  "POST http://localhost:8080/in/a?q=%zz HTTP/1.1\nSig: x y\n\na\r\nb",
		"public URL":  "POST https://example.com/hooks/in/a?q=%zz HTTP/1.1\nSig: x y\n\na\r\nb",
	} {
		r, err := parseSaved([]byte(file), "https://example.com/hooks")
		if err != nil || r.Method != "POST" || r.Target() != "/in/a?q=%zz" ||
			r.Headers.Get("sig") != "x y" || string(r.Body) != "a\r\nb" {
			t.Errorf("%s: got %+v, %v", name, r, err)
		}
	}
}

func TestAmbiguousRequestsNameTheCause(t *testing.T) {
	for file, cause := range map[string]string{
		`{"a": 1}`:                                         "request line",
		"\xff\xfeP\x00":                                    "UTF-16",
		"POST /\nA: b\n{\"a\": 1}":                         "empty line",
		"POST /\nContent-Length: 9\n\nabc":                 "Content-Length is 9",
		"POST /\nContent-Length: 1\n\nabc":                 "has 3 bytes",
		"POST /\nContent-Length: -1\n\nabc":                "not a number",
		"POST /\nTransfer-Encoding: chunked\n\n5\nabc":     "cut short",
		"POST /\nA: b\n" + strings.Repeat(" b\n", maxHead): "over the limit",
	} {
		if _, err := parseSaved([]byte(file), ""); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.60q: got %v, want %q", file, err, cause)
		}
	}
}
