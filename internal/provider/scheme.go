package provider

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/hmac"
	"crypto/sha512"
	"strings"
	"time"

	"holdfast/internal/payload"
	"holdfast/internal/webhook"
)

// maxPublicSignatures bounds the work that one request can ask for: unlike an
// HMAC, each public-key signature in a list costs another pass over the body.
const maxPublicSignatures = 4

// scheme describes a signature: what is signed, and where the result goes.
type scheme struct {
	algorithm crypto.Hash // 0 is SHA-256
	template  template
	encoding  encoding

	signature    names  // the header that holds the signature
	separator    string // between that header's entries; "" when there is one
	prefix       string // starts an entry that is an HMAC
	publicPrefix string // starts an entry that is a public-key signature
	anyEntry     bool   // the provider's SDKs try every entry, so several keys can sign at once

	id             names  // the header that holds {id}
	timestamp      names  // the header that holds {timestamp}, unless…
	timestampEntry string // …this starts an entry of the signature header that does
	bodyTimestamp  field  // a timestamp that is signed as part of the body
	timeFormat     timeFormat

	mirrors []mirror // further headers that carry the same signature
	legacy  names    // signatures of older schemes: never trusted, dropped once stale

	// The rest is for the odd ones.

	// readBody finds a signature that is in the body and in no header.
	readBody func(req *webhook.Request) message
	// cover adjusts m where what is signed is not the raw body and URL.
	cover func(req *webhook.Request, m message) (message, Reason)
	// otherURLs lists further spellings of the URL that the sender may have signed.
	otherURLs func(url string) []string
	// renewLegacy writes the legacy signatures afresh, and reports whether it could.
	renewLegacy func(out *webhook.Request, k *key, url string) bool
	// bodyHashParam is a query parameter that ties the body to a signed URL.
	bodyHashParam string
	// itemized schemes sign the items inside the body when there is no signature header.
	itemized bool
}

type mirror struct{ header, prefix string }

// message holds the values that a template refers to, and the signatures presented for them.
type message struct {
	algorithm                        crypto.Hash
	method, url, id, timestamp, body string
	signatures                       string
	fields                           []payload.Field // whose names and values are signed in place of the body
}

// names are the spellings of one header, the usual one first.
type names []string

func (n names) get(headers webhook.Headers) string {
	for _, name := range n {
		if value := headers.Get(name); value != "" {
			return value
		}
	}
	return ""
}

// set writes every spelling that the sender used, or else the usual one.
func (n names) set(headers *webhook.Headers, value string) {
	used := false
	for _, name := range n {
		if _, present := headers.Lookup(name); present {
			headers.Set(name, value)
			used = true
		}
	}
	if !used && len(n) > 0 {
		headers.Set(n[0], value)
	}
}

func (n names) delete(headers *webhook.Headers) {
	for _, name := range n {
		headers.Delete(name)
	}
}

func (s *scheme) signsURL() bool { return s != nil && s.template.has(partURL) }

func (s *scheme) isTimed() bool {
	return s != nil && (s.template.has(partTimestamp) || s.bodyTimestamp != nil)
}

// nextEntry splits the first entry off a signature header.
func (s *scheme) nextEntry(list string) (entry, rest string) {
	if s.separator != "" {
		list, rest, _ = strings.Cut(list, s.separator)
	}
	return strings.TrimSpace(list), rest
}

// read collects what req presents, without judging it.
func (s *scheme) read(req *webhook.Request, url string) message {
	var m message
	if s.readBody != nil {
		m = s.readBody(req)
	} else {
		m.signatures = s.signature.get(req.Headers)
		m.id, m.timestamp = s.id.get(req.Headers), s.timestamp.get(req.Headers)
	}
	m.algorithm, m.method, m.url, m.body = cmp.Or(s.algorithm, crypto.SHA256), req.Method, url, asString(req.Body)
	for list := m.signatures; s.timestampEntry != "" && list != "" && m.timestamp == ""; {
		var entry string
		entry, list = s.nextEntry(list)
		if value, found := strings.CutPrefix(entry, s.timestampEntry); found {
			m.timestamp = value
		}
	}
	return m
}

