package provider

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
)

// maxRewrittenBody bounds the bodies that a diagnosis copies to undo a change.
const maxRewrittenBody = 4 << 20

func isInvisible(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

// otherURL tries the URLs that a proxy, or a slip in public_url, would account for.
func (q *inquiry) otherURL() Diagnosis {
	v := q.source
	if !v.scheme.signsURL() || q.reason != SignatureMismatch {
		return Diagnosis{}
	}
	_, publicHost, prefix := splitURL(v.publicURL)
	hosts := []string{publicHost, "www." + publicHost, strings.TrimPrefix(publicHost, "www.")}
	for _, header := range []string{"X-Forwarded-Host", "Host"} {
		if host, _, _ := strings.Cut(q.req.Headers.Get(header), ","); host != "" {
			hosts = append(hosts, label(strings.TrimSpace(host)))
		}
	}
	for _, host := range slices.Clone(hosts) {
		if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
			hosts = append(hosts, host[:colon])
		} else {
			hosts = append(hosts, host+":443")
		}
	}
	toggled, hadSlash := strings.CutSuffix(q.req.Path, "/")
	if !hadSlash {
		toggled += "/"
	}

	tried := map[string]bool{v.publicURL + q.req.Target(): true}
	moved := *q.req
	for _, moved.Query = range []string{q.req.Query, ""} {
		for _, moved.Path = range []string{q.req.Path, toggled} {
			for _, base := range baseURLs(hosts, prefix, label(q.req.Headers.Get("X-Forwarded-Prefix")), "") {
				if tried[base+moved.Target()] {
					continue
				}
				tried[base+moved.Target()] = true
				if q.passes(v.At(base), &moved) {
					return wrongURL(base+label(moved.Path), v.publicURL+label(q.req.Path), moved.Query != q.req.Query)
				}
			}
		}
	}
	return Diagnosis{}
}

func baseURLs(hosts []string, prefixes ...string) []string {
	var all []string
	for _, host := range hosts {
		for _, prefix := range prefixes {
			all = append(all, "https://"+host+prefix, "http://"+host+prefix)
		}
	}
	return all
}

// wrongURL shows no query, which may hold a credential.
func wrongURL(signed, checked string, queryAdded bool) Diagnosis {
	if queryAdded {
		return diagnosisf(CauseURL, "The request was signed for the URL %q with no query, but arrived with one. "+
			"Stop whatever adds the query on the way.", signed)
	}
	return diagnosisf(CauseURL, "The request was signed for the URL %q, but public_url and the path make it %q. "+
		"Correct public_url, or the URL entered at the provider.", signed, checked)
}

// changedBody undoes what proxies, relays and editors commonly do to a body.
func (q *inquiry) changedBody() Diagnosis {
	body := q.req.Body
	if q.source.bare || q.reason == SignatureMissing && q.source.scheme.signature != nil ||
		len(body) > maxRewrittenBody {
		return Diagnosis{}
	}
	for _, change := range []struct {
		what string
		undo func([]byte) []byte
	}{
		{"a newline was added at its end", func(b []byte) []byte { return bytes.TrimSuffix(b, []byte("\n")) }},
		{"a newline was added at its end", func(b []byte) []byte { return bytes.TrimRight(b, "\r\n") }},
		{"the newline at its end was removed", func(b []byte) []byte { return slices.Concat(b, []byte("\n")) }},
		{"the newline at its end was removed", func(b []byte) []byte { return slices.Concat(b, []byte("\r\n")) }},
		{"whitespace was added around it", func(b []byte) []byte { return bytes.TrimFunc(b, isInvisible) }},
		{"its newlines became CRLF", replacing("\r\n", "\n")},
		{"its CRLFs became newlines", replacing("\n", "\r\n")},
		{"it was wrapped in base64", unwrapBase64},
		{"it was compressed with gzip", gunzip},
		{"it was wrapped in a JSON string", unquoteJSON},
	} {
		if q.passesWith(change.undo(body)) {
			return bodyChanged(change.what)
		}
	}
	if slices.ContainsFunc(serialisations(body), q.passesWith) {
		return bodyChanged("its JSON was parsed and re-serialised")
	}
	return Diagnosis{}
}

func replacing(from, to string) func([]byte) []byte {
	return func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(from), []byte(to)) }
}

func (q *inquiry) passesWith(body []byte) bool {
	if body == nil || bytes.Equal(body, q.req.Body) {
		return false
	}
	changed := *q.req
	changed.Body = body
	return q.passes(q.source, &changed)
}

func bodyChanged(what string) Diagnosis {
	return diagnosisf(CauseBodyChanged, "The secret is right, but the body changed after it was signed: %s. "+
		"Make every proxy or tool on the way pass the body on byte for byte.", what)
}

func unwrapBase64(body []byte) []byte {
	decoded, err := decodeBase64(strings.Trim(asString(body), "\" \r\n"))
	if err != nil {
		return nil
	}
	return decoded
}

func gunzip(body []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil
	}
	plain, _ := io.ReadAll(io.LimitReader(reader, maxRewrittenBody)) // a part of it will not verify
	return plain
}

func unquoteJSON(body []byte) []byte {
	var inner string
	if json.Unmarshal(body, &inner) != nil {
		return nil
	}
	return []byte(inner)
}

// serialisations returns body as the usual JSON writers would lay it out and escape it.
func serialisations(body []byte) [][]byte {
	var compact bytes.Buffer
	if json.Compact(&compact, body) != nil {
		return nil
	}
	layouts := [][]byte{compact.Bytes()}
	// Indenting multiplies the size by the depth, which a stranger chooses.
	if indentedSize(compact.Bytes()) <= 2*maxRewrittenBody {
		for _, indent := range []string{"", "  ", "    "} {
			var indented bytes.Buffer
			_ = json.Indent(&indented, compact.Bytes(), "", indent) // valid, as Compact found
			layouts = append(layouts, indented.Bytes())
		}
		// The unindented one becomes Python's layout, with a space after each comma and colon.
		layouts[1] = bytes.ReplaceAll(bytes.ReplaceAll(layouts[1], []byte(",\n"), []byte(", ")), []byte("\n"), nil)
	}
	var htmlSafe bytes.Buffer
	json.HTMLEscape(&htmlSafe, compact.Bytes())
	ascii := escapeNonASCII(compact.Bytes())
	return append(layouts, slices.Concat(compact.Bytes(), []byte("\n")), htmlSafe.Bytes(), ascii,
		bytes.ReplaceAll(ascii, []byte("/"), []byte(`\/`)))
}

// indentedSize estimates the size of compact JSON once indented by four spaces.
func indentedSize(compact []byte) int64 {
	size, depth, quoted := int64(len(compact)), int64(0), false
	for i := 0; i < len(compact); i++ {
		switch c := compact[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
			size += 8 * depth
		case c == '}' || c == ']':
			depth--
		case c == ',':
			size += 4 * depth
		}
	}
	return size
}

func escapeNonASCII(text []byte) []byte {
	var escaped []byte
	for _, r := range asString(text) {
		if r <= unicode.MaxASCII {
			escaped = append(escaped, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
