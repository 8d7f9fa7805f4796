package route

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/itchyny/gojq"
	"github.com/tidwall/gjson"

	"holdfast/internal/payload"
)

// grammar expands each capital letter that has rules into a random one of them.
// At depth 0 only a letter's first few rules, which end the recursion, are used.
var grammar = map[rune]struct {
	ending int
	rules  []string
}{
	'K': {3, []string{"a", "b", "c"}},
	'Q': {22, []string{
		".body.K", ".body.K.K", ".body", ".K", ".K.K", `."K"`, `.["K"]`, ".K?", ".", "$x.K", "$x", "$y.K", ".headers.K", ".query",
		".source", `"K"`, "null", "1", "type", "not", "f", "empty",
		"(.body | Q)", "(.body | Q)", "(Q | Q)", "(Q | Q)", "(Q, Q)", "(Q // Q)", "(Q == Q)", "(Q < Q)", "(Q + Q)", "(Q and Q)", "(Q or Q)",
		"(Q).K", "(Q)[]", "(Q)[]?", "(Q)[Q]", "(Q).K[Q]?", "(Q)[Q:Q]", `(Q)."\(Q)"`, "(-(Q))", "(Q)?", "[Q]", "[]", "[..]",
		"{K}", `{"K"}`, `{"\(Q)"}`, "{$x}", "{$y: Q}", "{K: Q}", "{(Q): Q}", `"x\(Q)"`, `@base64 "\(Q)"`, "@json",
		"if Q then Q end", "if Q then Q elif Q then Q else Q end", "(try Q catch Q)", "(try Q)", "(try error(Q) catch .)", "(try error catch .)",
		"(Q as $x | Q)", "(Q as $y | Q)", "(Q as {K: $x} | Q)", "(Q as {(Q): $y} | Q)", "(Q as [$x] ?// $x | Q)", "(Q as {$a} | $a)",
		"(reduce Q as $x (Q; Q))", "(foreach Q as $y (Q; Q; Q))", "(foreach Q as $y (Q; Q))", "(label $l | Q, break $l)",
		"(def g: Q; Q | g)", "(def g(h): Q | h; g(Q))", "(def g($x): Q; g(Q))", "(def select(h): keys; select(Q))", "(def g(type): type; g(Q))",
		"select(Q)", "select(Q)", "first(Q)", "last(Q)", "first", "isempty(Q)", "limit(1; Q)", "add(Q)", "any(Q; Q)", "all(Q; Q)", "any(Q)",
		"keys", "length", `has("K")`, "map(Q)", "tojson", `getpath(["K"])`, "del(.K)", "(.K = Q)", "(.K |= Q)", "(.K += Q)", "(.K //= Q)",
	}},
	'J': {9, []string{
		"null", "false", "1", "-0.50e1", "9007199254740993", `"K"`, `"\ud800\u0041\"}\\"`, "\"\xff\"", "{ }",
		"[J, J]", `{"K":J}`, `{"a":J,"b":J,"c":J}`, `{"a":J,"b":J,"c":J}`, `{"a":J,"b":J,"c":J}`, `{"a":J,"b":J,"c":J}`,
		" {\n\"K\" : J ,\t\"\\u0061\":J , \"K\":J\r} ", `{"K":J,"\ud800":J,"":J}`,
	}},
}

func expand(r *rand.Rand, text string, depth int) string {
	var out strings.Builder
	for _, c := range []byte(text) {
		symbol, ok := grammar[rune(c)]
		if !ok {
			out.WriteByte(c)
			continue
		}
		rules := symbol.rules
		if depth <= 0 {
			rules = rules[:symbol.ending]
		}
		out.WriteString(expand(r, rules[r.IntN(len(rules))], depth-1))
	}
	return out.String()
}

func allResults(code *gojq.Code, input any) (results []any) {
	for iter := code.Run(input); ; {
		result, ok := iter.Next()
		if !ok {
			return results
		}
		if err, failed := result.(error); failed {
			return append(results, "failed", err.Error())
		}
		results = append(results, result)
	}
}

// An expression must not be able to tell the selected input from the whole, as encoding/json reads it.
func TestSelectionChangesNoResult(t *testing.T) {
	const seed, rounds = 1, 20000
	r := rand.New(rand.NewPCG(seed, 0))
	narrowed := 0
	for range rounds {
		text := expand(r, "def f: .K; .body.a as $x | null as $y | Q", 1+r.IntN(3))
		query, err := gojq.Parse(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		code, err := gojq.Compile(query)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		body := expand(r, `{"a":J,"b":J,"c":J}`, 2)
		e := evaluation{spec: &Spec{MaxBody: DefaultMaxBody}, item: item{Input: request(body, "A", "b", "B", "c")}}
		selected, err := e.input(selectionOf(query))
		if err != nil {
			t.Fatalf("%q: %v", body, err)
		}
		whole, err := e.input(&selection{whole: true})
		if err != nil {
			t.Fatalf("%q: %v", body, err)
		}
		if whole["body"], err = payload.DecodeJSON(body); err != nil {
			t.Fatalf("%q: %v", body, err)
		}
		if !reflect.DeepEqual(selected["body"], whole["body"]) {
			narrowed++
		}
		got, want := allResults(code, selected), allResults(code, whole)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: %s\non %q\n got %v\nwant %v", seed, text, body, got, want)
		}
	}
	if narrowed < rounds/3 {
		t.Errorf("only %d of %d bodies were narrowed", narrowed, rounds)
	}
}

func FuzzJSON(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 50 {
		f.Add(expand(r, "J", 3))
	}
	f.Add(strings.Repeat(`{"a\/":[`, 6) + `1e999, "\n"` + strings.Repeat("]}", 6))
	f.Fuzz(func(t *testing.T, text string) {
		valid := json.Valid([]byte(text))
		if !valid {
			return
		}
		want, _ := payload.DecodeJSON(text)
		if got, err := selectJSON(gjson.Parse(text), everyField(want)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q: got %#v, %v; want %#v", text, got, err, want)
		}
	})
}

// everyField selects all of v one field at a time.
func everyField(v any) *selection {
	s := &selection{fields: map[string]*selection{}}
	object, _ := v.(map[string]any)
	for name, member := range object {
		s.fields[name] = everyField(member)
	}
	return s
}
