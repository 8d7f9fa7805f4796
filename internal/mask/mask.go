// Package mask keeps credentials out of views.
package mask

import (
	"net/url"
	"slices"
	"strings"
)

// Masked stands where a credential was.
const Masked = "[masked]"

var (
	// credentialParts make a name a credential's wherever they stand in it.
	credentialParts = []string{"authorization", "authentication", "cookie", "token", "secret", "password", "passwd",
		"passphrase", "credential", "apikey", "accesskey", "authkey", "privatekey", "session", "assertion", "bearer"}
	// credentialWords do so only as whole words.
	credentialWords = []string{"auth", "key", "jwt", "pass", "pwd", "sid", "oidc"}
	// identifiers look like credentials, and are not.
	identifiers = []string{"x-event-key", "sec-websocket-key"}
)

// Credential reports whether a header or parameter of this name may hold a credential.
// A signature is not one: it is good for its own request alone.
func Credential(name string) bool {
	name = strings.ToLower(name)
	if slices.Contains(identifiers, name) || strings.Contains(name, "idempotency") {
		return false
	}
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r < 'a' || r > 'z' }) {
		if slices.Contains(credentialWords, word) {
			return true
		}
	}
	return slices.ContainsFunc(credentialParts, func(part string) bool { return strings.Contains(name, part) })
}

// Header returns what may be shown of a header's value.
func (s *Secrets) Header(name, value string) string {
	if value != "" && Credential(name) {
		return Masked
	}
	// Location, Referer, X-Original-URI and their like repeat a query.
	if path, query, ok := strings.Cut(value, "?"); ok {
		return s.Text(path) + "?" + s.Query(query)
	}
	return s.Text(value)
}

// Query returns a raw query with its credentials masked, and every other byte as it was.
func (s *Secrets) Query(raw string) string {
	pairs := strings.Split(raw, "&")
	for i, pair := range pairs {
		if rawName, value, _ := strings.Cut(pair, "="); value != "" && credentialParameter(rawName) {
			pairs[i] = rawName + "=" + Masked
		}
	}
	return s.Text(strings.Join(pairs, "&"))
}

func credentialParameter(raw string) bool {
	name, err := url.QueryUnescape(raw)
	if err != nil {
		name = raw
	}
	// In a URL these two grant access: a signed URL's, and a function's key or an OAuth code.
	return Credential(name) || strings.EqualFold(name, "sig") || strings.EqualFold(name, "code")
}
