package provider

import (
	"encoding/json"
	"strings"
	"testing"
)

// On valid JSON, one pass over several paths finds what gjson finds for each alone.
func FuzzScan(f *testing.F) {
	for _, body := range []string{
		`{"a":{"b":"1","c":[{"d":2}]},"id":3.50}`,
		` { "x" : "\\" , "y":"\"id\":\"no\\\"" , "i\u0064" : "y\u00e9s" , "a" : { } , "z":[ ] } `,
		`{"a":{"b":"early","long":"` + strings.Repeat("}", 99) + `"},"id":"late"}`,
		`{"a":{"c":[[],{"d":"no"}],"b":{"id":"no"}},"id":null,"id":"second"}`,
		`{"a":"b","a":{"c":{"0":{"d":-1e3}}},"ID":"no"}`,
		`[{"id":"no"}]`, `{"a":{"b":}}`, `{"a":{"b":"cut}`, `{,}`,
	} {
		f.Add([]byte(body))
	}
	fields := []field{inBody("id"), inBody("a.b"), inBody("a.c.0.d")}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, together := range [][]field{fields, fields[:2], fields[2:]} {
			var s scan
			s.read(body, together...)
			for i, f := range together {
				if want := jsonText(body, f[0].path); s.values[i] != want && json.Valid(body) {
					t.Errorf("%s of %s is %q, want %q", f[0].path, body, s.values[i], want)
				}
			}
		}
	})
}
