// Package payload is the one reading of a request's body. Event IDs and types,
// jq, search and the views all use it, so they cannot disagree. Signatures and
// deliveries use the bytes as they came.
//
// It goes by what the sender declares, and guesses no encoding or charset.
package payload

import (
	"errors"
	"strings"

	"holdfast/internal/webhook"
)

// Limit is the most that a body may grow to in being decoded, unless a reader has a limit of its own.
const Limit = 32 << 20

// Body is a body as read. Its strings may share the request's memory.
type Body struct {
	// Text is the body without its Content-Encoding, charset and byte order mark,
	// as far as those could be undone. It need not be valid UTF-8.
	Text string
	// JSON is valid JSON, or "". It is Text, or a form's payload field.
	JSON string
	// Fields are a form's, in order, or nil.
	Fields []Field
	// Err says why the body has no value, and quotes none of it.
	Err error
}

// Read reads r's body as the first of these that fits: JSON, under any Content-Type;
// a form whose payload field holds JSON; a form. Decoding makes at most limit bytes.
func Read(r *webhook.Request, limit int64) Body { return read(r, limit, &picker{}) }

// Fault returns Err, unless the body is merely neither JSON nor a form, and never claimed to be.
func (b *Body) Fault() error {
	if broken, is := errors.AsType[*jsonError](b.Err); is && !startsLikeJSON(broken.text) {
		return nil
	}
	return b.Err
}

// read has p check whatever JSON there is, so that picking values costs no second pass.
func read(r *webhook.Request, limit int64, p *picker) Body {
	d, err := decode(r, limit)
	b := Body{Text: d.text, Err: err}
	switch {
	case err != nil:
	case p.valid(b.Text):
		b.JSON = b.Text
	case !d.isForm():
		b.Err = explainJSON("the body", b.Text)
	default:
		b.Fields, b.Err = d.fields(limit)
		switch inner := only(b.Fields, "payload"); {
		case !startsLikeJSON(inner):
		case p.valid(inner):
			b.JSON = inner
		default:
			b.Err = explainJSON("the form's payload field", inner)
		}
	}
	return b
}

// Value builds the whole body as encoding/json would, with each number a json.Number.
// A form is an object, as FormValue makes it.
func (b *Body) Value() (any, error) {
	switch {
	case b.Err != nil:
		return nil, b.Err
	case b.JSON == "":
		return FormValue(b.Fields), nil
	}
	return DecodeJSON(b.JSON)
}

// Path leads to a value, by the keys of objects and the indexes of arrays.
type Path []string

// MaxPaths is the most paths that Pick takes.
const MaxPaths = 64

// Pick is Read, and also sets values[i] to the string at paths[i], or to the number there
// with every digit, or else to "". In a form, a path joined with dots is a field's name.
func Pick(r *webhook.Request, paths []Path, values []string) Body {
	return Locate(r, paths, values, nil)
}

// Span is a part of Body.JSON, from Start up to but not including End.
type Span struct{ Start, End int }

// Locate is Pick, and also sets spans[i] to where the value at paths[i] is written, of whatever kind, or to zero.
func Locate(r *webhook.Request, paths []Path, values []string, spans []Span) Body {
	b := read(r, Limit, &picker{paths, values, spans})
	if b.JSON == "" {
		for i, path := range paths {
			values[i] = b.At(path...)
		}
	}
	return b
}

// At returns what Pick finds at one path, at the cost of another pass.
func (b *Body) At(path ...string) string {
	var value [1]string
	if b.JSON != "" {
		(&picker{paths: []Path{path}, values: value[:]}).valid(b.JSON)
	} else if b.Err == nil {
		value[0] = only(b.Fields, strings.Join(path, "."))
	}
	return value[0]
}
