package route

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"holdfast/internal/webhook"
)

func request(body string, headers ...string) Input {
	r := &webhook.Request{Method: "POST", Query: "a=1&a=2&b=100%;x+y", Body: []byte(body)}
	for i := 0; i < len(headers); i += 2 {
		r.Headers = append(r.Headers, webhook.Header{Name: headers[i], Value: headers[i+1]})
	}
	at := time.Date(2027, 1, 2, 4, 4, 5, 6, time.FixedZone("", 3600))
	return Input{Request: r, Source: "shop", EventType: "paid", ReceivedAt: at}
}

// outcome words a decision as the recipes in docs/routing.md do.
func outcome(t *testing.T, rule *Rule, in Input) string {
	t.Helper()
	d, err := rule.Decide(t.Context(), in)
	if _, ok := errors.AsType[*Error](err); ok {
		return "dead: " + err.Error()
	}
	switch {
	case err != nil:
		t.Errorf("%T is not an *Error: %v", err, err)
	case d.Filtered:
		return "filtered"
	case d.Output != nil:
		return "sends " + string(d.Output.Body)
	case d.OrderKey != "":
		return "key " + d.OrderKey
	}
	return "passes"
}

func TestResults(t *testing.T) {
	t.Setenv("CANARY", "1")
	in := request(`{"id":9007199254740993,"big":123456789012345678901234567890,"list":[1,2],"s":"canary","n":4711}`,
		"X-A", "1", "x-a", "2")
	const huge = `reduce range(60) as $i (1; [., .])`
	for _, c := range []struct {
		spec Spec
		want string
	}{
		{Spec{Filter: `.body.id == 9007199254740993`}, "passes"},
		{Spec{Filter: `.body.id == 9007199254740992`, Transform: `error`, OrderBy: `error`}, "filtered"},
		{Spec{Filter: `.body.missing`}, "filtered"},
		{Spec{Filter: `select(.body.s == "")`}, "filtered"},
		{Spec{Filter: `.body.list[] == 2`}, "passes"},
		{Spec{Filter: `.body.list[] == 3`}, "filtered"},
		{Spec{Filter: `halt`}, "filtered"},
		{Spec{OrderBy: `.body.id`}, "key 9007199254740993"},
		{Spec{Filter: `.body.s`, OrderBy: `.body.n + 1`, Transform: `.body.list[1]`}, "sends 2"},
		{Spec{Filter: `.body.s`, OrderBy: `.body | length + .n`}, "key 4716"},
		{Spec{Filter: `.body | length == 5`, OrderBy: `.body.n`}, "key 4711"},
		{Spec{OrderBy: `null`}, "passes"},
		{Spec{OrderBy: `empty`}, "passes"},
		{Spec{OrderBy: `""`}, `key ""`},
		{Spec{OrderBy: `"a\u0000\n"`}, `key "a\u0000\n"`},
		{Spec{OrderBy: `"a" * 1000000`}, "key sha256:cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"},
		{Spec{OrderBy: `1, 2`, Transform: `error`}, "dead: order_by: gave several results; put the expression in [ ] to make them one array"},
		{Spec{Transform: `.body | [.id, .id + 2, .big, "\(.id)"]`}, `sends [9007199254740993,9007199254740995,123456789012345678901234567890,"9007199254740993"]`},
		{Spec{Transform: `del(.body)`}, `sends {"event_id":null,"event_type":"paid","headers":{"x-a":"1, 2"},"query":{"a":["1","2"],"b":"100%;x y"},"received_at":"2027-01-02T03:04:05Z","source":"shop"}`},
		{Spec{Transform: `[env, $ENV, (.received_at | fromdate)]`}, `sends [{},{},1798859045]`},
		{Spec{Transform: `empty`}, "dead: transform: gave no result; to leave requests out, use filter"},
		{Spec{Transform: `1, error("late")`}, "dead: transform: late"},
		{Spec{Transform: `error({a: 1})`}, `dead: transform: {"a":1}`},
		{Spec{Transform: `error("a\u001b[0m\n")`}, "dead: transform: a [0m "},
		{Spec{Transform: `error("x" + "é" * 9999)`}, "dead: transform: x" + strings.Repeat("é", 255) + "…"},
		{Spec{Transform: `error(` + huge + `)`}, "dead: transform: error raised with a value too large to show"},
		{Spec{Transform: huge}, "dead: transform: the result is over 8.0 MiB, or over 20000 levels deep"},
		{Spec{Transform: `"x" * 9000000`}, "dead: transform: the result is over 8.0 MiB, or over 20000 levels deep"},
		{Spec{Transform: `.body.s + 1`}, "dead: transform: cannot add: string and number"},
		{Spec{Transform: `.body.s.x`}, "dead: transform: expected an object but got: string"},
		{Spec{Transform: `.body.s | tonumber`}, "dead: transform: tonumber cannot be applied to its input"},
		{Spec{Transform: `.body | .n | test("a")`}, "dead: transform: test cannot be applied to: number"},
		{Spec{Transform: `.body.n as $n | [] | .[-$n] = 1`}, "dead: transform: setpath cannot be applied to its input"},
		{Spec{Filter: `def f: f; f`, Timeout: 10 * time.Millisecond}, "dead: filter: ran for longer than the time limit of 10ms"},
		{Spec{Filter: `try (repeat(1) | empty) catch false`, Timeout: 10 * time.Millisecond}, "dead: filter: ran for longer than the time limit of 10ms"},
	} {
		if got := outcome(t, mustCompile(t, c.spec), in); got != c.want {
			t.Errorf("%+v\n got %.600s\nwant %s", c.spec, got, c.want)
		}
	}
}

