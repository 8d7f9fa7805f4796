package provider

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"holdfast/internal/payload"
	"holdfast/internal/webhook"
)

const authorization = "Authorization"

// credential says where a request carries the secret itself. Either place may be "".
type credential struct {
	header string
	kind   headerKind
	query  string
}

// withoutParam returns query without the parameter that holds the secret.
func (c *credential) withoutParam(query string) string {
	if c.query == "" || query == "" {
		return query
	}
	// Meta repeats its token under the name that PHP would give it.
	return withoutParam(withoutParam(query, c.query), strings.ReplaceAll(c.query, ".", "_"))
}

type headerKind uint8

const (
	plain headerKind = iota
	bearer
	bearerOrPlain
	basic
)

// decode returns the secret in a header's value, or "" if it holds something else.
func (kind headerKind) decode(value string) string {
	word, rest, _ := strings.Cut(value, " ")
	switch {
	case kind == basic && strings.EqualFold(word, "Basic"):
		pair, err := decodeBase64(rest)
		if err != nil {
			return rest // not a match, but still to be removed
		}
		return string(pair)
	case (kind == bearer || kind == bearerOrPlain) && strings.EqualFold(word, "Bearer"):
		return strings.TrimSpace(rest)
	case kind == plain || kind == bearerOrPlain:
		return value
	}
	return ""
}

// presented returns each reading of what req offers as the secret, the likeliest first; some are "".
func (c *credential) presented(req *webhook.Request) (readings [4]string) {
	if c.header != "" {
		value := req.Headers.Get(c.header)
		readings[0] = c.kind.decode(value)
		if c.kind == bearerOrPlain {
			readings[1] = value // the secret may have been written with its "Bearer "
		}
	}
	if c.query != "" {
		// A token pasted into a URL often keeps a "+" that a form would read as a space.
		raw, _ := rawParam(req.Query, c.query)
		readings[2], readings[3] = payload.Unescape(strings.ReplaceAll(raw, "+", "%2B")), payload.Unescape(raw)
	}
	return readings
}

func (c *credential) check(req *webhook.Request, keys []*key) proof {
	reason := SignatureMissing
	for _, reading := range c.presented(req) {
		if reading == "" {
			continue
		}
		reason = SignatureMismatch
		if index := slices.IndexFunc(keys, func(k *key) bool { return k.isToken(reading) }); index >= 0 {
			return proof{secret: index}
		}
	}
	return proof{reason: reason}
}

func (c *credential) put(out *webhook.Request, secret string) {
	switch {
	case c.header == "":
		out.Query = withParam(out.Query, c.query, secret)
	case c.kind == basic:
		out.Headers.Set(c.header, "Basic "+base64.StdEncoding.EncodeToString([]byte(secret)))
	case c.kind == bearer, c.kind == bearerOrPlain && !strings.Contains(secret, " "):
		out.Headers.Set(c.header, "Bearer "+secret)
	default:
		out.Headers.Set(c.header, secret)
	}
}

// RemoveCredential strips from req, in place, any secret that this source's provider
// sends as it is, and whatever repeats it. It returns what the request presented.
func (v *Verifier) RemoveCredential(req *webhook.Request) (credential string, removed bool) {
	c := v.credential
	if c == nil {
		return "", false
	}
	var wrong spellings // it may be another source's, or the next one
	readings := c.presented(req)
	for _, reading := range slices.Compact(readings[:]) {
		switch {
		case reading == "":
		case slices.ContainsFunc(v.keys, func(k *key) bool { return k.isToken(reading) }):
			credential = reading
		case c.kind == basic:
			credential, wrong = cmp.Or(credential, reading), append(wrong, spellPair(reading)...)
		default:
			credential, wrong = cmp.Or(credential, reading), append(wrong, spell(reading)...)
		}
	}
	credential = strings.Clone(credential)
	headers, query := len(req.Headers), len(req.Query)
	req.Headers = slices.DeleteFunc(req.Headers, func(h webhook.Header) bool {
		return c.header != "" && h.Is(c.header) && c.kind.decode(h.Value) != ""
	})
	req.Query = c.withoutParam(req.Query)
	removed = len(req.Headers) != headers || len(req.Query) != query
	v.removeRepeats(req, wrong)
	return credential, removed
}

// Fingerprint returns a short keyed hash that recognises secret without revealing it.
func Fingerprint(key []byte, secret string) string {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(secret))
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// Reverify judges a stored rejected request again. Its credential is gone:
// credentialHash is Fingerprint(key, credential), or "" if it had none.
func (v *Verifier) Reverify(req *webhook.Request, at time.Time, key []byte, credentialHash string) Verdict {
	verdict := v.Verify(req, at)
	if verdict.Outcome != Rejected || credentialHash == "" {
		return verdict
	}
	presented := func(secret string) bool {
		return hmac.Equal([]byte(Fingerprint(key, secret)), []byte(credentialHash))
	}
	switch {
	case v.isSubscription(req):
		if v.verifyToken != nil && presented(v.verifyToken.secret) {
			return answerSubscription(req)
		}
	case v.bare:
		for index, k := range v.keys {
			if presented(k.secret) || v.credential.kind == bearerOrPlain && presented(bearerOrPlain.decode(k.secret)) {
				return v.accept(req, index)
			}
		}
	default:
		return verdict
	}
	return reject(SignatureMismatch)
}
