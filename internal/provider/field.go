package provider

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"holdfast/internal/webhook"
)

// maxLabel bounds an event ID or type, in bytes.
const maxLabel = 256

// field says where an event's ID or type is. The first place that has a value wins.
type field []place

// place is one of a header, a JSON path or a function.
type place struct {
	header string
	path   string   // in JSON, with dots between…
	keys   []string // …these
	forms  bool     // look in a form's fields and in the JSON of its "payload" too
	find   func(req *webhook.Request) string
}

func inHeader(headers ...string) field {
	var f field
	for _, name := range headers {
		f = append(f, place{header: name})
	}
	return f
}

func inBody(paths ...string) field {
	var f field
	for _, path := range paths {
		f = append(f, place{path: path, keys: strings.Split(path, ".")})
	}
	return f
}

func parseField(key, text string) (field, error) {
	kind, name, _ := strings.Cut(text, ":")
	name = strings.TrimSpace(name)
	switch {
	case kind == "header" && httpguts.ValidHeaderFieldName(name):
		return inHeader(name), nil
	case kind == "body" && !slices.Contains(strings.Split(name, "."), "") && !strings.HasPrefix(name, "$."):
		f := inBody(name)
		f[0].forms = true
		return f, nil
	}
	return nil, optionErrorf(key, `must read like "header:X-Name" or "body:data.id", not %q`, text)
}

// header returns the usual header that holds the field, or "".
func (f field) header() string {
	if len(f) == 0 {
		return ""
	}
	return f[0].header
}

// find returns the field's value, which may share memory with req.
func (f field) find(req *webhook.Request) string {
	var s scan
	s.read(req.Body, f)
	return s.find(f, req)
}

func (p *place) inForm(form string) string {
	if payload := asBytes(param(form, "payload")); looksLikeJSON(payload) {
		return field{*p}.find(&webhook.Request{Body: payload})
	}
	return param(form, p.path)
}

// looksLikeJSON checks only the ends of body. That is enough to keep gjson,
// which skips to the first brace it sees, out of other formats and cut-off JSON.
func looksLikeJSON(body []byte) bool {
	body = bytes.TrimSpace(body)
	if len(body) < 2 {
		return false
	}
	first, last := body[0], body[len(body)-1]
	return first == '{' && last == '}' || first == '[' && last == ']'
}

// jsonValue scans for path. It recurses only as deep as the path, however deep the body is.
func jsonValue(body []byte, path string) gjson.Result {
	if !looksLikeJSON(body) {
		return gjson.Result{}
	}
	return gjson.Get(asString(body), path)
}

func jsonText(body []byte, path string) string { return scalarText(jsonValue(body, path)) }

// scalarText returns a string, or a number with every digit, and "" for anything else.
func scalarText(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.Str
}

// label returns a copy of text that is short enough to store and show.
func label(text string) string {
	if len(text) > maxLabel {
		end := maxLabel
		for end > maxLabel-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		text = text[:end]
	}
	return strings.Clone(text)
}

// hashedKey returns a dedupe key of bounded length that no event ID can equal.
func hashedKey(kind, text string) string {
	sum := sha256.Sum256(asBytes(text))
	var digits [32]byte
	hex.Encode(digits[:], sum[:len(digits)/2])
	return "\x00" + kind + ":" + string(digits[:])
}