func TestContentType(t *testing.T) {
	for transform, want := range map[string]string{`"{}"`: "text/plain; charset=utf-8", `{}`: "application/json"} {
		d, err := mustCompile(t, Spec{Transform: transform, OrderBy: `1`}).Decide(t.Context(), request(""))
		if err != nil || d.Output.ContentType != want || string(d.Output.Body) != "{}" || d.OrderKey != "1" {
			t.Errorf("%s: got %+v, %v", transform, d, err)
		}
	}
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	w.Close()
	return b.String()
}

func TestBodies(t *testing.T) {
	const (
		form      = "application/x-www-form-urlencoded; charset=utf-8"
		multipart = "multipart/form-data; boundary=B"
		parts     = "--B\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n--B\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\nx\r\n"
		dead      = "dead: transform: the "
	)
	whole := mustCompile(t, Spec{Transform: `.body`, MaxBody: 1 << 20})
	bodiless := mustCompile(t, Spec{MaxBody: 1 << 20, Filter: `. as $in | select(.headers["content-type"] != "x" and (.query.a | length > 0))
		| if any($in.headers[]; . == "x") then error("bad \(.source)") else true end`})
	for _, c := range []struct{ body, contentType, encoding, want string }{
		{"\ufeff {\"a\": 1.50, \"a\": 2.50}\r\n", "text/plain", "", `sends {"a":2.50}`},
		{gzipped(`[1]`), "", "GZIP", `sends [1]`},
		{`{"a":"b=c"}`, form, "", `sends {"a":"b=c"}`},
		{`a=1&a=2&a=3&b=x+%26&payload=text`, form, "", `sends {"a":["1","2","3"],"b":"x &","payload":"text"}`},
		{`payload=%7B%22id%22%3A9007199254740993%7D`, form, "", `sends {"id":9007199254740993}`},
		{parts + "--B--\r\n", multipart, "", `sends {"a":"1"}`},
		{parts, multipart, "", dead + "body is not a valid form"},
		{"words", form, "", dead + "body is not a valid form"},
		{strings.Repeat("a=&", 10001), form, "", dead + "form has over 10000 fields"},
		{`payload={"a"`, form, "", dead + "form's payload field is not valid JSON (at byte 4)"},
		{`{"a":"b=c"`, form, "", dead + "body is not valid JSON (at byte 10)"},
		{`{} {}`, "", "", dead + "body is not valid JSON (at byte 4)"},
		{`<a b="c"/>`, "text/xml", "", dead + "body is not valid JSON (at byte 1)"},
		{"", "", "", dead + "body is empty"},
		{`{}`, "", "gzip", dead + "body is not valid gzip"},
		{gzipped(`[1]`)[:20], "", "gzip", dead + "body is not valid gzip"},
		{"1" + strings.Repeat(" ", 1<<20-1), "", "", "sends 1"},
		{"1" + strings.Repeat(" ", 1<<20), "", "", dead + "body is over the 1.0 MiB that jq may read"},
		{strings.Repeat(gzipped(strings.Repeat(" ", 1<<20)), 4096), "", "gzip", dead + "body is over the 1.0 MiB that jq may read"},
		{strings.Repeat("[", 100000) + strings.Repeat("]", 100000), "", "", dead + "body is nested over 10000 levels deep"},
	} {
		in := request(c.body, "Content-Type", c.contentType, "Content-Encoding", c.encoding)
		if got := outcome(t, whole, in); got != c.want {
			t.Errorf("%.40q\n got %.200s\nwant %s", c.body, got, c.want)
		}
		if got := outcome(t, bodiless, in); got != "passes" {
			t.Errorf("%.40q, which the filter does not read: %s", c.body, got)
		}
	}
	for _, filter := range []string{`.body.a == 1`, `try .body.a catch false`, `.body | not`, `keys == []`} {
		if got := outcome(t, mustCompile(t, Spec{Filter: filter}), request("{")); !strings.HasPrefix(got, "dead") {
			t.Errorf("%s on a broken body: %s", filter, got)
		}
	}
}

