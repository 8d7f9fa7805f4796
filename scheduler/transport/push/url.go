package push

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"holdfast/internal/dial"
)

// URL returns the full URL that an attempt goes to, without user or password.
// The raw inbound query follows the destination's, whose own parameters win.
func URL(destination *url.URL, inboundQuery string) string {
	return destination.Scheme + "://" + hostHeader(destination) + newTarget(destination).with(inboundQuery)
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
	names map[string]bool // of its own parameters, decoded
}

func newTarget(u *url.URL) target {
	t := target{text: escapeUnsendable(cmp.Or(u.RawPath, u.EscapedPath(), "/"))}
	if u.RawQuery != "" {
		t.text += "?" + escapeUnsendable(u.RawQuery)
		t.names = map[string]bool{}
		for parameter := range strings.SplitSeq(u.RawQuery, "&") {
			t.names[parameterName(parameter)] = true
		}
	}
	return t
}

func (t target) with(inboundQuery string) string {
	if inboundQuery == "" {
		return t.text
	}
	inboundQuery = escapeUnsendable(inboundQuery)
	if t.names == nil {
		return t.text + "?" + inboundQuery
	}
	parts := []string{t.text}
	for parameter := range strings.SplitSeq(inboundQuery, "&") {
		if !t.names[parameterName(parameter)] {
			parts = append(parts, parameter)
		}
	}
	return strings.Join(parts, "&")
}

func parameterName(parameter string) string {
	name, _, _ := strings.Cut(parameter, "=")
	if decoded, err := url.QueryUnescape(name); err == nil {
		return decoded
	}
	return name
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
