package provider

import (
	"cmp"
	"crypto"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Options configures one source.
type Options struct {
	Provider     string
	Secrets      []string       // for basic, "user:password"
	Tolerance    *time.Duration // nil takes the provider's default; 0 turns the check off
	DedupeWindow time.Duration
	DedupeIgnore []string // paths in the body that change between retries
	VerifyToken  string
	PublicURL    string // the request's path and query are appended

	// EventID and EventType replace the provider's own: "header:X-Name" or "body:a.b.c".
	EventID, EventType string

	// Header and Query say where a token is, and Header also where an hmac signature is.
	Header, Query string

	// These describe an hmac signature. Template reads like "{timestamp}.{body}".
	Algorithm, Encoding, Prefix, Template, TimestampHeader string
}

// OptionError is a mistake in the configuration. It never shows a secret.
type OptionError struct {
	Key     string // the TOML key at fault
	Message string
}

func (e *OptionError) Error() string { return e.Key + ": " + e.Message }

func optionErrorf(key, format string, args ...any) error {
	return &OptionError{Key: key, Message: fmt.Sprintf(format, args...)}
}

// New returns the verifier that o describes, or an *OptionError.
func New(o Options) (*Verifier, error) {
	found := slices.IndexFunc(catalog(), func(p profile) bool { return p.name == o.Provider })
	if found < 0 {
		return nil, optionErrorf("provider", "unknown provider %q; choose one of %s",
			o.Provider, strings.Join(Names(), ", "))
	}
	v := &Verifier{profile: catalog()[found], publicURL: baseURL(o.PublicURL)}
	for _, step := range []func(Options) error{
		checkApplicable, v.setFields, v.setRepeats, v.setGeneric, v.setSecrets, v.setTolerance, v.checkPublicURL,
	} {
		if err := step(o); err != nil {
			return nil, err
		}
	}
	return v, nil
}

func checkApplicable(o Options) error {
	for _, option := range []struct {
		key, value string
		providers  []string
	}{
		{"verify_token", o.VerifyToken, []string{providerMeta}},
		{"header", o.Header, []string{providerHMAC, providerToken}},
		{"query", o.Query, []string{providerToken}},
		{"algorithm", o.Algorithm, []string{providerHMAC}},
		{"encoding", o.Encoding, []string{providerHMAC}},
		{"prefix", o.Prefix, []string{providerHMAC}},
		{"template", o.Template, []string{providerHMAC}},
		{"timestamp_header", o.TimestampHeader, []string{providerHMAC}},
	} {
		if option.value != "" && !slices.Contains(option.providers, o.Provider) {
			return optionErrorf(option.key, "applies only to provider %s, not to %s",
				strings.Join(option.providers, " or "), o.Provider)
		}
	}
	return nil
}

func (v *Verifier) setFields(o Options) (err error) {
	if o.EventID != "" {
		if v.eventID, err = parseField("event_id", o.EventID); err != nil {
			return err
		}
	}
	if o.EventType != "" {
		v.customType = true
		v.eventType, err = parseField("event_type", o.EventType)
	}
	return err
}

func (v *Verifier) setGeneric(o Options) (err error) {
	if o.Header != "" && !httpguts.ValidHeaderFieldName(o.Header) {
		return optionErrorf("header", "must be a header's name alone, such as X-Signature")
	}
	switch {
	case o.Provider == providerHMAC:
		v.scheme, err = genericScheme(o, v.eventID)
	case o.Provider == providerToken && (o.Header != "" || o.Query != ""):
		if url.QueryEscape(o.Query) != o.Query {
			return optionErrorf("query", "must be a parameter's name alone, such as token")
		}
		v.credential = &credential{header: o.Header, query: o.Query}
		if strings.EqualFold(o.Header, authorization) {
			v.credential.kind = bearerOrPlain
		}
	}
	if v.credential != nil {
		for key, place := range map[string]field{"event_id": v.eventID, "event_type": v.eventType} {
			if header := place.header(); header != "" && strings.EqualFold(header, v.credential.header) {
				return optionErrorf(key, "names the header that holds the secret, which is never stored")
			}
		}
	}
	return err
}

func genericScheme(o Options, eventID field) (*scheme, error) {
	if o.Header == "" {
		return nil, optionErrorf("header", "provider hmac needs the name of the header that holds the signature")
	}
	s := &scheme{signature: names{o.Header}, prefix: o.Prefix, timeFormat: anyTime}
	var known bool
	if s.algorithm, known = map[string]crypto.Hash{
		"": crypto.SHA256, "sha1": crypto.SHA1, "sha256": crypto.SHA256, "sha384": crypto.SHA384,
		"sha512": crypto.SHA512,
	}[strings.ReplaceAll(strings.ToLower(o.Algorithm), "-", "")]; !known {
		return nil, optionErrorf("algorithm", "must be sha1, sha256, sha384 or sha512, not %q", o.Algorithm)
	}
	if s.encoding, known = map[string]encoding{
		"": inHex, "hex": inHex, "base64": inBase64, "base64url": inBase64URL,
	}[strings.ToLower(o.Encoding)]; !known {
		return nil, optionErrorf("encoding", "must be hex, base64 or base64url, not %q", o.Encoding)
	}
	if strings.ContainsFunc(o.Prefix, isControl) || strings.HasPrefix(o.Prefix, " ") {
		return nil, optionErrorf("prefix", "cannot start with a space or hold a control character")
	}

	s.template = parseTemplate(cmp.Or(o.Template, "{body}"))
	switch unknown := s.template.unknownPlaceholder(); {
	case unknown != "":
		return nil, optionErrorf("template", "has the unknown placeholder %q; use {body}, {timestamp}, {id}, "+
			"{method} or {url}", unknown)
	case !s.template.has(partBody):
		return nil, optionErrorf("template", "must hold {body}, or the signature would not protect it")
	case s.template.has(partTimestamp) && o.TimestampHeader == "":
		return nil, optionErrorf("timestamp_header", "is needed, since the template holds {timestamp}")
	case !s.template.has(partTimestamp) && o.TimestampHeader != "":
		return nil, optionErrorf("template",
			`must hold {timestamp} when timestamp_header is set, as in "{timestamp}.{body}"`)
	case o.TimestampHeader != "" &&
		(!httpguts.ValidHeaderFieldName(o.TimestampHeader) || strings.EqualFold(o.TimestampHeader, o.Header)):
		return nil, optionErrorf("timestamp_header", "must be the name of a header of its own, such as X-Timestamp")
	case s.template.has(partID) && eventID.header() == "":
		return nil, optionErrorf("event_id", `must name a header, as in "header:X-Id", since the template holds {id}`)
	}
	if o.TimestampHeader != "" {
		s.timestamp = names{o.TimestampHeader}
	}
	if s.template.has(partID) {
		s.id = names{eventID.header()}
	}
	return s, nil
}

func (v *Verifier) setSecrets(o Options) error {
	if v.parseKey == nil {
		if len(o.Secrets) > 0 {
			return optionErrorf("secret", "provider none checks nothing and so takes no secret")
		}
		return nil
	}
	if len(o.Secrets) == 0 {
		return optionErrorf("secret", "provider %s needs a secret", v.name)
	}
	for i, secret := range o.Secrets {
		k, err := v.newKey(secret)
		if err != nil && len(o.Secrets) > 1 {
			return optionErrorf("secret", "number %d in the list %v", i+1, err)
		}
		if err != nil {
			return optionErrorf("secret", "%v", err)
		}
		v.keys = append(v.keys, k)
	}
	v.bare = !slices.ContainsFunc(v.keys, func(k *key) bool { return k.kind != bareToken })
	if o.VerifyToken != "" {
		v.verifyToken = newToken(o.VerifyToken)
	}
	return nil
}

func (v *Verifier) setTolerance(o Options) error {
	timed := !v.bare && v.scheme.isTimed()
	switch {
	case o.Tolerance == nil && timed:
		// A request may arrive ahead of its timestamp, and is remembered from its arrival.
		v.lateWindow = min(v.lateRetries, o.DedupeWindow-v.tolerance)
	case o.Tolerance == nil:
		v.tolerance = 0
	case !timed:
		return optionErrorf("tolerance", "does not apply: this %s source has no signed timestamp", v.name)
	case *o.Tolerance < 0:
		return optionErrorf("tolerance", "cannot be negative")
	default:
		v.tolerance = *o.Tolerance
	}
	// A one-time token is forgotten after the dedupe window, so its signature must expire by then.
	if v.oneTimeTokens && o.DedupeWindow > 0 && (v.tolerance == 0 || v.tolerance > o.DedupeWindow) {
		v.tolerance = o.DedupeWindow
	}
	return nil
}

func (v *Verifier) checkPublicURL(o Options) error {
	if !v.scheme.signsURL() {
		return nil
	}
	if o.PublicURL == "" {
		return optionErrorf("public_url",
			"is needed: provider %s signs the URL that it calls, such as https://hooks.example.com", v.name)
	}
	u, err := url.Parse(o.PublicURL)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") ||
		strings.ContainsAny(o.PublicURL, "?#") {
		return optionErrorf("public_url",
			"must be an http or https URL without a query, such as https://hooks.example.com")
	}
	return nil
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }
