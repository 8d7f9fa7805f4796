package provider

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"holdfast/internal/payload"
	"holdfast/internal/webhook"
)

// Proxies repeat a request's URL and credentials under names that no list could
// hold (X-Original-Uri, Referer, X-Forwarded-Authorization), often encoded again.
// So repeats are found by the credential's value and by its parameter's name.

const (
	// shortestSought is the length below which a text turns up by chance.
	shortestSought = 6
	// maxEscapings is how many layers of percent-encoding are looked through.
	maxEscapings = 4
)

// spellings are the texts by which secrets are recognised, percent-encoding aside.
// One that is shorter than shortestSought counts only as a whole value.
type spellings []string

func spell(secrets ...string) (s spellings) {
	for _, secret := range secrets {
		if len(secret) < shortestSought {
			if secret != "" {
				s = append(s, secret, "Bearer "+secret)
			}
			continue
		}
		quoted := quoteJSON(secret)
		inJSON := quoted[1 : len(quoted)-1]
		s = append(s, secret, strings.ReplaceAll(secret, "+", " "), inJSON, strings.ReplaceAll(inJSON, "/", `\/`))
		s = slices.Concat(s, withinBase64(secret), withinBase64(url.QueryEscape(secret)))
	}
	slices.Sort(s)
	return slices.Compact(s)
}

// spellPair spells "user:password", the password alone, and the header that carries them.
func spellPair(pair string) spellings {
	_, password, _ := strings.Cut(pair, ":")
	return append(spell(pair, password), "Basic "+base64.StdEncoding.EncodeToString([]byte(pair)))
}

// withinBase64 returns the characters that text alone decides in the base64 of anything that holds it.
func withinBase64(text string) (parts []string) {
	for _, alphabet := range [...]*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for before := range 3 {
			encoded := alphabet.EncodeToString(append(make([]byte, before), text...))
			parts = append(parts, encoded[(before*8+5)/6:(before+len(text))*8/6])
		}
	}
	return parts
}

func (s spellings) foundIn(text string) bool {
	return slices.ContainsFunc(s, func(spelling string) bool {
		return text == spelling || len(spelling) >= shortestSought && strings.Contains(text, spelling)
	})
}

// throughEscapes reports whether test holds for text as it is, or under any layer of percent-encoding.
func throughEscapes(text string, test func(string) bool) bool {
	for layer := 0; !test(text); layer++ {
		decoded := payload.Unescape(text)
		if decoded == text || layer == maxEscapings {
			return false
		}
		text = decoded
	}
	return true
}

// removeRepeats takes the credential's parameter out of a URL in a header, and drops whole any
// header or query parameter that would still give away a token of the source's, or one of others.
func (v *Verifier) removeRepeats(req *webhook.Request, others spellings) {
	c := v.credential
	holdsSecret := func(text string) bool {
		return others.foundIn(text) ||
			slices.ContainsFunc(v.keys, func(k *key) bool { return k.spellings.foundIn(text) })
	}
	for i, h := range req.Headers {
		before, query, _ := strings.Cut(h.Value, "?")
		if kept := c.withoutParam(query); kept != query {
			req.Headers[i].Value = strings.TrimSuffix(before+"?"+kept, "?")
		}
	}
	req.Headers = slices.DeleteFunc(req.Headers, func(h webhook.Header) bool {
		return throughEscapes(h.Value, func(text string) bool {
			_, query, _ := strings.Cut(text, "?")
			return c.withoutParam(query) != query || holdsSecret(text)
		})
	})
	if repeats := func(text string) bool { return throughEscapes(text, holdsSecret) }; repeats(req.Query) {
		req.Query = strings.Join(slices.DeleteFunc(strings.Split(req.Query, "&"), repeats), "&")
	}
}

// RemoveRepeats strips from a stored request, in place, what repeats this source's
// credentials. It reports whether the source's provider sends any.
func (v *Verifier) RemoveRepeats(req *webhook.Request) bool {
	if v.credential != nil {
		v.removeRepeats(req, nil)
	}
	return v.credential != nil
}
