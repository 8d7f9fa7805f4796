package config

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"holdfast/internal/provider"
)

const (
	defaultMaxBody      = 32 << 20
	largestMaxBody      = 256 << 20
	defaultDedupeWindow = 7 * day

	// Each pulled request names the public URL it arrived under, so a node
	// that only pulls needs none of its own.
	upstreamURL = "https://upstream.invalid"
)

// TestKey is what marks a test event that is signed with the source's nth secret.
// A source without secrets uses the admin token.
func (s *Source) TestKey(n int, adminToken func() string) string {
	if n < 0 || n >= len(s.Secrets) {
		return adminToken()
	}
	return s.Secrets[n]
}

func alertSource() *Source {
	return &Source{
		Name: AlertSource, Provider: "none", Verifier: provider.Trusted(),
		MaxBody: defaultMaxBody, DedupeWindow: defaultDedupeWindow,
	}
}

func (l *loader) source(name string, f *sourceSchema) *Source {
	s := &Source{
		Name:         name,
		Provider:     l.providerName(f.Provider),
		MaxBody:      l.bodyLimit(f.MaxBody, defaultMaxBody),
		DedupeWindow: f.DedupeWindow.Or(defaultDedupeWindow),
		ExpectEvery:  f.ExpectEvery.value,
	}
	if !f.Provider.present {
		l.fail(f.Provider.place,
			`is required: name who sends the requests, such as "github" or "stripe", or "none" to accept unsigned ones`)
	}
	for _, written := range f.Secret.value {
		s.Secrets = append(s.Secrets, l.secret(f.Secret.place, written))
	}
	if f.Pull.present {
		l.forbid("has no effect on a pull source, which takes no requests itself", f.Path.place, f.AllowFrom.place,
			f.Response.place)
		s.Pull = &Pull{}
		if l.serving {
			s.Pull = l.pull(name, &f.Pull)
		}
	} else {
		s.Path = l.sourcePath(name, f.Path)
		if s.AllowFrom = l.networks(f.AllowFrom); f.AllowFrom.present && len(s.AllowFrom) == 0 {
			l.fail(f.AllowFrom.place, "is empty, which could mean everyone or nobody; leave it out to allow everyone")
		}
		s.Response = l.response(&f.Response)
	}
	s.Verifier = l.verifier(s, f)
	l.checkName(f.place, name)
	return s
}

// signsAs names the provider for senders that use another's format.
var signsAs = map[string]string{
	"svix": "standard-webhooks", "openai": "standard-webhooks", "clerk": "standard-webhooks",
	"resend":  "standard-webhooks",
	"forgejo": "gitea", "facebook": "meta", "instagram": "meta", "whatsapp": "meta",
}

func (l *loader) providerName(s Setting[string]) string {
	if name := signsAs[strings.ToLower(strings.TrimSpace(s.value))]; name != "" {
		l.fail(s.place, "%q signs as %q; write that", s.value, name)
	}
	return l.oneOf(s, "", provider.Names()...)
}

func (l *loader) bodyLimit(s Setting[size], fallback size) int64 {
	if s.value > largestMaxBody {
		l.fail(s.place, "must be at most 256MiB, since a body is held in memory whole")
	}
	return int64(positive(l, s, fallback))
}

// verifier returns nil after a problem.
func (l *loader) verifier(s *Source, f *sourceSchema) *provider.Verifier {
	options := provider.Options{
		Provider:        s.Provider,
		Secrets:         s.Secrets,
		DedupeWindow:    s.DedupeWindow,
		DedupeIgnore:    f.DedupeIgnore.value,
		VerifyToken:     l.optionalSecret(f.VerifyToken),
		PublicURL:       l.config.PublicURL,
		EventID:         f.EventID.value,
		EventType:       f.EventType.value,
		Header:          f.Header.value,
		Query:           f.Query.value,
		Algorithm:       f.Algorithm.value,
		Encoding:        f.Encoding.value,
		Prefix:          f.Prefix.value,
		Template:        f.Template.value,
		TimestampHeader: f.TimestampHeader.value,
	}
	if f.Tolerance.present {
		options.Tolerance = &f.Tolerance.value
	}
	if s.Pull != nil {
		options.PublicURL = cmp.Or(options.PublicURL, upstreamURL)
	}
	verifier, err := provider.New(options)
	if wrong, ok := errors.AsType[*provider.OptionError](err); ok {
		at := l.keyOf(f.place, "sources", s.Name, wrong.Key)
		if wrong.Key == "public_url" {
			at = place{key: wrong.Key, line: f.Provider.line}
		}
		l.fail(at, "%s", wrong.Message)
	} else if err != nil {
		l.fail(f.place, "%v", err)
	}
	return verifier
}

