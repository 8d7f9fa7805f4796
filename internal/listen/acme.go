package listen

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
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
}

func newIssuer(role string, settings *config.ACME, dataDir string) *issuer {
	// A folder for each authority, or a staging certificate would outlive the move to production.
	authority := sha256.Sum256([]byte(settings.DirectoryURL))
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = settings.ClientTLS.Clone()
	return &issuer{role: role, domains: settings.Domains, manager: &autocert.Manager{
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
			return i.manager.GetCertificate(&named)
		},
	}
}

// obtainAll orders ahead of the first webhook, whose sender would not wait for it.
func (i *issuer) obtainAll() {
	ordering.Lock()
	defer ordering.Unlock()
	for _, domain := range i.domains {
		certificate, err := i.manager.GetCertificate(&tls.ClientHelloInfo{
			ServerName:   domain,
			CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}, // or autocert orders RSA
		})
		if err != nil {
			slog.Error("no certificate: the authority must reach this Holdfast on the domain's port 443",
				"listener", i.role, "domain", domain, "error", err)
			continue
		}
		slog.Info("certificate ready", "listener", i.role, "domain", domain, "expires", certificate.Leaf.NotAfter)
	}
}
