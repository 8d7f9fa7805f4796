package config

import (
	"net/url"
	"slices"
	"strings"

	"holdfast/internal/provider"
)

// Endpoint is a URL that may hold credentials. It prints as Display.
type Endpoint struct {
	URL     *url.URL
	Display string // no user, password or query, and of the path only what is known to be no secret
}

func (e Endpoint) String() string { return e.Display }

// Address is where e leads: all of it but the user and password. Its path or query may be a secret.
func (e Endpoint) Address() string {
	if e.URL == nil {
		return ""
	}
	address := *e.URL
	address.User = nil
	return address.String()
}

// Target is what a broker's URL names with its path: a subject, topic or virtual host.
func (e Endpoint) Target() string { return strings.TrimPrefix(e.URL.Path, "/") }

// routeWords are the segments of a path that are known to be no secret.
var routeWords = strings.Fields(`api app callback callbacks event events handler hook hooks in inbound incoming ingest
	notify pull receive services v1 v2 v3 webhook webhooks`)

// IsPublicSegment reports whether a segment of an HTTP URL's path may be shown. A secret can
// look like anything (an ntfy topic is often one plain word), so only known words may.
func IsPublicSegment(segment string) bool {
	return segment == "" || slices.Contains(routeWords, segment) || slices.Contains(provider.Names(), segment)
}

// display is Endpoint.Display. indirect says that the URL came from env: or file:.
func display(u *url.URL, scheme Scheme, indirect bool) string {
	// The user goes too: without a password, it is itself the token.
	shown, path := u.Scheme+"://"+u.Host, u.EscapedPath()
	// An @ here may end a password whose / was not encoded.
	if indirect || strings.Contains(u.Path, "@") {
		return shown
	}
	if !scheme.PublicPath {
		segments := strings.Split(path, "/")
		if i := slices.IndexFunc(segments, func(s string) bool { return !IsPublicSegment(s) }); i >= 0 {
			path = strings.Join(segments[:i], "/") + "/…"
		}
	}
	return shown + path
}
