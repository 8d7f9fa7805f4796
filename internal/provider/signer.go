package provider

import (
	"slices"
	"strings"
	"time"

	"holdfast/internal/webhook"
)

// The values of SignOptions.Mode.
const (
	modeProvider = "provider"
	modeStandard = providerStandard
	modeNone     = "none"
)

// SignOptions describes a destination.
type SignOptions struct {
	Mode   string // provider, standard-webhooks or none
	Secret string // the destination's own, or ""
	HasURL bool   // whether deliveries go to a URL that a signature can cover
}

// Signing describes one attempt.
type Signing struct {
	// Secret is the index of the source secret that verified the request, or -1
	// if that one is unknown or no longer listed.
	Secret int
	// Substitute says that Secret is one of Choices instead, so the request's own signature will not do.
	Substitute  bool
	DeliveryID  string
	Now         time.Time
	Transformed bool
	URL         string // where this attempt goes, query included; needed only if NeedsURL
}

// Signer signs the deliveries of one connection. It is safe for concurrent use.
type Signer struct {
	source   *Verifier
	mode     string
	own      *key    // the destination's secret, or nil
	standard *scheme // for modeStandard
	hasURL   bool
}

// NewSigner returns the signer for a source's deliveries to a destination, or an *OptionError.
func NewSigner(source *Verifier, o SignOptions) (*Signer, error) {
	s := &Signer{source: source, mode: o.Mode, hasURL: o.HasURL}
	format := &source.profile
	switch o.Mode {
	case modeNone:
		return s, nil
	case modeProvider:
	case modeStandard:
		s.standard, format = standardScheme("webhook-"), &profile{parseKey: standardKey}
	default:
		return nil, optionErrorf("sign", "must be provider, standard-webhooks or none, not %q", o.Mode)
	}

	if !source.Signed() && !source.trusted && (o.Secret != "" || o.Mode == modeStandard) {
		return nil, optionErrorf("sign",
			`would sign requests that nobody verified, since the source's provider is none; `+
				`give the source a provider, or use a destination with sign = "none"`)
	}
	if o.Secret == "" && o.Mode == modeStandard {
		return nil, optionErrorf("secret", `is needed for sign = "standard-webhooks": `+
			`whsec_ followed by the base64 of 32 random bytes`)
	}
	// A destination may serve several sources, so its secret being of no use to this one is no mistake.
	if o.Secret == "" || format.parseKey == nil || format.publicOnly {
		return s, nil
	}
	var err error
	if s.own, err = format.newKey(o.Secret); err != nil {
		return nil, optionErrorf("secret", "%v", err)
	}
	if s.own.kind == publicKey {
		return nil, optionErrorf("secret", "is a public key, which cannot sign; use a whsec_ secret")
	}
	return s, nil
}

// NeedsURL reports whether Sign reads Signing.URL.
func (s *Signer) NeedsURL() bool {
	return s.mode == modeProvider && s.hasURL && s.source.scheme.signsURL()
}

// Choices returns the indexes of the source's secrets when a delivery can carry the
// signature of only one, and the destination may hold any of them. Otherwise it is empty.
func (s *Signer) Choices() (indexes []int) {
	format := s.source.scheme
	if s.mode != modeProvider || s.own != nil || format == nil || format.anyEntry {
		return nil
	}
	for i, k := range s.source.keys {
		if k.signs() {
			indexes = append(indexes, i)
		}
	}
	if len(indexes) < 2 {
		return nil
	}
	return indexes
}

func (k *key) signs() bool { return k.kind != publicKey && k.kind != bareToken }

// Sign prepares out, a copy of a verified request, for one attempt. It changes
// the headers and query in place, and replaces the body rather than write to it.
// Content-Type must be final, and the attempt must use out's query as Sign leaves it.
func (s *Signer) Sign(out *webhook.Request, attempt Signing) {
	signed := s.mode == modeProvider && s.signAsProvider(out, attempt)
	if attempt.Transformed {
		out.Headers.Delete("Content-Encoding")
		if !signed && s.source.scheme != nil {
			s.source.scheme.unsign(out)
		}
	}
	if s.mode == modeStandard {
		// Svix's libraries would read these in preference to the new headers.
		names{"svix-id", "svix-timestamp", "svix-signature"}.delete(&out.Headers)
		s.standard.id.set(&out.Headers, attempt.DeliveryID)
		s.standard.sign(out, s.own, "", attempt.DeliveryID, attempt.Now)
	}
}

