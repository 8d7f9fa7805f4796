package mask

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strings"

	"holdfast/internal/config"
	"holdfast/internal/webhook"
)

// shortest is the length below which a text turns up by chance, so that masking it would spell it out.
const shortest = 6

// Secrets masks known texts wherever they stand, such as in a response that echoes its request.
type Secrets struct {
	texts []string // longest first
}

// Of returns the secrets of a configuration.
func Of(c *config.Config) *Secrets {
	s := &Secrets{}
	s.add(c.Admin.Token)
	for _, source := range c.Sources {
		s.add(source.Secrets...)
		if pull := source.Pull; pull != nil {
			s.add(pull.Token)
			s.addEndpoint(pull.URL)
			s.addUser(pull.Proxy)
		}
	}
	for _, d := range c.Destinations {
		s.addDestination(d)
	}
	return s.sorted()
}

// OfDestination returns the secrets that a destination is told, or nil if there are none.
func OfDestination(d *config.Destination) *Secrets {
	s := &Secrets{}
	if s.addDestination(d); len(s.texts) == 0 {
		return nil
	}
	return s.sorted()
}

func (s *Secrets) addDestination(d *config.Destination) {
	s.add(d.Secret, d.Token)
	s.addEndpoint(d.URL)
	s.addUser(d.Proxy)
	for _, h := range d.Headers {
		// Whatever its name, a configured header may be a credential.
		if !h.Is("Content-Type") && !h.Is("Accept") && !h.Is("User-Agent") && !h.Is("Host") {
			s.addHeader(h.Value)
		}
	}
}

// With also masks the credentials of a request, which a delivery may have passed on.
func (s *Secrets) With(r *webhook.Request) *Secrets {
	more := &Secrets{slices.Clone(s.texts)}
	for _, h := range r.Headers {
		if Credential(h.Name) {
			more.addHeader(h.Value)
		}
	}
	more.addQuery(r.Query, credentialParameter)
	return more.sorted()
}

func (s *Secrets) sorted() *Secrets {
	slices.SortFunc(s.texts, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	s.texts = slices.Compact(s.texts)
	return s
}

// add takes each secret as it is, and as a URL, a page or JSON would quote it.
func (s *Secrets) add(secrets ...string) {
	for _, secret := range secrets {
		if len(secret) >= shortest {
			quoted, _ := json.Marshal(secret) // a string always encodes
			inJSON := string(quoted[1 : len(quoted)-1])
			s.texts = append(s.texts, secret, url.QueryEscape(secret), html.EscapeString(secret), inJSON, strings.ReplaceAll(inJSON, "/", `\/`),
				base64.StdEncoding.EncodeToString([]byte(secret)))
		}
	}
}

func (s *Secrets) addHeader(value string) {
	_, afterScheme, _ := strings.Cut(value, " ")
	s.add(value, afterScheme)
}

func (s *Secrets) addQuery(query string, secret func(name string) bool) {
	for pair := range strings.SplitSeq(query, "&") {
		name, value, named := strings.Cut(pair, "=")
		if !named {
			value = name
		}
		if secret(name) {
			plain, _ := url.QueryUnescape(value)
			s.add(value, plain)
		}
	}
}

func (s *Secrets) addUser(u *url.URL) {
	if u == nil || u.User == nil {
		return
	}
	password, has := u.User.Password()
	s.add(password, u.User.Username()+":"+password)
	if !has {
		s.add(u.User.Username()) // a token
	}
}

func (s *Secrets) addEndpoint(e config.Endpoint) {
	if e.URL == nil {
		return
	}
	s.addUser(e.URL)
	s.addQuery(e.URL.RawQuery, func(string) bool { return true })
	if path := e.URL.EscapedPath(); !strings.Contains(e.Display, path) {
		s.add(path, e.URL.Path, path[strings.LastIndex(path, "/")+1:])
	}
}

// Text returns text with every secret masked.
func (s *Secrets) Text(text string) string {
	for _, secret := range s.texts {
		text = strings.ReplaceAll(text, secret, Masked)
	}
	return text
}

// Excerpt is Text for the start of something longer, which may end within a secret.
func (s *Secrets) Excerpt(text string) string {
	text = s.Text(text)
	for _, secret := range s.texts {
		for n := min(len(secret)-1, len(text)); n >= shortest; n-- {
			if strings.HasSuffix(text, secret[:n]) {
				return text[:len(text)-n] + Masked
			}
		}
	}
	return text
}
