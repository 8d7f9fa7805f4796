package route

import (
	"fmt"
	"slices"
	"sync"

	"github.com/itchyny/gojq"

	"holdfast/internal/phrase"
)

// The budget looks only between jq's steps. These definitions stand in front of
// the steps whose result a payload can make far larger than itself, and weigh first.
// gojq's own definitions do not see them, so each that reaches such a step has its guard too.
var guards = sync.OnceValue(func() []*gojq.FuncDef {
	text := `
def _unfolded: .;
def _multiply(l; r): r as $r | l as $l | _weigh_product($l; $r) | $l * $r;
def _weigh_paths(p): . as $v | path(p)? as $p | $v | _weigh_path($p) | empty;
def _plain_assign(p; x): p = x;       def _assign(p; x): _weigh_paths(p), _plain_assign(p; x);
def _plain_modify(p; f): p |= f;      def _modify(p; f): _weigh_paths(p), _plain_modify(p; f);
def _plain_setpath(p; x): setpath(p; x); def setpath(p; x): x as $x | p as $p | _weigh_path($p) | _plain_setpath($p; $x);
def _plain_join(s): join(s);          def join($s): _weigh_join($s) | _plain_join($s);
def _plain_add: add;                  def add: _weigh | _weigh_elements(1) | _plain_add;
def _plain_flatten(d): flatten(d);    def flatten($d): _weigh | _weigh_elements($d) | _plain_flatten($d);
def flatten: flatten(infinite);
def _plain_transpose: transpose;      def transpose: _weigh_transpose | _plain_transpose;
def _plain_pick(p): pick(p);          def pick(p): (path(p)? as $p | null | _weigh_path($p) | empty), _plain_pick(p);
def _plain_fromstream(f): fromstream(f); def fromstream(f): _plain_fromstream(f | (.[0]? as $p | null | _weigh_path($p) | empty), .);
def _plain_INDEX(s; k): INDEX(s; k);  def INDEX(s; k): _plain_INDEX(s; k | _weigh);
def INDEX(k): INDEX(.[]; k);
def add(f): [f] | add;`
	for weigh, calls := range map[string][]string{
		// Values share memory until one of these spells them out or copies them. Those with _to are @formats.
		"_weigh": {
			"tojson", "tostring", "format($f)", "del(p)", "delpaths($p)",
			"_tocsv", "_totsv", "_tosh", "_tohtml", "_touri", "_tourid", "_tobase64", "_tobase64d",
		},
		"_weigh_time($f)":               {"strftime($f)", "strflocaltime($f)"},
		"_weigh_matches($re; null)":     {"match($re)", "capture($re)"},
		"_weigh_matches($re; $f)":       {"match($re; $f)", "capture($re; $f)", "sub($re; s; $f)"},
		`_weigh_matches($re; "g")`:      {"scan($re)", "splits($re)", "gsub($re; s)"},
		`_weigh_matches($re; $f + "g")`: {"scan($re; $f)", "splits($re; $f)", "split($re; $f)", "gsub($re; s; $f)"},
	} {
		for _, call := range calls {
			text += fmt.Sprintf("\ndef _plain_%[1]s: %[1]s; def %[1]s: %[2]s | _plain_%[1]s;", call, weigh)
		}
	}
	query, err := gojq.Parse(text + " .")
	if err != nil {
		panic(err)
	}
	return query.FuncDefs
})

// stepLimit is the most that one step may make, and the error of one that would make more.
type stepLimit int64

func (l stepLimit) Error() string {
	return "one of its steps would make a value of over " + phrase.Size(int64(l))
}

// compile changes query.
func (l stepLimit) compile(query *gojq.Query) (*gojq.Code, error) {
	rewrite(query)
	query.FuncDefs = slices.Concat(guards(), query.FuncDefs)
	weigh := func(name string, arity int, bytes func(v any, args []any) float64) gojq.CompilerOption {
		return gojq.WithFunction(name, arity, arity, func(v any, args []any) any {
			if bytes(v, args) > float64(l) {
				return l
			}
			return v
		})
	}
	// With no other options gojq has no environment, no further input and no modules.
	return gojq.Compile(query,
		weigh("_weigh", 0, func(v any, _ []any) float64 { return l.spelledOut(v) }),
		weigh("_weigh_join", 1, func(v any, args []any) float64 { return l.spelledOut(v) + count(v)*l.spelledOut(args[0]) }),
		weigh("_weigh_product", 2, func(_ any, args []any) float64 {
			return repeated(args[0], args[1]) + repeated(args[1], args[0]) + l.merged(args[0], args[1])
		}),
		weigh("_weigh_elements", 1, func(v any, args []any) float64 {
			depth, _ := gojq.ToFloat64(args[0])
			return l.gathered(v, depth)
		}),
		weigh("_weigh_transpose", 0, func(v any, _ []any) float64 { return transposed(v) }),
		weigh("_weigh_time", 1, func(_ any, args []any) float64 { return formattedTime(args[0]) }),
		weigh("_weigh_matches", 2, func(v any, args []any) float64 { return l.matched(v, args[0], args[1]) }),
		weigh("_weigh_path", 1, func(v any, args []any) float64 { return l.madeAlong(v, args[0]) }),
	)
}