// keyOf locates a key that another package blames, in the table [kind.name].
func (l *loader) keyOf(table place, kind, name, key string) place {
	at := table.child(key)
	if written := l.lines.child(kind).child(name).child(key); written != nil {
		at.line = written.line
	}
	return at
}

// sourcePath never repeats a path in a message: an unguessable one may be the source's only guard.
func (l *loader) sourcePath(name string, s Setting[string]) string {
	written := strings.TrimSpace(s.Or("/in/" + name))
	bare := cmp.Or(strings.TrimSuffix(written, "/"), "/")
	if s.present {
		switch under := bare + "/"; {
		case !strings.HasPrefix(written, "/"):
			l.fail(s.place, `must start with /, as in "/hooks/github"`)
		case !madeOf(written, alphanumeric+"/-._~:@+=,") || path.Clean(written) != bare || written == "//":
			l.fail(s.place,
				"may hold only letters, digits and / - . _ ~ : @ + = , with no query, no // and no dots as a segment")
		case bare == "/healthz" || strings.HasPrefix(under, "/pull/") || strings.HasPrefix(under, "/.well-known/"):
			l.fail(s.place, "Holdfast itself answers at /healthz, /pull/ and /.well-known/; choose another path")
		}
	}
	if owner, taken := l.pathOwners[bare]; taken {
		l.fail(s.place, "source %q has the same path", owner)
	}
	l.pathOwners[bare] = name
	return written
}

func (l *loader) response(f *responseSchema) *provider.Answer {
	if !f.present {
		return nil
	}
	answer := &provider.Answer{
		Status:      f.Status.Or(200),
		ContentType: l.headerValue(f.ContentType.place, f.ContentType.value),
		Body:        []byte(f.Body.value),
	}
	if answer.Status/100 != 2 {
		l.fail(f.Status.place, "must be from 200 to 299, or the provider would take a stored request for a failure")
	}
	if len(answer.Body) > 0 {
		answer.ContentType = cmp.Or(answer.ContentType, "text/plain; charset=utf-8")
		if answer.Status == 204 || answer.Status == 205 {
			l.fail(f.Body.place, "an answer with status %d cannot have a body", answer.Status)
		}
	}
	return answer
}

func (l *loader) pull(source string, f *pullSchema) *Pull {
	if !f.URL.present {
		l.fail(f.URL.place, `is required, as in "https://edge.example.com/pull/home"`)
	}
	// An upstream is reached as a destination with the same URL would be.
	var schemes []Scheme
	for _, name := range []string{"https", "http", "nats"} {
		schemes = append(schemes, slices.DeleteFunc(l.schemes(), func(s Scheme) bool { return s.Name != name })...)
	}
	pull := &Pull{Server: l.server(&f.serverSchema, schemes)}
	if pull.URL.URL == nil {
		return pull
	}
	switch scheme := pull.URL.URL.Scheme; scheme {
	case "https", "http":
		l.forbid("is only for a nats:// URL", f.Consumer.place)
		if !f.Token.present {
			l.fail(f.Token.place, "is required: it is the token of the upstream's pull destination")
		}
		pull.Token = l.token(f.Token)
		staysHere := isLoopback(pull.URL.URL.Hostname()) && (pull.Proxy == nil || isLoopback(pull.Proxy.Hostname()))
		if scheme == "http" && !staysHere && !f.AllowHTTP.value {
			l.fail(f.URL.place, "http:// would carry the token and every event unencrypted; "+
				"use https://, or set allow_http = true on a network you trust")
		}
	case "nats":
		l.forbid("is only for http:// and https:// URLs; NATS credentials go in the URL", f.Token.place,
			f.AllowHTTP.place)
		pull.Consumer = f.Consumer.Or("holdfast-" + source)
		if f.Consumer.present {
			l.checkName(f.Consumer.place, pull.Consumer)
		}
	}
	return pull
}
