package route

import (
	"reflect"
	"regexp"

	"github.com/itchyny/gojq"
)

// rewrite changes what a definition cannot stand in front of. The calls that it adds are to guards.
func rewrite(query *gojq.Query) {
	mayDelete := regexp.MustCompile(`\|=|\b(del|delpaths|map_values|walk|truncate_stream|_modify)\(`).MatchString(query.String())
	visit(reflect.ValueOf(query), func(node reflect.Value) {
		if q, ok := reflect.TypeAssert[*gojq.Query](node); ok && q.Op == gojq.OpMul {
			q.Term, q.Op, q.Left, q.Right = call("_multiply", q.Left, q.Right).Term, 0, nil, nil
		}
		if term, ok := reflect.TypeAssert[*gojq.Term](node); ok && mayDelete {
			unfold(term)
		}
	})
}

// unfold has each run build its own copy of a literal. gojq would share one among
// all runs, yet deleting writes to every part of a value, and racing writes to a map are fatal.
func unfold(term *gojq.Term) {
	piped := func(q *gojq.Query) *gojq.Query {
		return &gojq.Query{Left: q, Op: gojq.OpPipe, Right: call("_unfolded")}
	}
	if array := term.Array; array != nil && array.Query != nil {
		array.Query = piped(array.Query)
	}
	if object := term.Object; object != nil && len(object.KeyVals) > 0 && object.KeyVals[0].Val != nil {
		object.KeyVals[0].Val = piped(object.KeyVals[0].Val)
	}
}

func call(name string, args ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: args}}}
}

// visit hands each pointer in a syntax tree to f, children first.
func visit(node reflect.Value, f func(reflect.Value)) {
	switch node.Kind() { //nolint:exhaustive // no other kind holds a query
	case reflect.Pointer:
		if !node.IsNil() {
			visit(node.Elem(), f)
			f(node)
		}
	case reflect.Struct:
		for i := range node.NumField() {
			visit(node.Field(i), f)
		}
	case reflect.Slice:
		for i := range node.Len() {
			visit(node.Index(i), f)
		}
	}
}
