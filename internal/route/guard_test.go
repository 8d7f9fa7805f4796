package route

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/itchyny/gojq"
)

func transforming(t *testing.T, expression string) *Rule {
	t.Helper()
	rule, err := Compile(Spec{Transform: expression, Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	return rule
}

func TestAPayloadCannotExhaustMemory(t *testing.T) {
	in := request(fmt.Sprintf(`{"price":"9.99","n":100000000,"title":%q,"items":[%s0],"path":[%s"a"]}`,
		strings.Repeat("t", 1<<20), strings.Repeat("0,", 1000), strings.Repeat(`"a",`, 30_000)))
	const shared = `.body.title as $t | [.body.items[] | $t]`
	for want, expressions := range map[string][]string{
		"dead: transform: one of its steps would make a value of over 16 MiB": {
			`.body.price * .body.n`, `{a: "\(.body.n * .body.price)"}`, `.body | .n as $n | .price *= $n`, `def f: .price * .n; .body | f`,
			`.body.n as $n | [] | .[$n] = 1`, `.body.n as $n | {} | .a[$n] += 1`, `.body.n as $n | null | .[$n] |= 1`,
			`.body.n as $n | null | setpath([0, $n]; 1)`, `.body.path as $p | null | setpath($p; 1)`,
			`.body.title as $t | .body.items | join($t)`, shared + ` | join("")`, shared + ` | add`, shared + ` | tojson`,
			shared + ` | "\(.)"`, shared + ` | @csv`, shared + ` | @json "\(.)"`, shared + ` | @base64`,
		},
		"dead: transform: took over 64 MiB of memory": {
			`.body.title as $t | [.body.items[] | "\($t): \(.)"]`, `[range(.body.n)]`, `def f: 1 + f; f`,
		},
		"sends 1001": {`.body.title as $t | [.body.items[] | $t + "garbage" | utf8bytelength] | length`},
	} {
		for _, expression := range expressions {
			if got := outcome(t, transforming(t, expression), in); got != want {
				t.Errorf("%s gives %.100s", expression, got)
			}
		}
	}
}

func TestGuardsChangeNoResult(t *testing.T) {
	for _, expression := range []string{
		`(1, 2) * (3, 5) * 2`, `"ab" * 2, 2 * "ab", "ab" * 0, {a: {b: 1}} * {a: {c: 2}}`, `try ([] * 2) catch .`, `{a: 2} | .a *= (3, 4)`,
		`[1, 2] | .[] = (3, 4)`, `[1, 2, 3] | .[] |= select(. != 2)`, `{} | .a.b[2] += 1`, `[1, 2, 3] | .[1:] = [0]`, `[1] | .[-1] |= 2`,
		`try (1 | .[] = 1) catch .`, `1 | .[] = empty`, `null | setpath(["a"], [1]; 1, 2)`, `{a: null} | .a //= 1`,
		`["a", 1, null] | join("-", "+"), @csv, @tsv, @sh, @html, @uri, @base64, @json, @text, "\(.)", tojson`,
		`[[1], [[2]]] | add, flatten, flatten(1), add(.[0][])`, `{a: 1} | with_entries(.value *= 2), map_values(. * 3), pick(.a)`,
		`"aXb" | gsub("X"; "-")`, `def add: 7; [1] | add`,
	} {
		expression = "[" + expression + "]"
		query, err := gojq.Parse(expression)
		if err != nil {
			t.Fatal(err)
		}
		plain, _ := query.Run(nil).Next()
		want, _ := gojq.Marshal(plain)
		if got := outcome(t, transforming(t, expression), request("{}")); got != "sends "+string(want) {
			t.Errorf("%s %s, and not %s", expression, got, want)
		}
	}
}
