package provider

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"holdfast/internal/payload"
	"holdfast/internal/webhook"
)

// maxLabel bounds an event ID or type, in bytes.
const maxLabel = 256

// field says where an event's ID or type is. The first place that has a value wins.
type field []place

// place is one of a header, a path in the body or a function of the body.
type place struct {
	header string
	path   string // keys, joined with dots
	keys   payload.Path
	find   func(payload.Body) string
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
	case kind == "body" && isBodyPath(name):
		return inBody(name), nil
	}
	return nil, optionErrorf(key, `must read like "header:X-Name" or "body:data.id", not %q`, text)
}

func isBodyPath(path string) bool {
	return !slices.Contains(strings.Split(path, "."), "") && !strings.HasPrefix(path, "$.")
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
	var body reading
	body.read(req, f)
	return body.find(f, req)
}

// maxPaths is the most paths in the body that one source reads.
const maxPaths = 8 + maxCuts

// reading is a body, and what several fields have in it.
type reading struct {
	payload.Body
	places [maxPaths]*place
	found  [maxPaths]payload.Found // at each of the places
}

// read leaves the body alone unless a field is in it. It may decompress, so req must be authentic.
func (body *reading) read(req *webhook.Request, fields ...field) {
	var paths [maxPaths]payload.Path
	count, needed := 0, false
	for _, f := range fields {
		for i := range f {
			needed = needed || f[i].header == ""
			if f[i].keys != nil {
				body.places[count], paths[count] = &f[i], f[i].keys
				count++
			}
		}
	}
	if needed {
		body.Body = payload.Read(req, payload.Limit)
		body.Pick(paths[:count], body.found[:count])
	}
}

// find returns the value of one of the fields that were read. It may share memory with req.
func (body *reading) find(f field, req *webhook.Request) string {
	for i := range f {
		var value string
		switch p := &f[i]; {
		case p.header != "":
			value = req.Headers.Get(p.header)
		case p.find != nil:
			value = p.find(body.Body)
		default:
			value = body.found[slices.Index(body.places[:], p)].Text
		}
		if value != "" {
			return value
		}
	}
	return ""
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
	return "\x00" + kind + ":" + hex.EncodeToString(sum[:16])
}
