package route

import (
	"errors"
	"strings"
	"testing"
)

func mustCompile(t testing.TB, spec Spec) *Rule {
	t.Helper()
	rule, err := Compile(spec)
	if err != nil {
		t.Fatalf("%+v: %v", spec, err)
	}
	return rule
}

func TestEventPatterns(t *testing.T) {
	for pattern, c := range map[string]struct{ taken, left []string }{
		"push":      {[]string{"push"}, []string{"", "pus", "pushed", "Push"}},
		"*":         {[]string{"", "a/b.c"}, nil},
		"invoice.*": {[]string{"invoice.paid", "invoice.a.b"}, []string{"invoice", "invoiceXpaid"}},
		"*/create":  {[]string{"orders/create"}, []string{"orders/created"}},
		"ab*ba":     {[]string{"abba", "abxba"}, []string{"aba"}},
		"a*b*b":     {[]string{"abb", "axbxbxb"}, []string{"ab", "axb"}},
		"a?[b]":     {[]string{"a?[b]"}, []string{"axb"}},
	} {
		rule := mustCompile(t, Spec{Events: []string{"other", pattern}})
		for want, types := range map[bool][]string{true: c.taken, false: c.left} {
			for _, eventType := range types {
				if rule.Matches(eventType) != want {
					t.Errorf("%q on %q: want %t", pattern, eventType, want)
				}
			}
		}
	}
	if rule := mustCompile(t, Spec{}); !rule.Matches("any") || rule.HasExpressions() {
		t.Error("an empty rule must take everything and have nothing to run")
	}
}

func TestCompileErrors(t *testing.T) {
	for want, spec := range map[string]Spec{
		"events: a pattern is empty":                     {Events: []string{" "}},
		"filter: unexpected token \"'\" at character 12": {Filter: `.body.a == 'b'`},
		"filter: unexpected token \"“\"":                 {Filter: `.body.a == “b”`},
		"filter: unexpected text at character 9 ":        {Filter: `.body.a secret`},
		"filter: ":                             {Filter: " \n"},
		`filter: the input has no field "ref"`: {Filter: `.ref == "main"`},
		`order_by: header names are in lower case: write .headers["x-a"]`: {OrderBy: `.headers["X-A"]`},
		"transform: unexpected EOF":                                       {Transform: `{a: `},
		"transform: function not defined: push/0":                         {Transform: `push`},
		"transform: input(s)/0 is not allowed":                            {Transform: `inputs`},
		"order_by: cannot load module":                                    {OrderBy: `import "a" as a; 1`},
	} {
		_, err := Compile(spec)
		if _, ok := errors.AsType[*Error](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", spec, err, want)
		}
	}
}
