package config

import (
	"net/url"
	"slices"
	"strings"

	"holdfast/internal/provider"
)

// routeWords are the segments of a path that are known to be no secret.
var routeWords = strings.Fields(`api app callback callbacks event events handler hook hooks in inbound incoming ingest
	notify pull receive services v1 v2 v3 webhook webhooks`)

// IsPublicSegment reports whether a segment of an HTTP URL's path may be shown. A secret can
// look like anything (an ntfy topic is often one plain word), so only known words may.
func IsPublicSegment(segment string) bool {
	return segment == "" || slices.Contains(routeWords, segment) || slices.Contains(provider.Names(), segment)
}

// display is Endpoint.Display. indirect says that the URL came from env: or file:.
func display(u *url.URL, indirect bool) string {
	// The user goes too: without a password, it is itself the token.
	shown, path := u.Scheme+"://"+u.Host, u.EscapedPath()
	// An @ here may end a password whose / was not encoded.
	if indirect || strings.Contains(u.Path, "@") {
		return shown
	}
	if isHTTP(u.Scheme) {
		segments := strings.Split(path, "/")
		if i := slices.IndexFunc(segments, func(s string) bool { return !IsPublicSegment(s) }); i >= 0 {
			path = strings.Join(segments[:i], "/") + "/…"
		}
	}
	return shown + path
}
