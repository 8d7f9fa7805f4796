package route

import (
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// selection is the part of a value that an expression can observe: all of it,
// or its type and some of its fields. Building only that part of a body is what
// makes jq cheap, and it tells whether the body has to be readable at all.
type selection struct {
	whole  bool
	fields map[string]*selection
}

// field returns what is observed of one field, or nil when nothing is.
func (s *selection) field(name string) *selection {
	if s.whole {
		return s
	}
	return s.fields[name]
}

// places are the parts of the input that a value may be. A computed value has none.
type places []*selection

// maxPlaces keeps the analysis of (.a,.b)|(.a,.b)|… from growing exponentially.
const maxPlaces = 16

// observe notes that anything about the value may matter.
func (ps places) observe() {
	for _, p := range ps {
		p.whole = true
	}
}

func (ps places) field(name string) places {
	var out places
	for _, p := range ps {
		if p.fields == nil {
			p.fields = map[string]*selection{}
		}
		if p.fields[name] == nil {
			p.fields[name] = &selection{}
		}
		out = append(out, p.fields[name])
	}
	return out
}

func (ps places) or(others places) places {
	if len(ps)+len(others) > maxPlaces {
		ps.observe()
		others.observe()
		return nil
	}
	return slices.Concat(ps, others)
}

// analysis follows places through a query. Each method takes the places of its
// input and returns those of its results. Whatever it does not understand
// observes its input whole, so the answer errs only towards building more.
type analysis struct {
	variables map[string]places // of every binding under a name, whatever its scope
	defined   map[string]bool   // names that may no longer mean the builtin
}

func selectionOf(q *gojq.Query) *selection {
	root := &selection{}
	a := analysis{variables: map[string]places{}, defined: map[string]bool{}}
	a.query(q, places{root}).observe()
	return root
}

func (a *analysis) query(q *gojq.Query, in places) places {
	if q == nil {
		return in
	}
	for _, def := range q.FuncDefs {
		for _, name := range append([]string{def.Name}, def.Args...) {
			a.defined[strings.TrimPrefix(name, "$")] = true
		}
		a.query(def.Body, nil).observe()
	}
	if q.Term != nil {
		return a.term(q.Term, in)
	}
	left := a.query(q.Left, in)
	switch op := q.Op; {
	case op == gojq.OpPipe && len(q.Patterns) > 0:
		a.bind(q.Patterns, left, in)
		return a.query(q.Right, in)
	case op == gojq.OpPipe:
		return a.query(q.Right, left)
	case op == gojq.OpComma || op == gojq.OpAlt:
		return left.or(a.query(q.Right, in))
	case op == gojq.OpAnd || op == gojq.OpOr: // truth depends on no field
		a.query(q.Right, in)
		return nil
	case op < gojq.OpAdd || op > gojq.OpLe: // an assignment gives its input back
		in.observe()
	}
	left.observe()
	a.query(q.Right, in).observe()
	return nil
}

func (a *analysis) term(t *gojq.Term, in places) places {
	out := a.head(t, in)
	for _, suffix := range t.SuffixList {
		if suffix.Index != nil {
			out = a.index(suffix.Index, out, in)
		} else if suffix.Iter {
			out.observe()
			out = nil
		}
	}
	return out
}

func (a *analysis) head(t *gojq.Term, in places) places {
	switch t.Type {
	case gojq.TermTypeNull, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNumber, gojq.TermTypeBreak:
	case gojq.TermTypeIdentity:
		return in
	case gojq.TermTypeQuery:
		return a.query(t.Query, in)
	case gojq.TermTypeLabel:
		return a.query(t.Label.Body, in)
	case gojq.TermTypeIndex:
		return a.index(t.Index, in, in)
	case gojq.TermTypeFunc:
		return a.call(t.Func, in)
	case gojq.TermTypeIf:
		return a.conditional(t.If, in)
	case gojq.TermTypeTry:
		return a.query(t.Try.Body, in).or(a.query(t.Try.Catch, nil))
	case gojq.TermTypeObject:
		for _, entry := range t.Object.KeyVals {
			a.entry(entry, in)
		}
	case gojq.TermTypeArray:
		a.observe(in, t.Array.Query)
	case gojq.TermTypeUnary:
		a.term(t.Unary.Term, in).observe()
	case gojq.TermTypeString, gojq.TermTypeFormat:
		if t.Str == nil {
			in.observe()
		}
		a.interpolate(t.Str, in)
	case gojq.TermTypeReduce:
		a.bind(t.Reduce.Patterns, a.query(t.Reduce.Query, in), in)
		a.observe(in, t.Reduce.Start)
		a.observe(nil, t.Reduce.Update)
	case gojq.TermTypeForeach:
		a.bind(t.Foreach.Patterns, a.query(t.Foreach.Query, in), in)
		a.observe(in, t.Foreach.Start)
		a.observe(nil, t.Foreach.Update, t.Foreach.Extract)
	default:
		in.observe()
	}
	return nil
}

// observe follows those of the queries that are present, and observes their results.
func (a *analysis) observe(in places, queries ...*gojq.Query) {
	for _, q := range queries {
		if q != nil {
			a.query(q, in).observe()
		}
	}
}

func (a *analysis) interpolate(s *gojq.String, in places) {
	if s != nil {
		a.observe(in, s.Queries...)
	}
}

func (a *analysis) index(x *gojq.Index, subject, in places) places {
	if x.Name != "" {
		return subject.field(x.Name)
	}
	key := x.Str
	if q := x.Start; q != nil && !x.IsSlice && q.Term != nil &&
		q.Term.Type == gojq.TermTypeString && len(q.Term.SuffixList) == 0 {
		key = q.Term.Str
	}
	if key != nil && key.Queries == nil {
		return subject.field(key.Str)
	}
	subject.observe()
	a.interpolate(x.Str, in)
	a.observe(in, x.Start, x.End)
	return nil
}

func (a *analysis) conditional(c *gojq.If, in places) places {
	a.query(c.Cond, in)
	out := a.query(c.Then, in)
	for _, branch := range c.Elif {
		a.query(branch.Cond, in)
		out = out.or(a.query(branch.Then, in))
	}
	return out.or(a.query(c.Else, in))
}

func (a *analysis) entry(e *gojq.ObjectKeyVal, in places) {
	a.interpolate(e.KeyString, in)
	a.observe(in, e.KeyQuery, e.Val)
	switch {
	case strings.HasPrefix(e.Key, "$"):
		a.variables[e.Key].observe()
	case e.Val == nil: // {name} stands for {name: .name}
		a.index(&gojq.Index{Name: e.Key, Str: e.KeyString}, in, in).observe()
	}
}

func (a *analysis) bind(patterns []*gojq.Pattern, value, in places) {
	for _, p := range patterns {
		if p == nil {
			continue
		}
		if p.Name != "" {
			a.variables[p.Name] = a.variables[p.Name].or(value)
			continue
		}
		value.observe()
		a.bind(p.Array, nil, in)
		for _, entry := range p.Object {
			a.interpolate(entry.KeyString, in)
			a.observe(in, entry.KeyQuery)
			a.bind([]*gojq.Pattern{entry.Val}, nil, in)
		}
	}
}

func (a *analysis) call(f *gojq.Func, in places) places {
	if strings.HasPrefix(f.Name, "$") {
		return a.variables[f.Name]
	}
	if !a.defined[f.Name] {
		switch f.Name {
		case "empty", "not", "type", "now", "env":
			return nil
		case "select":
			a.query(f.Args[0], in)
			return in
		case "error", "first", "last", "isempty", "limit", "range", "add":
			if len(f.Args) > 0 { // only the arguments see the input
				a.observe(in, f.Args...)
				return nil
			}
		case "any", "all":
			if len(f.Args) == 2 {
				a.observe(in, f.Args[0])
				a.observe(nil, f.Args[1])
				return nil
			}
		}
	}
	in.observe()
	a.observe(nil, f.Args...)
	return nil
}
