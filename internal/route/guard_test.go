package route

import (
	"fmt"
	"reflect"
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
	const rows = `.body.path[:2000] as $row | [.body.items[] | $row]`
	for want, expressions := range map[string][]string{
		"dead: transform: one of its steps would make a value of over 16 MiB": {
			`.body.price * .body.n`, `{a: "\(.body.n * .body.price)"}`, `.body | .n as $n | .price *= $n`, `def f: .price * .n; .body | f`,
			`.body.n as $n | [] | .[$n] = 1`, `.body.n as $n | {} | .a[$n] += 1`, `.body.n as $n | null | .[$n] |= 1`,
			`.body.n as $n | null | setpath([0, $n]; 1)`, `.body.path as $p | null | setpath($p; 1)`,
			`.body.title as $t | .body.items | join($t)`, shared + ` | join("")`, shared + ` | add`, shared + ` | tojson`,
			shared + ` | "\(.)"`, shared + ` | @csv`, shared + ` | @json "\(.)"`, shared + ` | @base64`,
			shared + ` | @base64d`, shared + ` | @urid`, shared + ` | format("json")`, shared + ` | add(.[])`, shared + ` | INDEX([.]; .)`,
			shared + ` | [.] | INDEX(.)`, `[.body.path, (.body.items[] | [])] | transpose`,
			rows + ` | add`, rows + ` | flatten`, rows + ` | flatten(1)`, shared + ` | del(.[0])`, shared + ` | delpaths([[0]])`,
			`.body.n as $n | [] | pick(.[$n])`, `fromstream([[.body.n], 1], [[0]])`,
			`(.body.items | with_entries(.key |= tostring)) as $o | $o | map_values($o) | . * .`,
			`("%1000Y" * 20000) as $f | 0 | strftime($f)`, `.body.title | gsub("t"; "")`, `.body.title | gsub("T"; ""; "i")`,
			`.body.title | [scan(".")]`, `.body.title | [splits("")]`, `.body.title | split("t"; null)`,
			`.body.title | match(["t", "g"])`, `.body.title | capture("(?<a>t)"; "g")`, `.body.title | sub("t"; ""; "g")`,
		},
		"dead: transform: took over 64 MiB of memory": {
			`.body.title as $t | [.body.items[] | "\($t): \(.)"]`, `[range(.body.n)]`, `def f: 1 + f; f`,
		},
		"sends 1":    {`.body.title | gsub("t+"; "x") | length`, `.body.title | [match("t")] | length`, `[.body.path] | transpose[0] | length`},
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
		`"aXb" | gsub("X"; "-")`, `def add: 7; [1] | add`, `[[1], [2, 3]], [], 1, [1] | try transpose catch .`,
		`{a: [1, [2]]} | flatten, flatten(0, 1), (try flatten(-1) catch .), del(.a[0]), delpaths([["a"]]), pick(.a[1][0]), fromstream(tostream)`,
		`[{a: 1}, {a: 2}] | INDEX(.a), INDEX(.[]; .a, 3), format("json", "text")`, `"YQ==" | @base64d, @urid`, `0 | strftime("%Y", "%d")`,
		`"aXbx" | match(["x", "gi"]), capture("(?<a>x)"), scan("x", "b"; "i", null), splits("X"), split("x"; "i"), sub("x"; "1", "2"; "gi")`,
		`try (1 | flatten) catch ., try ("a" | gsub("("; "")) catch ., try fromstream(1) catch .`,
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

func TestRunsThatDeleteShareNoLiteral(t *testing.T) {
	for _, literal := range []string{`{b: 1, c: 2}`, `[1, 2]`} {
		for _, deletion := range []string{`del(.x)`, `delpaths([["x"]])`, `.x |= empty`, `map_values(values)`} {
			code := transforming(t, "{a: "+literal+", x: null} | "+deletion+" | .a").transform.code
			first, _ := code.Run(nil).Next()
			second, _ := code.Run(nil).Next()
			if count(first) != 2 || reflect.ValueOf(first).UnsafePointer() == reflect.ValueOf(second).UnsafePointer() {
				t.Errorf("after %s, two runs share %v", deletion, first)
			}
		}
	}
}
