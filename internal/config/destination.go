package config

import (
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"holdfast/internal/webhook"
)

const (
	defaultTimeout     = 30 * time.Second
	defaultConcurrency = 16
	// Brokers and pull consumers take deliveries in batches on one connection,
	// and a narrow window would leave it idle between confirmations.
	pipelinedConcurrency = 256
	maxConcurrency       = 10_000
)

func (l *loader) destination(name string, f *destinationSchema) *Destination {
	// Another Holdfast verifies what it pulls as of its first arrival, so it needs the original signature.
	sign := SignProvider
	if f.Pull.value && !f.Secret.present {
		sign = SignNone
	}
	d := &Destination{
		Name:           name,
		Pull:           f.Pull.value,
		Timeout:        positive(&l.report, f.Timeout, defaultTimeout),
		Rate:           f.Rate.value,
		Breaker:        f.Breaker.or(true),
		Sign:           Sign(l.oneOf(f.Sign, string(sign), string(SignProvider), string(SignStandardWebhooks), string(SignNone))),
		Secret:         l.optionalSecret(f.Secret),
		Headers:        l.headers(f.Headers),
		ForwardHeaders: l.forwardHeaders(f.ForwardHeaders),
		Retry:          l.retry(&f.Retry),
	}
	concurrency := pipelinedConcurrency
	if d.Pull {
		d.Traits = Traits{OnDemand: true, Relays: true}
		l.pullDestination(d, f)
	} else if dial := l.pushDestination(d, f); isHTTP(dial.scheme) {
		concurrency, d.HTTP = defaultConcurrency, true
	} else {
		d.Relays = dial.scheme == "nats"
	}
	if d.Concurrency = positive(&l.report, f.Concurrency, concurrency); d.Concurrency > maxConcurrency {
		l.fail(f.Concurrency.place, "must be at most %d", maxConcurrency)
	}
	switch {
	case d.Sign == SignNone:
		l.forbid(`has no effect with sign = "none"`, f.Secret.place)
	case d.Sign == SignStandardWebhooks && !f.Secret.present:
		l.fail(f.Secret.place, `is required with sign = "standard-webhooks"`)
	}
	d.SignURL = l.signURL(d, f.SignURL)
	l.checkName(f.place, name)
	return d
}

// signURL keeps the URL as written, since an application checks a signature against its own spelling.
func (l *loader) signURL(d *Destination, s setting[string]) string {
	switch {
	case !s.present:
		return ""
	case d.Pull || d.URL.URL != nil && !isHTTP(d.URL.URL.Scheme):
		l.fail(s.place, "is only for an http:// or https:// destination; others get the signature for the source's public URL")
	case d.Sign != SignProvider:
		l.fail(s.place, `has no effect unless sign = "provider"`)
	}
	text, _ := l.dereference(s.place, s.value)
	text = strings.TrimSpace(text)
	if u := l.parseURL(s.place, text, "https", "http"); u != nil && u.User != nil {
		l.fail(s.place, "cannot hold a user or password, which providers leave out of what they sign")
	}
	return strings.TrimSuffix(text, "?")
}

func (l *loader) pushDestination(d *Destination, f *destinationSchema) dialing {
	if !f.URL.present {
		l.fail(f.URL.place, "is required, unless pull = true")
	}
	l.forbid(`is only for pull = true; to send a token, write headers = { Authorization = "Bearer …" }`, f.Token.place)
	dial := l.dialing(&f.dialSchema, "http", "https", "nats", "kafka", "amqp", "amqps")
	d.URL, d.ClientTLS, d.Proxy = dial.endpoint, dial.clientTLS, dial.proxy
	if dial.scheme == "nats" && strings.ContainsAny(d.URL.URL.Path, "*>") {
		l.fail(f.URL.place, "cannot publish to a subject with a wildcard")
	}
	if dial.scheme == "amqp" || dial.scheme == "amqps" {
		if _, err := d.URL.AMQPRoute(); err != nil {
			l.fail(f.URL.place, "%v", err)
		}
	}
	if dial.scheme == "kafka" && d.URL.URL.User != nil {
		d.SASL = l.oneOf(f.SASL, "plain", "plain", "scram-sha-256", "scram-sha-512")
	} else if dial.scheme != "" {
		l.forbid("is only for a kafka:// URL with a user and password", f.SASL.place)
	}
	return dial
}

func (l *loader) pullDestination(d *Destination, f *destinationSchema) {
	l.forbid("has no effect with pull = true, since consumers come to Holdfast",
		f.URL.place, f.TLS.place, f.CAFile.place, f.CertFile.place, f.KeyFile.place, f.Proxy.place, f.SASL.place)
	if !f.Token.present {
		l.fail(f.Token.place, "is required with pull = true")
	}
	if d.Token = l.token(f.Token); d.Token == "" {
		return
	}
	if owner, taken := l.tokenOwners[d.Token]; taken {
		l.fail(f.Token.place, "is the same as %s; each token must open only one thing", owner)
	}
	l.tokenOwners[d.Token] = f.Token.key
}

func (l *loader) headers(written map[string]*setting[string]) webhook.Headers {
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
		if strings.Contains(s.value, " env:") || strings.Contains(s.value, " file:") || strings.Contains(s.value, "${") {
			l.fail(s.place, `env: and file: stand for a whole value, so put all of it, "Bearer " included, in the variable or file`)
		}
		headers = append(headers, webhook.Header{Name: name, Value: l.headerValue(s.place, value)})
	}
	return headers
}

func (l *loader) forwardHeaders(s setting[[]string]) []string {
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
