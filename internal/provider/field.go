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
	var s scan
	s.read(req, f)
	return s.find(f, req)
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
