package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/mail"
	"net/url"
	"strings"
)

const letsEncrypt = "https://acme-v02.api.letsencrypt.org/directory"

// Enabled reports whether the listener speaks TLS.
func (t ListenerTLS) Enabled() bool { return t.Certificate != nil || t.ACME != nil }

// ClientTLS lets a command reach this listener at whatever address it is bound
// to. It is nil when the listener does not speak TLS.
func (t ListenerTLS) ClientTLS() *tls.Config {
	if t.ACME != nil {
		client := &tls.Config{ServerName: t.ACME.Domains[0]}
		if t.ACME.ClientTLS != nil {
			client.RootCAs = t.ACME.ClientTLS.RootCAs
		}
		return client
	}
	if t.Certificate == nil {
		return nil
	}
	return &tls.Config{
		InsecureSkipVerify: true, // VerifyConnection does the checking.
		VerifyConnection: func(state tls.ConnectionState) error {
			return verifyOwnCertificate(t.Certificate, state.PeerCertificates)
		},
	}
}

// verifyOwnCertificate accepts the configured certificate, or a valid one for
// the same name: between a renewal and the reload, the server has the older one.
func verifyOwnCertificate(own *tls.Certificate, served []*x509.Certificate) error {
	if served[0].Equal(own.Leaf) {
		return nil
	}
	mismatch := errors.New("the server's certificate is not the one that this configuration or data folder names; " +
		"if cert_file was replaced, send the server SIGHUP")
	if len(own.Leaf.DNSNames) == 0 {
		return mismatch
	}
	options := x509.VerifyOptions{DNSName: own.Leaf.DNSNames[0], Intermediates: x509.NewCertPool()}
	for _, issuer := range served[1:] {
		options.Intermediates.AddCert(issuer)
	}
	if _, err := served[0].Verify(options); err != nil {
		return mismatch
	}
	return nil
}

func (l *loader) listenerTLS(f *tlsSchema) ListenerTLS {
	if f.ACME.value {
		l.forbid("choose either acme = true or certificate files", f.CertFile.place, f.KeyFile.place)
		return ListenerTLS{ACME: l.acme(f)}
	}
	if !f.ACME.present {
		l.forbid("has no effect without acme = true", f.ACMEEmail.place, f.ACMEDirectory.place, f.ACMECAFile.place,
			f.ACMEDomains.place)
	}
	return ListenerTLS{Certificate: l.certificate(f.CertFile, f.KeyFile, l.serving)}
}

func (l *loader) acme(f *tlsSchema) *ACME {
	acme := &ACME{Email: strings.TrimSpace(f.ACMEEmail.value)}
	acme.DirectoryURL = strings.TrimSpace(f.ACMEDirectory.Or(letsEncrypt))
	l.parseURL(f.ACMEDirectory.place, acme.DirectoryURL, "https")
	if parsed, err := mail.ParseAddress(acme.Email); acme.Email != "" && (err != nil || parsed.Address != acme.Email) {
		l.fail(f.ACMEEmail.place, "must be an email address such as ops@example.com")
	}
	if f.ACMECAFile.present {
		acme.ClientTLS = &tls.Config{RootCAs: l.authorities(f.ACMECAFile)}
	}
	domains, at := f.ACMEDomains.value, f.ACMEDomains.place
	if !at.present {
		at = f.ACME.place
		if public, err := url.Parse(l.config.PublicURL); err == nil && public.Host != "" {
			domains = []string{public.Hostname()}
		}
	}
	if len(domains) == 0 {
		l.fail(at, "needs a domain to certify: set public_url or acme_domains")
	}
	for _, domain := range domains {
		domain = strings.ToLower(strings.TrimSpace(domain))
		if !isHostname(domain) || !strings.Contains(domain, ".") || net.ParseIP(domain) != nil {
			l.fail(at, "ACME needs a full domain name such as hooks.example.com, with no scheme, port or wildcard, "+
				"and not an IP address")
		}
		acme.Domains = append(acme.Domains, domain)
	}
	return acme
}

// certificate returns nil when neither file is set, or after a problem.
func (l *loader) certificate(certFile, keyFile Setting[string], withKey bool) *tls.Certificate {
	switch {
	case !certFile.present && !keyFile.present:
		return nil
	case !certFile.present:
		l.fail(certFile.place, "is required with key_file")
		return nil
	case !keyFile.present:
		l.fail(keyFile.place, "is required with cert_file")
		return nil
	}
	certPEM, certPath := l.file(certFile.place, certFile.value)
	leaf := firstCertificate(certPEM)
	if leaf == nil {
		l.fail(certFile.place, "the file holds no certificate in PEM form")
		return nil
	}
	if !withKey {
		return &tls.Certificate{Certificate: [][]byte{leaf.Raw}, Leaf: leaf}
	}
	keyPEM, keyPath := l.file(keyFile.place, keyFile.value)
	l.noteSecretFile(keyPath)
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		l.fail(keyFile.place, "must hold cert_file's private key, in PEM form and with no passphrase (%s)",
			printable(err.Error()))
		return nil
	}
	pair.Leaf = leaf
	l.config.Certificates = append(l.config.Certificates, CertificateFile{
		Table: strings.TrimSuffix(certFile.key, ".cert_file"), Leaf: leaf, certPath: certPath, keyPath: keyPath,
		digest: digestPair(certPEM, keyPEM),
	})
	return &pair
}

func firstCertificate(text []byte) *x509.Certificate {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificate, _ := x509.ParseCertificate(block.Bytes)
			return certificate
		}
	}
	return nil
}

func (l *loader) authorities(caFile Setting[string]) *x509.CertPool {
	text, _ := l.file(caFile.place, caFile.value)
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		l.fail(caFile.place, "the file holds no certificate in PEM form")
	}
	return pool
}
