package provider

import (
	"iter"
	"net/url"
	"strings"

	"holdfast/internal/payload"
	"holdfast/internal/webhook"
)

// Queries and forms are walked in place: url.Values would copy a stranger's
// large body into a map, and would lose the order and spelling of a query.

const (
	contentType = "Content-Type"
	formType    = "application/x-www-form-urlencoded"
	jsonType    = "application/json"

	// maxParams bounds the work that a form can ask for. No query is long enough to reach it.
	maxParams = 1 << 16
)

func isForm(req *webhook.Request) bool {
	mediaType, _, _ := strings.Cut(req.Headers.Get(contentType), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), formType)
}

// params yields each decoded name with its raw value, up to maxParams.
func params(form string) iter.Seq2[string, string] {
	return func(yield func(name, raw string) bool) {
		count := 0
		for pair := range strings.SplitSeq(form, "&") {
			name, raw, _ := strings.Cut(pair, "=")
			if count++; count > maxParams || pair != "" && !yield(payload.Unescape(name), raw) {
				return
			}
		}
	}
}

func rawParam(form, name string) (string, bool) {
	for candidate, raw := range params(form) {
		if candidate == name {
			return raw, true
		}
	}
	return "", false
}

// param returns the first value under name, decoded.
func param(form, name string) string {
	raw, _ := rawParam(form, name)
	return payload.Unescape(raw)
}

// withoutParam removes every value under name and keeps the rest byte for byte.
func withoutParam(query, name string) string {
	if _, found := rawParam(query, name); !found {
		return query
	}
	var kept []string
	for pair := range strings.SplitSeq(query, "&") {
		if candidate, _, _ := strings.Cut(pair, "="); payload.Unescape(candidate) != name {
			kept = append(kept, pair)
		}
	}
	return strings.Join(kept, "&")
}

// withParam leaves one value under name, at the end.
func withParam(query, name, value string) string {
	if query = withoutParam(query, name); query != "" {
		query += "&"
	}
	return query + name + "=" + url.QueryEscape(value)
}

// splitURL cuts a URL around its host and port, without decoding any of it.
func splitURL(full string) (before, host, after string) {
	_, rest, _ := strings.Cut(full, "://")
	end := strings.IndexAny(rest, "/?#")
	if end < 0 {
		end = len(rest)
	}
	return full[:len(full)-len(rest)], rest[strings.LastIndexByte(rest[:end], '@')+1 : end], rest[end:]
}

func withoutUserinfo(full string) string {
	if !strings.Contains(full, "@") {
		return full
	}
	before, host, after := splitURL(full)
	return before + host + after
}