// signsAsProvider reports whether the source's format can be written for this destination at all.
func (s *Signer) signsAsProvider() bool {
	format := s.source.scheme
	return s.mode == modeProvider && format != nil &&
		(s.hasURL || !format.signsURL()) && (s.own == nil || s.own.signs())
}

// signAsProvider reports whether it wrote a new signature.
func (s *Signer) signAsProvider(out *webhook.Request, attempt Signing) bool {
	format := s.source.scheme
	if s.own != nil && s.own.kind == bareToken {
		s.source.credential.put(out, s.own.secret)
	}
	if !s.signsAsProvider() || format.readBody != nil && attempt.Transformed {
		return false
	}
	k := s.own
	if !attempt.Transformed {
		k = s.keyForOriginal(out, attempt)
	}
	if k == nil {
		return false
	}
	if format.readBody != nil {
		format.replaceInBody(out, k)
		return true
	}
	if format.itemized && format.signature.get(out.Headers) == "" {
		// Most of such a body was never signed, so only a transform's output may be signed as a whole.
		if signed := format.signItems(out, k); signed || !attempt.Transformed {
			return signed
		}
	}
	var further []*key // during a rotation, the destination may hold any of the source's secrets
	if format.anyEntry && s.own == nil {
		for _, other := range s.source.keys {
			if other != k && other.signs() {
				further = append(further, other)
			}
		}
	}
	format.sign(out, k, withoutUserinfo(attempt.URL), attempt.DeliveryID, attempt.Now, further...)
	return true
}

// keyForOriginal returns the key that signs an untransformed body, or nil if the original signature stands.
func (s *Signer) keyForOriginal(out *webhook.Request, attempt Signing) *key {
	format, keys, secret := s.source.scheme, s.source.keys, attempt.Secret
	listed := secret >= 0 && secret < len(keys)
	if !listed {
		secret = max(0, slices.IndexFunc(keys, func(k *key) bool { return k.kind != bareToken }))
	}
	k := keys[secret]
	if k.kind == publicKey {
		return nil
	}
	if s.own != nil && s.own.secret != k.secret {
		return s.own
	}
	// The signature's header is gone if it is one that is never forwarded, such as Authorization.
	present := format.itemized || format.signature.get(out.Headers) != ""
	// Mailgun's SDKs have no window, so its time is left as it is.
	lasts := format.readBody != nil || present && !format.isTimed() && !format.signsURL()
	if k.kind == bareToken || listed && !attempt.Substitute && lasts {
		return nil
	}
	return k
}

func (n names) has(header string) bool {
	return slices.ContainsFunc(n, func(name string) bool { return strings.EqualFold(name, header) })
}

// Carries reports whether the source's signature travels in the named header,
// which must then reach the destination even if it looks like a credential.
func (s *Signer) Carries(header string) bool {
	return s.source.scheme != nil && s.source.scheme.signature.has(header)
}

// NamesEvent reports whether the source reads an event's ID or type from the named header.
func (s *Signer) NamesEvent(header string) bool {
	reads := func(p place) bool { return strings.EqualFold(p.header, header) }
	return slices.ContainsFunc(s.source.eventID, reads) || slices.ContainsFunc(s.source.eventType, reads)
}

// Rewrites reports whether signing a transformed body writes the named header. The
// sender's own must be there for Sign to see, since a new signature follows its spelling.
func (s *Signer) Rewrites(header string) bool {
	if s.own == nil || !s.signsAsProvider() || s.source.scheme.readBody != nil {
		return false
	}
	format := s.source.scheme
	return format.signature.has(header) || format.timestamp.has(header) || format.id.has(header) ||
		slices.ContainsFunc(format.mirrors, func(m mirror) bool { return strings.EqualFold(m.header, header) })
}