func (s *scheme) verify(req *webhook.Request, keys []*key, url string) proof {
	m := s.read(req, url)
	if m.signatures == "" {
		if s.itemized {
			return s.verifyItems(req, keys)
		}
		return proof{reason: SignatureMissing}
	}
	var signedAt time.Time
	if s.template.has(partTimestamp) {
		var ok bool
		if signedAt, ok = s.timeFormat.parse(m.timestamp); !ok {
			return proof{reason: SignatureMalformed}
		}
	}
	if m.id == "" && s.template.has(partID) {
		return proof{reason: SignatureMalformed}
	}
	if s.cover != nil {
		var reason Reason
		if m, reason = s.cover(req, m); reason != "" {
			return proof{reason: reason}
		}
	}
	found := s.match(keys, &m)
	if found.reason == SignatureMismatch && s.otherURLs != nil {
		for _, m.url = range s.otherURLs(url) {
			if found = s.match(keys, &m); found.reason == "" {
				break
			}
		}
	}
	found.signedAt = signedAt
	return found
}

// match tries every presented signature against every key, skipping entries that it cannot read.
func (s *scheme) match(keys []*key, m *message) proof {
	reason := SignatureMalformed
	var decoded [maxSignatureText]byte
	var sum [sha512.Size]byte
	for index, k := range keys {
		if k.kind == bareToken {
			continue
		}
		prefix := s.prefix
		if k.kind == publicKey {
			prefix = s.publicPrefix
		}
		var expected []byte
		for list, tried := m.signatures, 0; list != "" && tried < maxPublicSignatures; {
			var entry string
			entry, list = s.nextEntry(list)
			text, found := strings.CutPrefix(entry, prefix)
			if !found {
				continue
			}
			presented := s.encoding.decode(&decoded, text)
			if !k.fits(presented, m.algorithm) {
				continue
			}
			reason = SignatureMismatch
			if k.kind == publicKey {
				tried++
				// The clone keeps decoded on the stack for everyone else.
				if k.verifyPublic(s.template, m, bytes.Clone(presented)) {
					return proof{secret: index}
				}
				continue
			}
			if expected == nil {
				expected = k.digest(&sum, s.template, m)
			}
			if hmac.Equal(expected, presented) {
				return proof{secret: index}
			}
		}
	}
	return proof{reason: reason}
}

// compute returns the encoded HMAC of m.
func (s *scheme) compute(k *key, m *message) string {
	var sum [sha512.Size]byte
	return s.encoding.encode(k.digest(&sum, s.template, m))
}

// sign replaces the signature headers of out. A signed ID is kept, and is newID if out has none.
// Each of the further keys adds an entry after k's.
func (s *scheme) sign(out *webhook.Request, k *key, url, newID string, now time.Time, further ...*key) {
	if s.bodyHashParam != "" {
		url = s.bindBody(out, url)
	}
	if s.bodyTimestamp != nil {
		s.restamp(out, now)
	}
	m := s.read(out, url)
	m.id = cmp.Or(m.id, newID)
	if s.template.has(partTimestamp) {
		m.timestamp = s.timeFormat.of(m.timestamp).format(now)
	}
	if s.cover != nil {
		m, _ = s.cover(out, m) // a body that the provider would never send is signed as it is
	}
	signature := s.compute(k, &m)
	value := s.prefix + signature
	for _, other := range further {
		value += s.separator + s.prefix + s.compute(other, &m)
	}
	if s.timestampEntry != "" {
		value = s.timestampEntry + m.timestamp + s.separator + value
	}
	s.id.set(&out.Headers, m.id)
	s.timestamp.set(&out.Headers, m.timestamp)
	s.signature.set(&out.Headers, value)
	if s.renewLegacy == nil || !s.renewLegacy(out, k, url) {
		s.legacy.delete(&out.Headers)
	}
	for _, also := range s.mirrors {
		if _, present := out.Headers.Lookup(also.header); present {
			out.Headers.Set(also.header, also.prefix+signature)
		}
	}
}

// unsign removes every trace of the signature. The ID stays, since it also names the event.
func (s *scheme) unsign(out *webhook.Request) {
	s.signature.delete(&out.Headers)
	s.timestamp.delete(&out.Headers)
	s.legacy.delete(&out.Headers)
	for _, also := range s.mirrors {
		out.Headers.Delete(also.header)
	}
	if s.bodyHashParam != "" {
		out.Query = withoutParam(out.Query, s.bodyHashParam)
	}
}
