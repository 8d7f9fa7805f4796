package route

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/itchyny/gojq"
)

// The limits that apply when a Spec leaves them at zero.
const (
	DefaultMaxBody = 4 << 20
	DefaultTimeout = time.Second
)

// Rule is a compiled Spec. It is safe for concurrent use.
type Rule struct {
	spec                       Spec
	patterns                   []pattern
	filter, orderBy, transform *expression // nil when not set
}

// expression is one jq setting.
type expression struct {
	setting string
	code    *gojq.Code
	reads   *selection
}

// Compile checks and prepares spec. Its errors are *Error.
func Compile(spec Spec) (*Rule, error) {
	spec.Events = slices.Clone(spec.Events)
	spec.MaxBody = cmp.Or(spec.MaxBody, DefaultMaxBody)
	spec.Timeout = cmp.Or(spec.Timeout, DefaultTimeout)
	r := &Rule{spec: spec}
	for _, event := range spec.Events {
		if strings.TrimSpace(event) == "" {
			return nil, &Error{"events", "a pattern is empty"}
		}
		r.patterns = append(r.patterns, strings.Split(strings.TrimSpace(event), "*"))
	}
	var err error
	if r.filter, err = compileExpression("filter", spec.Filter); err != nil {
		return nil, err
	}
	if r.transform, err = compileExpression("transform", spec.Transform); err != nil {
		return nil, err
	}
	if r.orderBy, err = compileExpression("order_by", spec.OrderBy); err != nil {
		return nil, err
	}
	return r, nil
}

// reads reports whether any of the expressions can observe a field of the input.
func (r *Rule) reads(field string) bool {
	return slices.ContainsFunc([]*expression{r.filter, r.orderBy, r.transform}, func(x *expression) bool {
		return x != nil && x.reads.field(field) != nil
	})
}

// Spec returns what the rule was compiled from, with the default limits filled in.
func (r *Rule) Spec() Spec { return r.spec }

// HasExpressions reports whether Decide has anything to do.
func (r *Rule) HasExpressions() bool {
	return r.filter != nil || r.orderBy != nil || r.transform != nil
}

// Matches reports whether the event patterns take eventType. Without patterns, every type is taken.
func (r *Rule) Matches(eventType string) bool {
	for _, p := range r.patterns {
		if p.matches(eventType) {
			return true
		}
	}
	return len(r.patterns) == 0
}

// Takes is Matches for a request that may have no type, for the reason in whyNone. Unless
// the patterns take anything, nobody can say that they leave it out: it fails, and so is kept.
func (r *Rule) Takes(eventType string, whyNone error) (taken bool, failure *Error) {
	if taken = r.Matches(eventType); !taken && eventType == "" && whyNone != nil {
		failure = &Error{"events", "the event's type cannot be read: " + whyNone.Error()}
	}
	return taken, failure
}

// pattern is the text around the stars of an event pattern.
type pattern []string

func (p pattern) matches(s string) bool {
	last := len(p) - 1
	s, ok := strings.CutPrefix(s, p[0])
	if last == 0 {
		return ok && s == ""
	}
	for i := 1; ok && i < last; i++ {
		_, s, ok = strings.Cut(s, p[i])
	}
	return ok && strings.HasSuffix(s, p[last])
}

func compileExpression(setting, text string) (*expression, error) {
	if text == "" {
		return nil, nil
	}
	query, err := gojq.Parse(text)
	if err != nil {
		return nil, &Error{setting, describeSyntax(setting, text, err)}
	}
	reads := selectionOf(query)
	code, err := gojq.Compile(query) // with no options, it has no environment, no further input and no modules
	if err := cmp.Or(err, checkNames(reads)); err != nil {
		return nil, &Error{setting, err.Error()}
	}
	return &expression{setting: setting, code: code, reads: reads}, nil
}
