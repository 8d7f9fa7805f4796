package config

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/url"
	"slices"
	"strings"
)

// Scheme says how to read the URLs that start with Name, and the keys that go with them.
type Scheme struct {
	Name  string
	Port  string // the default
	TLS   TLSUse
	Proxy bool // whether the key proxy applies
	// PublicPath says that the path may be shown, as a topic may. Otherwise it may be a secret.
	PublicPath bool
	// Check, if set, says what is wrong with a URL's path or query, and repeats nothing of either.
	Check func(Endpoint) error
}

// TLSUse is whether a scheme's connections use TLS.
type TLSUse int

// The uses.
const (
	TLSNever TLSUse = iota // the same name with an s does
	TLSAlways
	TLSByKey // the key tls decides
)

// Server is how to reach a destination, or the upstream of a pull source.
type Server struct {
	URL         Endpoint
	DefaultPort string
	// ClientTLS holds the CA and client certificate. With TLSByKey it is non-nil
	// exactly when TLS is wanted; otherwise nil uses the system's roots.
	ClientTLS *tls.Config
	Proxy     *url.URL
}

// HostPort returns the address to connect to.
func (s Server) HostPort() string {
	return net.JoinHostPort(s.URL.URL.Hostname(), cmp.Or(s.URL.URL.Port(), s.DefaultPort))
}

// Secrets returns the logins in the server's URL and its proxy's.
func (s Server) Secrets() (secrets []string) {
	for _, u := range []*url.URL{s.URL.URL, s.Proxy} {
		if u == nil || u.User == nil {
			continue
		}
		password, _ := u.User.Password()
		// Without a password, the user is a token. The pair is what Basic authentication sends.
		secrets = append(secrets, cmp.Or(password, u.User.Username()), u.User.Username()+":"+password)
	}
	return secrets
}

// schemes returns those of every kind.
func (l *loader) schemes() (all []Scheme) {
	for _, kind := range l.kinds {
		all = append(all, kind.Schemes...)
	}
	return all
}

func names(schemes []Scheme) (names []string) {
	for _, s := range schemes {
		names = append(names, s.Name)
	}
	return names
}

// schemesThat lists the schemes that pass a test, as in "nats:// and kafka://".
func (l *loader) schemesThat(test func(Scheme) bool) string {
	passing := slices.DeleteFunc(l.schemes(), func(s Scheme) bool { return !test(s) })
	return strings.Join(names(passing), ":// and ") + "://"
}

// server returns the zero Server after a problem with the URL.
func (l *loader) server(f *serverSchema, schemes []Scheme) Server {
	u, indirect := l.secretURL(f.URL, names(schemes)...)
	if u == nil {
		return Server{}
	}
	scheme := schemes[slices.Index(names(schemes), u.Scheme)]
	s := Server{URL: Endpoint{u, display(u, scheme, indirect)}, DefaultPort: scheme.Port}
	if scheme.Check != nil {
		if err := scheme.Check(s.URL); err != nil {
			l.fail(f.URL.place, "%v", err)
		}
	}
	s.ClientTLS = l.clientTLS(f, scheme)
	if f.Proxy.present && scheme.Proxy {
		s.Proxy, _ = l.secretURL(f.Proxy, "http", "https", "socks5", "socks5h")
	} else if f.Proxy.present {
		l.fail(f.Proxy.place, "is only for %s URLs", l.schemesThat(func(s Scheme) bool { return s.Proxy }))
	}
	return s
}

func (l *loader) clientTLS(f *serverSchema, scheme Scheme) *tls.Config {
	files := []place{f.CAFile.place, f.CertFile.place, f.KeyFile.place}
	if scheme.TLS == TLSNever {
		l.forbid("has no effect, since "+scheme.Name+":// does not use TLS; change the URL to "+scheme.Name+"s://",
			files...)
	}
	if f.TLS.present && scheme.TLS != TLSByKey {
		l.fail(f.TLS.place, "is only for %s; elsewhere the URL's scheme decides",
			l.schemesThat(func(s Scheme) bool { return s.TLS == TLSByKey }))
	} else if f.TLS.present && !f.TLS.value {
		l.forbid("has no effect with tls = false", files...)
	}
	if !f.TLS.value && !f.CAFile.present && !f.CertFile.present && !f.KeyFile.present {
		return nil
	}
	client := &tls.Config{}
	if f.CAFile.present {
		client.RootCAs = l.authorities(f.CAFile)
	}
	if certificate := l.certificate(f.CertFile, f.KeyFile, true); certificate != nil {
		client.Certificates = []tls.Certificate{*certificate}
	}
	return client
}
