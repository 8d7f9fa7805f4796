package provider

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Some schemes put the signature in the body. This file finds and writes it in the bytes as they came.
// Everything else reads a body through package payload.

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

func isJSONObject(body []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) && json.Valid(body)
}

// jsonValue scans for path. It recurses only as deep as the path, however deep the body is.
func jsonValue(body []byte, path string) gjson.Result {
	if !looksLikeJSON(body) {
		return gjson.Result{}
	}
	return gjson.Get(asString(body), path)
}

// withJSON returns document with the raw value under keys, and the other members as they were written.
// A document that has no place for the value, such as an array for a name, comes back unchanged.
func withJSON(document, raw string, keys ...string) string {
	path := make([]string, len(keys))
	for i, key := range keys {
		path[i] = gjson.Escape(key)
	}
	if changed, err := sjson.SetRaw(document, strings.Join(path, "."), raw); err == nil {
		return changed
	}
	return document
}

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text) // cannot fail for a string
	return string(quoted)
}
