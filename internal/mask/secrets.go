package mask

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"holdfast/internal/config"
	"holdfast/internal/webhook"
)

// shortest is the length below which a text turns up by chance, so that masking it would spell it out.
const shortest = 6

// Secrets masks known texts wherever they stand, such as in a response that echoes its request.
type Secrets struct {
	known []string // as configured, however short; for Echoes
	texts index
	own   index // of one request; see With

	// The rest is from the paths of configured URLs. A sender's request may well have the same
	// path or words as a destination's URL, so they are masked only in what a delivery left behind.
	paths     []string
	withPaths index // texts and paths together
	segments  index // and plain values of headers and parameters
	words     index // segments that could as well be part of a sentence
}

// Of returns the secrets of a configuration.
func Of(c *config.Config) *Secrets {
	s := &Secrets{}
	s.add(c.Admin.Token)
	for _, source := range c.Sources {
		s.add(source.Secrets...)
		if pull := source.Pull; pull != nil {
			s.add(append(pull.Secrets(), pull.Token)...)
			s.addEndpoint(pull.URL)
		}
	}
	for _, d := range c.Destinations {
		s.addDestination(d)
	}
	return s.sorted()
}

func (s *Secrets) addDestination(d *config.Destination) {
	s.add(d.Secret)
	s.add(d.Settings.Secrets()...)
	s.addEndpoint(d.URL)
	for _, h := range d.Headers {
		// Whatever its name, a configured header may be a credential.
		if !h.Is("Content-Type") && !h.Is("Accept") && !h.Is("User-Agent") && !h.Is("Host") &&
			!s.addIfPlain(h.Name, h.Value) {
			s.addHeader(h.Value)
			// A server names one cookie, or one parameter of Authorization, without the rest.
			for _, match := range namedValue.FindAllStringSubmatch(h.Value, -1) {
				s.known = append(s.known, match[1])
			}
		}
	}
}

var namedValue = regexp.MustCompile(`\w="?([^\s;,"=]{6,})`)

// With is for the views of a request's deliveries. It also masks the paths that
// they went to, and the request's credentials, which they may have passed on.
func (s *Secrets) With(r *webhook.Request) *Secrets {
	own := &Secrets{}
	for _, h := range r.Headers {
		if Credential(h.Name) {
			own.addHeader(h.Value)
		}
	}
	own.addQuery(r.Query, func(name, _ string) bool { return credentialParameter(name) })
	return &Secrets{texts: s.withPaths, own: own.texts.sorted(), segments: s.segments, words: s.words}
}

func (s *Secrets) sorted() *Secrets {
	texts := slices.Clone(s.texts)
	s.add(s.paths...)
	s.texts, s.withPaths, s.segments, s.words = texts.sorted(), s.texts.sorted(), s.segments.sorted(), s.words.sorted()
	return s
}

// add takes each secret as it is, and as a URL, a page or JSON would quote it.
func (s *Secrets) add(secrets ...string) {
	for _, secret := range secrets {
		if secret != "" {
			s.known = append(s.known, secret)
		}
		if len(secret) >= shortest {
			quoted, _ := json.Marshal(secret) // a string always encodes
			inJSON := string(quoted[1 : len(quoted)-1])
			s.texts = append(s.texts, secret, url.QueryEscape(secret), html.EscapeString(secret), inJSON,
				strings.ReplaceAll(inJSON, "/", `\/`),
				base64.StdEncoding.EncodeToString([]byte(secret)))
		}
	}
}

// plainValue matches up to three words and short numbers, such as production, eu-west-1 or 2024-06-20.
var plainValue = regexp.MustCompile(`^` + plainPart + `([ ./_-]` + plainPart + `){0,2}$`)

const plainPart = `([A-Za-z][a-z]{0,12}|[A-Z]{2,13}|v?\d{1,4})`

// addIfPlain takes a configured value that neither its name nor its form marks as a credential. Rules and
// events use such words too, so it is masked only where the destination quotes it.
func (s *Secrets) addIfPlain(name, value string) bool {
	const longest = 20
	plain := len(value) <= longest && plainValue.MatchString(value) && !credentialParameter(name) &&
		!Credential(value)
	if plain && len(value) >= shortest {
		s.segments = append(s.segments, value)
	}
	return plain
}

func (s *Secrets) addHeader(value string) {
	scheme, credential, _ := strings.Cut(value, " ")
	s.add(value, credential)
	if pair, err := base64.StdEncoding.DecodeString(credential); err == nil && strings.EqualFold(scheme, "Basic") {
		user, password, _ := strings.Cut(string(pair), ":")
		s.add(string(pair), cmp.Or(password, user))
	}
}

func (s *Secrets) addQuery(query string, secret func(name, value string) bool) {
	for pair := range strings.SplitSeq(query, "&") {
		name, value, named := strings.Cut(pair, "=")
		if !named {
			value = name
		}
		if secret(name, value) {
			plain, _ := url.QueryUnescape(value)
			s.add(value, plain)
		}
	}
}

func (s *Secrets) addEndpoint(e config.Endpoint) {
	if e.URL == nil {
		return
	}
	s.addQuery(e.URL.RawQuery, func(name, value string) bool { return !s.addIfPlain(name, value) })
	if !strings.Contains(e.Display, e.URL.EscapedPath()) {
		s.addPath(e.URL)
	}
}

func (s *Secrets) addPath(u *url.URL) {
	opaque := false
	// Telegram's segment is "bot", an ID, a colon and the secret.
	for segment := range strings.FieldsFuncSeq(u.Path, func(r rune) bool { return r == '/' || r == ':' }) {
		switch {
		case config.IsPublicSegment(segment):
		case isWord(segment):
			if len(segment) >= shortest {
				s.words = append(s.words, segment)
			}
		default:
			if opaque = true; len(segment) >= shortest {
				s.segments, s.known = append(s.segments, segment), append(s.known, segment)
			}
		}
	}
	if opaque {
		s.paths = append(s.paths, u.EscapedPath(), u.Path)
	}
}

func isWord(text string) bool {
	const longest = 13 // "subscriptions"
	return len(text) <= longest && !strings.ContainsFunc(text, func(r rune) bool { return r < 'a' || r > 'z' })
}

// Text returns text with every secret masked.
func (s *Secrets) Text(text string) string {
	return replace(text, append(s.texts.in(text), s.own...))
}

// replace masks the longest secrets first, so that none is left in part because a shorter one lies within it.
func replace(text string, secrets []string) string {
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, Masked)
	}
	return text
}

// Excerpt is Text for the start of a destination's answer, which may quote part of its URL, and end within a secret.
func (s *Secrets) Excerpt(text string) string {
	text = s.Text(text)
	text = replace(text, s.segments.in(text))
	for _, word := range s.words.in(text) {
		text = strings.ReplaceAll(text, "/"+word, "/"+Masked)
		text = strings.ReplaceAll(text, `"`+word+`"`, `"`+Masked+`"`)
	}
	for i := 0; i+shortest <= len(text); i++ {
		if end := text[i:]; s.texts.anyStartsWith(end) || s.own.anyStartsWith(end) || s.segments.anyStartsWith(end) {
			return text[:i] + Masked
		}
	}
	return text
}
