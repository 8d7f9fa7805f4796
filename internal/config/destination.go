package config

import (
	"cmp"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"holdfast/internal/webhook"
)

const (
	defaultTimeout = 30 * time.Second
	// Brokers and pull consumers take deliveries in batches on one connection,
	// and a narrow window would leave it idle between confirmations.
	batchedConcurrency = 256
	maxConcurrency     = 10_000
)

func (l *loader) destination(name string, f *destinationSchema) *Destination {
	d := &Destination{
		Name:           name,
		ChosenBy:       "url",
		Rate:           f.Rate.value,
		Breaker:        f.Breaker.Or(true),
		Secret:         l.optionalSecret(f.Secret),
		Headers:        l.headers(f.Headers),
		ForwardHeaders: l.forwardHeaders(f.ForwardHeaders),
		Retry:          l.retry(&f.Retry),
	}
	kind, server := l.chooseKind(f)
	if kind.chosen() {
		d.ChosenBy = kind.ChosenBy
	}
	d.Traits, d.URL, d.Sign = kind.Traits, server.URL, l.sign(f, kind.Kind)
	d.Timeout = positive(l, f.Timeout, defaultTimeout)
	d.Concurrency = positive(l, f.Concurrency, cmp.Or(kind.Concurrency, batchedConcurrency))
	if d.Concurrency > maxConcurrency {
		l.fail(f.Concurrency.place, "must be at most %d", maxConcurrency)
	}
	l.forbidOtherKinds(f, kind, d.lacksURL())
	d.Settings = kind.keys.Interface().(Keys).Read(&Table{d, server, l, f.URL.place})
	l.checkName(f.place, name)
	return d
}

// lacksURL reports whether d's url could not be loaded.
func (d *Destination) lacksURL() bool { return d.ChosenBy == "url" && d.URL.URL == nil }

func (l *loader) sign(f *destinationSchema, kind *Kind) Sign {
	usual := SignProvider
	if kind.Unsigned && !f.Secret.present {
		usual = SignNone
	}
	sign := Sign(l.oneOf(f.Sign, string(usual), string(SignProvider), string(SignStandardWebhooks), string(SignNone)))
	switch {
	case sign == SignNone:
		l.forbid(`has no effect with sign = "none"`, f.Secret.place)
	case sign == SignStandardWebhooks && !f.Secret.present:
		l.fail(f.Secret.place, `is required with sign = "standard-webhooks"`)
	}
	return sign
}

func (l *loader) headers(written map[string]*Setting[string]) webhook.Headers {
	var headers webhook.Headers
	for _, name := range sortedKeys(written) {
		s := written[name]
		l.checkHeaderName(s.place, name)
		if _, repeated := headers.Lookup(name); repeated {
			l.fail(s.place, "is set twice: header names ignore case")
		}
		value, indirect := l.dereference(s.place, s.value)
		if !indirect && strings.EqualFold(name, "Authorization") {
			l.noteSecretFile(l.config.File)
		}
		if strings.Contains(s.value, " env:") || strings.Contains(s.value, " file:") ||
			strings.Contains(s.value, "${") {
			l.fail(s.place,
				`env: and file: stand for a whole value, so put all of it, "Bearer " included, in the variable or file`)
		}
		headers = append(headers, webhook.Header{Name: name, Value: l.headerValue(s.place, value)})
	}
	return headers
}

func (l *loader) forwardHeaders(s Setting[[]string]) []string {
	var names []string
	for _, name := range s.value {
		name = strings.TrimSpace(name)
		l.checkHeaderName(s.place, name)
		if strings.EqualFold(name, "Host") {
			l.fail(s.place, "Host is never forwarded; set it in headers")
		} else if strings.Contains(name, "*") {
			l.fail(s.place, "takes whole names, not patterns")
		}
		names = append(names, name)
	}
	return names
}

func (l *loader) checkHeaderName(at place, name string) {
	if !httpguts.ValidHeaderFieldName(name) {
		l.fail(at, "a header name is letters, digits and hyphens, with no spaces or colon")
	}
	switch strings.ToLower(name) {
	case "content-length", "connection", "keep-alive", "proxy-authenticate", "proxy-authorization",
		"proxy-connection", "te", "trailer", "transfer-encoding", "upgrade", "expect":
		l.fail(at, "%s belongs to the HTTP connection, which Holdfast manages itself", name)
	}
}

func (l *loader) headerValue(at place, value string) string {
	value = strings.TrimSpace(value)
	if strings.ContainsFunc(value, func(c rune) bool { return (c < ' ' && c != '\t') || c == 0x7f }) {
		l.fail(at, "a header value cannot hold a line break or a control character")
	}
	return value
}