func TestRecipes(t *testing.T) {
	page, err := os.ReadFile("../../docs/routing.md")
	if err != nil {
		t.Fatal(err)
	}
	tried := 0
	for _, recipe := range regexp.MustCompile(`(?m)^(\w+) = '(.*)'\n((?:# .*\n)+)`).FindAllStringSubmatch(string(page), -1) {
		text := recipe[2]
		rule := mustCompile(t, map[string]Spec{"filter": {Filter: text}, "order_by": {OrderBy: text}, "transform": {Transform: text}}[recipe[1]])
		for example := range strings.Lines(recipe[3]) {
			body, want, _ := strings.Cut(strings.TrimSpace(example[1:]), " → ")
			if got := outcome(t, rule, request(body)); got != want {
				t.Errorf("%s on %s\n got %s\nwant %s", text, body, got, want)
			}
			tried++
		}
	}
	if all := bytes.Count(page, []byte("→")); tried != all || tried == 0 {
		t.Errorf("tried %d of %d examples", tried, all)
	}
}

func BenchmarkDecide(b *testing.B) {
	members := func(n int) (text string) {
		for i := range n {
			text += fmt.Sprintf(`"field_%d":"https://example.com/a/%d","count_%d":%d,`, i, i, i, i*1000)
		}
		return text
	}
	body := `{"ref":"refs/heads/main",` + members(10) + `"repository":{` + members(19) + `"id":1,"full_name":"a/b"},"sender":{` + members(10) + `"id":2}}`
	for name, transform := range map[string]string{"fields": `{repo: .body.repository.full_name}`, "whole": `{data: .body}`} {
		b.Run(name, func(b *testing.B) {
			rule, in := mustCompile(b, Spec{Filter: `.body.ref == "refs/heads/main"`, Transform: transform}), request(body)
			b.ReportAllocs()
			for b.Loop() {
				if d, err := rule.Decide(b.Context(), in); err != nil || d.Output == nil {
					b.Fatal(d, err)
				}
			}
			b.ReportMetric(float64(len(body)), "body-bytes")
		})
	}
}
