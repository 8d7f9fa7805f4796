package provider

import (
	"bytes"
	"encoding/binary"
	"iter"
	"net/url"
	"strings"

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
	mediaType, _ := cutAt(req.Headers.Get(contentType), ';')
	return mediaType == formType || strings.EqualFold(strings.TrimSpace(mediaType), formType)
}

// unescape decodes a form's name or value. A broken escape stands for itself.
func unescape(text string) string {
	if strings.IndexByte(text, '%') < 0 && strings.IndexByte(text, '+') < 0 {
		return text
	}
	return asString(appendUnescaped(nil, text))
}

// appendUnescaped does what fasthttp.AppendUnquotedArg does, without a branch
// for each byte: decoding is most of what Twilio's signature costs.
func appendUnescaped(out []byte, text string) []byte {
	start := len(out)
	out = append(out, text...)
	if strings.IndexByte(text, '+') >= 0 {
		plusesToSpaces(out[start:])
	}
	next := strings.IndexByte(text, '%')
	if next < 0 {
		return out
	}
	// In place, as the result is never longer.
	out, rest := out[:start], out[start:]
	for ; next >= 0; next = bytes.IndexByte(rest, '%') {
		out, rest = append(out, rest[:next+1]...), rest[next+1:]
		if len(rest) >= 2 {
			if high, low := hexValues[rest[0]], hexValues[rest[1]]; high|low >= 0 {
				out[len(out)-1], rest = byte(high)<<4|byte(low), rest[2:]
			}
		}
	}
	return append(out, rest...)
}

// hexValues has -1 for what is not a digit.
var hexValues = func() (values [256]int8) {
	for c := range values {
		values[c] = int8(strings.Index("0123456789abcdef", strings.ToLower(string(rune(c)))))
	}
	return values
}()

// plusesToSpaces takes eight bytes at a time.
func plusesToSpaces(text []byte) {
	const each, low7 = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	whole := len(text) &^ 7
	for i := 0; i < whole; i += 8 {
		eight := text[i : i+8 : i+8]
		word := binary.LittleEndian.Uint64(eight)
		other := word ^ '+'*each
		isPlus := ^((other&low7 + low7) | other | low7) >> 7 // 1 in each byte where other is 0
		binary.LittleEndian.PutUint64(eight, word-isPlus*('+'-' '))
	}
	for i := whole; i < len(text); i++ {
		if text[i] == '+' {
			text[i] = ' '
		}
	}
}

// cutAt is strings.Cut for one byte, which it finds sooner.
func cutAt(text string, separator byte) (before, after string) {
	if i := strings.IndexByte(text, separator); i >= 0 {
		return text[:i], text[i+1:]
	}
	return text, ""
}

// params yields each decoded name with its raw value, up to maxParams.
func params(form string) iter.Seq2[string, string] {
	return func(yield func(name, raw string) bool) {
		for rest, count := form, 0; rest != "" && count < maxParams; count++ {
			var pair string
			pair, rest = cutAt(rest, '&')
			if name, raw := cutAt(pair, '='); pair != "" && !yield(unescape(name), raw) {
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
	return unescape(raw)
}

// withoutParam removes every value under name and keeps the rest byte for byte.
func withoutParam(query, name string) string {
	if _, found := rawParam(query, name); !found {
		return query
	}
	var kept []string
	for pair := range strings.SplitSeq(query, "&") {
		if candidate, _, _ := strings.Cut(pair, "="); unescape(candidate) != name {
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
