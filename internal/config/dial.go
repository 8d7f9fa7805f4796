package config

import (
	"crypto/tls"
	"net/url"
)

// dialing is how to reach a destination, or the upstream of a pull source.
type dialing struct {
	endpoint  Endpoint
	scheme    string // "" after a problem with the URL
	clientTLS *tls.Config
	proxy     *url.URL
}

func isHTTP(scheme string) bool { return scheme == "http" || scheme == "https" }

func (l *loader) dialing(f *dialSchema, schemes ...string) dialing {
	d := dialing{endpoint: l.endpoint(f.URL, schemes...)}
	if d.endpoint.URL == nil {
		return d
	}
	d.scheme = d.endpoint.URL.Scheme

	tlsFiles := []place{f.CAFile.place, f.CertFile.place, f.KeyFile.place}
	switch d.scheme {
	case "nats", "kafka":
		l.checkSubjectOrTopic(f.URL.place, d.endpoint)
		if f.TLS.present && !f.TLS.value {
			l.forbid("has no effect with tls = false", tlsFiles...)
		}
	case "http", "amqp":
		l.forbid("has no effect, since "+d.scheme+":// does not use TLS; change the URL to "+d.scheme+"s://", tlsFiles...)
		fallthrough
	default:
		l.forbid("is only for nats:// and kafka://; elsewhere the URL's scheme decides", f.TLS.place)
	}
	if f.TLS.value || f.CAFile.present || f.CertFile.present || f.KeyFile.present {
		d.clientTLS = &tls.Config{}
		if f.CAFile.present {
			d.clientTLS.RootCAs = l.authorities(f.CAFile)
		}
		if certificate := l.certificate(f.CertFile, f.KeyFile, true); certificate != nil {
			d.clientTLS.Certificates = []tls.Certificate{*certificate}
		}
	}

	if !isHTTP(d.scheme) {
		l.forbid("is only for http:// and https:// URLs", f.Proxy.place)
	} else if f.Proxy.present {
		d.proxy = l.endpoint(f.Proxy, "http", "https", "socks5", "socks5h").URL
	}
	return d
}
