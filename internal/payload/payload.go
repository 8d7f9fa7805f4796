// Package payload is the one reading of a request's body. Event IDs and types,
// jq, search and the views all use it, so they cannot disagree. Signatures and
// deliveries use the bytes as they came.
//
// It goes by what the sender declares, and guesses no encoding or charset.
package payload

import (
	"errors"
	"unsafe"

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
func Read(r *webhook.Request, limit int64) Body {
	d, err := decode(r, limit)
	b := Body{Text: d.text, Err: err}
	switch {
	case err != nil:
	case ValidJSON(b.Text):
		b.JSON = b.Text
	case !d.isForm():
		b.Err = &jsonError{"the body", b.Text}
	default:
		b.Fields, b.Err = d.fields(limit)
		switch inner := only(b.Fields, "payload"); {
		case !startsLikeJSON(inner):
		case ValidJSON(inner):
			b.JSON = inner
		default:
			b.Err = &jsonError{"the form's payload field", inner}
		}
	}
	return b
}

// Fault returns Err, unless the body is merely neither JSON nor a form, and never claimed to be.
func (b *Body) Fault() error {
	if broken, is := errors.AsType[*jsonError](b.Err); is && !startsLikeJSON(broken.text) {
		return nil
	}
	return b.Err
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

// asBytes and asString share memory with their argument, which neither side may then change.
func asBytes(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) }
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
