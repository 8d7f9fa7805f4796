package ingest

import (
	"net/textproto"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"
	"golang.org/x/net/http/httpguts"

	"holdfast/internal/webhook"
)

// readHead copies a request's head out of fasthttp's buffers, into one string that all its parts share.
func readHead(h *fasthttp.RequestHeader) webhook.Request {
	method, target := h.Method(), h.RequestURI()
	text := string(method) + string(target) + string(h.RawHeaders())
	r := webhook.Request{Method: text[:len(method)], Headers: parseHeaders(text[len(method)+len(target):])}
	r.Path, r.Query = splitTarget(text[len(method):][:len(target)])
	return r
}

// readPartialHead makes what it can of a head that is cut short or malformed. It leaves
// out each line that is itself cut or malformed, in which a credential could not be recognised.
func readPartialHead(text string) webhook.Request {
	const maxMethod = 16
	line, rest, whole := strings.Cut(strings.TrimLeft(text, "\r\n"), "\n")
	words := append(strings.Fields(line), "", "")
	r := webhook.Request{Method: words[0][:min(len(words[0]), maxMethod)]}
	if r.Path, r.Query = splitTarget(words[1]); !whole {
		r.Query = ""
	}
	wholeLines := rest[:strings.LastIndexByte(rest, '\n')+1]
	r.Headers = slices.DeleteFunc(parseHeaders(wholeLines), func(h webhook.Header) bool {
		return !httpguts.ValidHeaderFieldName(h.Name) || !httpguts.ValidHeaderFieldValue(h.Value)
	})
	return r
}

// splitTarget cuts a request line's target, which a proxy may write as a whole URL.
func splitTarget(target string) (path, query string) {
	path, query, _ = strings.Cut(target, "?")
	if strings.HasPrefix(path, "/") {
		return path, query
	}
	if _, rest, absolute := strings.Cut(path, "://"); absolute {
		if i := strings.IndexByte(rest, '/'); i >= 0 {
			return rest[i:], query
		}
		return "/", query
	}
	return path, query
}

// parseHeaders slices header lines out of block, up to its first empty line.
func parseHeaders(block string) webhook.Headers {
	headers := make(webhook.Headers, 0, strings.Count(block, "\n"))
	for block != "" {
		end := lineEnd(block, 0)
		if first := block[:end]; first == "\r\n" || first == "\n" {
			break
		}
		folded := false
		for end < len(block) && (block[end] == ' ' || block[end] == '\t') {
			end, folded = lineEnd(block, end), true
		}
		name, value, ok := strings.Cut(block[:end], ":")
		block = block[end:]
		if folded {
			value = unfold(value)
		}
		if ok {
			headers = append(headers, webhook.Header{Name: name, Value: textproto.TrimString(value)})
		}
	}
	return headers
}

func lineEnd(s string, from int) int {
	if i := strings.IndexByte(s[from:], '\n'); i >= 0 {
		return from + i + 1
	}
	return len(s)
}

// unfold joins the lines of a value with spaces, as RFC 9112 asks of a recipient.
func unfold(value string) string {
	lines := strings.Split(value, "\n")
	for i, line := range lines {
		lines[i] = textproto.TrimString(line)
	}
	return strings.Join(lines, " ")
}
