package push

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/valyala/fasthttp"

	"holdfast/scheduler/transport/dial"
)

// SignedURL implements transport.Addressed. The raw inbound query follows
// the destination's, whose own parameters win. sign_url is kept as written.
func (c *client) SignedURL(inboundQuery string) string {
	if c.signURL == "" {
		return c.origin + c.target.with(inboundQuery)
	}
	_, query, _ := strings.Cut(c.signURL, "?")
	return target{c.signURL, namesIn(query)}.with(c.target.spared(inboundQuery))
}

func hostHeader(u *url.URL) string {
	host := dial.Host(u)
	// An IPv6 zone means nothing to the server.
	if zone, end := strings.IndexByte(host, '%'), strings.IndexByte(host, ']'); 0 <= zone && zone < end {
		return host[:zone] + host[end:]
	}
	return host
}

// target is the path and query of a destination, as its URL spells them.
type target struct {
	text  string
	names map[string]bool // of its own parameters, folded; nil without a query
}

func newTarget(u *url.URL) target {
	t := target{text: escapeUnsendable(cmp.Or(u.RawPath, u.EscapedPath(), "/"))}
	if u.RawQuery != "" {
		t.text += "?" + escapeUnsendable(u.RawQuery)
		t.names = namesIn(u.RawQuery)
	}
	return t
}

func (t target) with(inboundQuery string) string {
	switch inboundQuery = t.spared(inboundQuery); {
	case inboundQuery == "":
		return t.text
	case t.names == nil:
		return t.text + "?" + inboundQuery
	}
	return t.text + "&" + inboundQuery
}

// spared returns an inbound query without the parameters that a server could take for the target's own.
func (t target) spared(inboundQuery string) string {
	if inboundQuery = escapeUnsendable(inboundQuery); t.names == nil || inboundQuery == "" {
		return inboundQuery
	}
	return strings.Join(slices.DeleteFunc(strings.Split(inboundQuery, "&"), func(parameter string) bool {
		for part := range strings.SplitSeq(parameter, ";") { // some servers split there too
			if t.names[foldedName(part)] {
				return true
			}
		}
		return false
	}), "&")
}

func namesIn(query string) map[string]bool {
	if query == "" {
		return nil
	}
	names := map[string]bool{}
	for parameter := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		names[foldedName(parameter)] = true
	}
	return names
}

// foldedName returns one name for all that some common server reads as the same parameter.
// ASP.NET ignores case. PHP, Rack and Express read a[] and a[b] as a, and the last two [a] as well.
// PHP also stops at a NUL, skips leading spaces, and reads a space, a dot or a lone [ as _.
func foldedName(parameter string) string {
	raw, _, _ := strings.Cut(parameter, "=")
	name, _, _ := strings.Cut(string(fasthttp.AppendUnquotedArg(nil, []byte(raw))), "\x00")
	if name = strings.TrimLeft(name, " []"); strings.Contains(name, "]") {
		name = name[:strings.IndexAny(name, "[]")]
	}
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '.' || r == '[' {
			return '_'
		}
		return unicode.ToUpper(r)
	}, name)
}

// escapeUnsendable escapes only the bytes that cannot stand in a request line.
func escapeUnsendable(s string) string {
	unsendable := func(r rune) bool { return r <= ' ' || r >= 0x7f || r == '#' }
	if !strings.ContainsFunc(s, unsendable) {
		return s
	}
	var escaped []byte
	for _, c := range []byte(s) {
		if unsendable(rune(c)) {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}
