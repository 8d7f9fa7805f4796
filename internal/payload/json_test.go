package payload

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"holdfast/internal/webhook"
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
		p := picker{paths: paths, values: make([]string, len(paths))}
		valid := json.Valid([]byte(text))
		if p.valid(text) != valid || new(picker).valid(text) != valid {
			t.Fatalf("encoding/json says that valid is %v for %q", valid, text)
		}
		if value, _ := DecodeJSON(text); valid && utf8.ValidString(text) {
			for i, path := range paths {
				if want := valueAt(value, path); p.values[i] != want {
					t.Errorf("%v of %s is %q, want %q", path, text, p.values[i], want)
				}
			}
		}
	})
}

func BenchmarkPick(b *testing.B) {
	const item = `{"id":"li_1Nv0FGQ9RKHgCVdK","amount":2500,"tags":["a","b"],"description":"Order 1001 (two items)"},`
	text := `{"id":"evt_1","data":[` + strings.Repeat(item, 19) + `1],"type":"paid"}`
	r := &webhook.Request{Headers: webhook.Headers{{Name: "Content-Type", Value: "application/json"}}, Body: []byte(text)}
	paths, values := []Path{{"id"}, {"type"}}, make([]string, 2)
	for name, pick := range map[string]func() bool{
		"Pick": func() bool { return Pick(r, paths, values).Err == nil && values[1] == "paid" },
		"gjson": func() bool {
			return gjson.Valid(text) && gjson.Get(text, "id").Exists() && gjson.Get(text, "type").Str == "paid"
		},
		"encoding/json": func() bool {
			var event struct{ ID, Type string }
			return json.Unmarshal(r.Body, &event) == nil && event.Type == "paid"
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if !pick() {
					b.Fatal("not found")
				}
			}
		})
	}
}
