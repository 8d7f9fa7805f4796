package route

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/itchyny/gojq"
)

// The budget looks only between jq's steps. These definitions stand in front of
// the steps whose result a payload can make far larger than itself, and weigh first.
var guards = sync.OnceValue(func() []*gojq.FuncDef {
	text := `
def _multiply(l; r): r as $r | l as $l | _weigh_product($l; $r) | $l * $r;
def _weigh_paths(p): . as $v | path(p)? as $p | $v | _weigh_path($p) | empty;
def _plain_assign(p; x): p = x;       def _assign(p; x): _weigh_paths(p), _plain_assign(p; x);
def _plain_modify(p; f): p |= f;      def _modify(p; f): _weigh_paths(p), _plain_modify(p; f);
def _plain_setpath(p; x): setpath(p; x); def setpath(p; x): x as $x | p as $p | _weigh_path($p) | _plain_setpath($p; $x);
def _plain_join(s): join(s);          def join($s): _weigh_join($s) | _plain_join($s);`
	// Values share memory until one of these spells them out. The last six are @formats.
	for _, name := range []string{"add", "flatten", "tojson", "tostring", "_tocsv", "_totsv", "_tosh", "_tohtml", "_touri", "_tobase64"} {
		text += fmt.Sprintf("\ndef _plain_%[1]s: %[1]s; def %[1]s: _weigh | _plain_%[1]s;", name)
	}
	query, err := gojq.Parse(text + " .")
	if err != nil {
		panic(err)
	}
	return query.FuncDefs
})

// elementSize is the memory that one place in an array takes.
const elementSize = 16

// stepLimit is the most that one step may make, and the error of one that would make more.
type stepLimit int64

func (l stepLimit) Error() string {
	return "one of its steps would make a value of over " + size(int64(l))
}

// compile changes query.
func (l stepLimit) compile(query *gojq.Query) (*gojq.Code, error) {
	callMultiply(reflect.ValueOf(query))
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
		weigh("_weigh_product", 2, func(_ any, args []any) float64 { return repeated(args[0], args[1]) + repeated(args[1], args[0]) }),
		weigh("_weigh_path", 1, func(v any, args []any) float64 { return l.madeAlong(v, args[0]) }),
	)
}

// callMultiply turns each a * b into a call, since the operator itself cannot be redefined.
func callMultiply(node reflect.Value) {
	switch node.Kind() { //nolint:exhaustive // no other kind holds a query
	case reflect.Pointer:
		if node.IsNil() {
			return
		}
		callMultiply(node.Elem())
		if q, ok := reflect.TypeAssert[*gojq.Query](node); ok && q.Op == gojq.OpMul {
			call := &gojq.Func{Name: "_multiply", Args: []*gojq.Query{q.Left, q.Right}}
			q.Term, q.Op, q.Left, q.Right = &gojq.Term{Type: gojq.TermTypeFunc, Func: call}, 0, nil, nil
		}
	case reflect.Struct:
		for i := range node.NumField() {
			callMultiply(node.Field(i))
		}
	case reflect.Slice:
		for i := range node.Len() {
			callMultiply(node.Index(i))
		}
	}
}

func (l stepLimit) spelledOut(v any) float64 { return float64(int64(l) - roomAfter(v, int64(l), 0)) }

func count(v any) float64 {
	array, _ := v.([]any)
	object, _ := v.(map[string]any)
	return float64(len(array) + len(object))
}

func repeated(v, times any) float64 {
	text, _ := v.(string)
	if text == "" {
		return 0
	}
	n, _ := gojq.ToFloat64(times)
	return float64(len(text)) * n
}

// madeAlong returns the memory that setting path in v adds: an index past an array's end fills the gap.
func (l stepLimit) madeAlong(v, path any) (bytes float64) {
	keys, _ := path.([]any)
	if len(keys) > 2*maxDepth { // gojq recurses for each, and a full stack is fatal
		return float64(l) + 1
	}
	for _, key := range keys {
		array, _ := v.([]any)
		object, _ := v.(map[string]any)
		v = nil
		if name, ok := key.(string); ok {
			v = object[name]
		} else if i, ok := gojq.ToFloat64(key); ok && i >= float64(len(array)) {
			bytes += (i - float64(len(array))) * elementSize
		} else if ok && i >= 0 {
			v = array[int(i)]
		}
	}
	return bytes
}
