package payload

import (
	"encoding/json"
	"fmt"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// valueAt is what Pick must find, by way of encoding/json.
func valueAt(value any, path Path) string {
	for _, key := range path {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[key]
		case []any:
			value = nil
			for i, element := range parent {
				if strconv.Itoa(i) == key {
					value = element
				}
			}
		default:
			return ""
		}
	}
	if number, ok := value.(json.Number); ok {
		return number.String()
	}
	text, _ := value.(string)
	return text
}

func FuzzPickAgreesWithEncodingJSON(f *testing.F) {
	for _, text := range []string{
		`{"a":{"b":"1","c":[{"d":2}]},"id":3.50}`,
		` { "x" : "\\" , "y":"\"id\":\"no\\\"" , "i\u0064" : "y\u00e9s\ud83d\ude00\ud83d\u0041" , "a" : { } , "z":[ ] } `,
		`{"a":{"b":"early","long":"` + strings.Repeat("}", 99) + `"},"id":"late"}`,
		`{"a":{"c":[[],{"d":"no"}],"b":{"id":"no"}},"id":"first","id":"second"}`,
		`{"a":{"b":"gone"},"a":{"c":{"0":{"d":-1e3}}},"id":"gone","id":null}`,
		`{"id":"e1","x":[true,false,null,0,-0.5E+2]}`, `"text"`, `7`, ``, ` `,
		`{"id":"e1","x":[1,]}`, `{"id":"e1","x":01}`, `{"id":"e1","x":1.}`, `{"id":"e1","x":tru}`, `{"id":"e1"}{}`,
		"{\"id\":\"e1\",\"x\":\"a long line\nbreak\"}", `{"id":"e1","x":"\x"}`, `{"id":"e1","x":"\u12g4"}`, `{"id":"e1","x":[1}}`,
		`[{"id":"no"}]`, `{"a":{"b":}}`, `{"a":{"b":"cut}`, `{,}`, `{"id" "e1"}`, `{"id":"e1",}`, `{"x":{"y":1,2}}`,
		`{"a":` + strings.Repeat("[", MaxDepth-1) + strings.Repeat("]", MaxDepth-1) + `}`,
		`{"a":` + strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth) + `}`,
	} {
		f.Add(text)
	}
	paths := []Path{{"id"}, {"a", "b"}, {"a", "c", "0", "d"}, {"a"}}
	f.Fuzz(func(t *testing.T, text string) {
		valid, found := json.Valid([]byte(text)), make([]Found, len(paths))
		if ValidJSON(text) != valid {
			t.Fatalf("encoding/json says that valid is %v for %q", valid, text)
		}
		if value, _ := DecodeJSON(text); valid && utf8.ValidString(text) {
			(&Body{JSON: text}).Pick(paths, found)
			for i, path := range paths {
				want := valueAt(value, path)
				written, _ := DecodeJSON(text[found[i].Start:found[i].End])
				if found[i].Text != want || want != "" && valueAt(written, nil) != want {
					t.Errorf("%v of %s is %+v, want %q", path, text, found[i], want)
				}
			}
		}
	})
}

func TestDepthCostsNoStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(16 << 20))
	for _, opening := range []string{"[", `{"a":`} {
		body := Read(request(strings.Repeat(opening, 1<<20), ""), Limit)
		if got := fmt.Sprint(body.Err); got != "the body is nested over 10000 levels deep" {
			t.Errorf("%s: %s", opening, got)
		}
	}
}
