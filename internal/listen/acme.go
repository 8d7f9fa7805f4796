package listen

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"holdfast/internal/config"
)

// http1 is the only HTTP on offer: fasthttp cannot serve a client that chooses h2.
const http1 = "http/1.1"

// ordering makes the two listeners take turns, so that they share one account
// and, for the same domain, one certificate.
var ordering sync.Mutex

// issuer gets certificates by the TLS-ALPN-01 challenge and renews them.
type issuer struct {
	role    string
	domains []string
	manager *autocert.Manager

	mu sync.Mutex
	// outcomes has each domain whose first order has ended: nil once it has a certificate.
	outcomes map[string]error
}

func newIssuer(role string, settings *config.ACME, dataDir string) *issuer {
	// A folder for each authority, or a staging certificate would outlive the move to production.
	authority := sha256.Sum256([]byte(settings.DirectoryURL))
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = settings.ClientTLS.Clone()
	return &issuer{role: role, domains: settings.Domains, outcomes: map[string]error{}, manager: &autocert.Manager{
		Prompt:     autocert.AcceptTOS,
		Cache:      autocert.DirCache(filepath.Join(dataDir, "acme", fmt.Sprintf("%x", authority[:6]))),
		HostPolicy: autocert.HostWhitelist(settings.Domains...),
		Email:      settings.Email,
		Client:     &acme.Client{DirectoryURL: settings.DirectoryURL, HTTPClient: &http.Client{Transport: transport}},
	}}
}

func (i *issuer) tlsConfig() *tls.Config {
	return &tls.Config{
		NextProtos: []string{http1, acme.ALPNProto},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			// Local commands and health checks dial an IP address, and so send no name.
			named := *hello
			named.ServerName = cmp.Or(hello.ServerName, i.domains[0])
			certificate, err := i.manager.GetCertificate(&named)
			if err == nil && !slices.Contains(hello.SupportedProtos, acme.ALPNProto) &&
				certificate.Leaf.PublicKeyAlgorithm == x509.ECDSA {
				i.note(strings.ToLower(named.ServerName), nil) // a connection has made good an order that failed
			}
			return certificate, err
		},
	}
}

// obtainAll orders ahead of the first webhook, whose sender would not wait for it.
func (i *issuer) obtainAll() {
	ordering.Lock()
	defer ordering.Unlock()
	for _, domain := range i.domains {
		certificate, err := i.obtain(domain)
		i.note(domain, err)
		if err != nil {
			slog.Error("no certificate: the authority must reach this Holdfast on the domain's port 443",
				"listener", i.role, "domain", domain, "error", err)
			continue
		}
		slog.Info("certificate ready", "listener", i.role, "domain", domain, "expires", certificate.Leaf.NotAfter)
	}
}

// obtain returns at once if the domain has had a certificate, even one that has expired since.
func (i *issuer) obtain(domain string) (*tls.Certificate, error) {
	return i.manager.GetCertificate(&tls.ClientHelloInfo{
		ServerName:   domain,
		CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}, // or autocert orders RSA
	})
}

func (i *issuer) note(domain string, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.outcomes[domain] = err
}

// Ordered is where ACME stands with one domain. It has neither Leaf nor Err during the first order.
type Ordered struct {
	Domain string
	Leaf   *x509.Certificate // as served now
	Err    error
}

// Ordered describes the listener's ACME domains, if it has any. It orders nothing.
func (l *Listener) Ordered() (all []Ordered) {
	i := l.issuer
	if i == nil {
		return nil
	}
	for _, domain := range i.domains {
		i.mu.Lock()
		err, ended := i.outcomes[domain]
		i.mu.Unlock()
		o := Ordered{Domain: domain, Err: err}
		if ended && err == nil {
			var served *tls.Certificate
			if served, o.Err = i.obtain(domain); o.Err == nil {
				o.Leaf = served.Leaf
			}
		}
		all = append(all, o)
	}
	return all
}
