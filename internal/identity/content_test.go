package identity

import (
	"strings"
	"testing"

	"holdfast/internal/webhook"
)

func request(body string) *webhook.Request {
	r := &webhook.Request{Body: []byte(body)}
	switch {
	case strings.HasPrefix(body, "?"):
		r.Query, r.Body = body[1:], nil
	case strings.HasPrefix(body, "--"):
		boundary, _, _ := strings.Cut(body[2:], "\r\n")
		r.Headers.Set("Content-Type", "multipart/form-data; boundary="+boundary)
	default:
		r.Headers.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return r
}

func upload(boundary, file string) string {
	return "--" + boundary + "\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a\"\r\n\r\n" + file + "\r\n--" + boundary + "--\r\n"
}

func TestDigestAndDifferencesAgree(t *testing.T) {
	nested := func(leaf string) string { return strings.Repeat("[", 5000) + leaf + strings.Repeat("]", 5000) }
	wide := func(last string) string { return `{"w":[` + strings.Repeat("0,", 2*maxMembers) + last + "]}" }
	ignore := Paths{{"at"}, {"items", "*", "try"}}
	for _, c := range []struct{ a, b, differences string }{
		{`{"a":1,"b":[true,null]}`, ` { "b" : [ true, null ], "a" : 1 }` + "\n", ""},
		{`{"a":"é/"}`, "\ufeff" + `{"\u0061":"\u00e9\/"}`, ""},
		{`[1.50,100,0,0.01]`, `[15e-1,1E+2,-0.0,1e-2]`, ""},
		{`{"a":1}`, `payload=%7B%22a%22%3A1%7D`, ""},
		{`{"at":1,"items":[{"try":1}]}`, `{"items":[{"try":{}}]}`, ""},
		{`a=1&b=x+y&at=1`, `b=x%20y&a=1`, ""},
		{upload("x", "one"), upload("y", "one"), ""},
		{`?a=1&b=2`, `?b=2&a=1`, ""},

		{`{"n":9007199254740992}`, `{"n":9007199254740993}`, "n"},
		{`{"n":10,"m":1}`, `{"n":1,"m":-1}`, "m n"},
		{`{"a":1}`, `{"a":"1"}`, "a"},
		{`{"a":null}`, `{}`, "a"},
		{`{"a":[]}`, `{"a":{}}`, "a"},
		{`{"a":[1,2]}`, `{"a":[2,1]}`, "a.0 a.1"},
		{`{"a":1,"b":2}`, `{"a":2,"b":1}`, "a b"},
		{`{"x":{"at":1}}`, `{"x":{"at":2}}`, "x.at"},
		{"{\"a\":\"\xe9\"}", "{\"a\":\"\xe8\"}", "a"},
		{`{"a":"\ud800"}`, `{"a":"\ud801"}`, "a"},
		{`a=1&a=2`, `a=2&a=1`, "a"},
		{`payload=%7B%7D&x=1`, `payload=%7B%7D&x=2`, "x"},
		{upload("x", "one"), upload("x", "two"), "f"},
		{`?a=1`, `?a=2`, "a"},
		{`<a>1</a>`, `<a>2</a>`, "the body"},
		{nested("1"), nested("2"), "0.0.0.0.0.0.0.0"},
		{wide("1"), wide("2"), "w"},
	} {
		a, b := Read(request(c.a), ignore), Read(request(c.b), ignore)
		got := strings.Join(a.Differences(b, ""), " ")
		if equal := a.Digest() == b.Digest(); got != c.differences || equal != (got == "") {
			t.Errorf("%.60q and %.60q differ in %q; equal digests: %t", c.a, c.b, got, equal)
		}
	}
}
