package monitor_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"holdfast/internal/testkit/gatewaytest"
)

const (
	day    = 24 * time.Hour
	domain = "hooks.example.test"
)

// writeCertificate puts a key and its certificate in one file, as ACME's cache does too.
func writeCertificate(t *testing.T, path string, from time.Time, lifetime time.Duration) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{DNSNames: []string{domain}, NotBefore: from, NotAfter: from.Add(lifetime)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), 0o600))
}

func TestCertificateFiles(t *testing.T) {
	for subject, settings := range map[string]string{
		"tls":              "[tls]",
		"admin.tls":        "[admin.tls]",
		"destinations.app": "[destinations.app]\nurl = 'https://127.0.0.1:1'",
	} {
		t.Run(subject, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "pair.pem")
			writeCertificate(t, file, gatewaytest.Epoch, 90*day)
			r := &rig{t: t, Gateway: gatewaytest.Start(t, fmt.Sprintf("%s\ncert_file = '%s'\nkey_file = '%[2]s'", settings, file))}
			r.expect(75 * day)
			r.troubled()
			r.expect(day, "certificate.expiring "+subject)
			r.after(14 * day)
			r.says(r.troubled("certificate.expired "+subject), "4 Apr 03:00 UTC")

			writeCertificate(t, file, r.Clock.Now(), day)
			r.says(r.troubled("certificate.expired "+subject), "a reload takes up")
			check(t, r.Reload())
			r.after(19 * time.Hour)
			r.troubled() // short-lived, and not yet near its end

			writeCertificate(t, file, r.Clock.Now(), day)
			r.troubled("certificate.replaced " + subject)
			check(t, os.WriteFile(file, []byte("half a file"), 0o600))
			r.troubled("certificate.failed " + subject)
			writeCertificate(t, file, r.Clock.Now().Add(time.Hour), day)
			check(t, r.Reload())
			r.says(r.troubled("certificate.expired "+subject), "not valid yet")
			r.after(time.Hour)
			r.troubled()
		})
	}
}

func TestACMEThatFails(t *testing.T) {
	authority := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "closed for good", http.StatusForbidden)
	}))
	defer authority.Close()
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Certificate().Raw}), 0o600))
	r := &rig{t: t, Gateway: gatewaytest.Start(t, fmt.Sprintf(
		"[tls]\nacme = true\nacme_domains = ['%s']\nacme_directory = '%s'\nacme_ca_file = '%s'", domain, authority.URL, caFile))}
	r.troubled("certificate.failed " + domain)
	r.Await("the order", func() bool { return r.status().Certificates[0].Error != "" })
	r.says(r.troubled("certificate.failed "+domain), "closed for good")

	// The ACME client runs on the real clock, so the certificate must be good on both.
	both := []time.Time{time.Now(), r.Clock.Now()}
	from, end := slices.MinFunc(both, time.Time.Compare).Add(-time.Hour), slices.MaxFunc(both, time.Time.Compare).Add(90*day)
	folder := sha256.Sum256([]byte(authority.URL))
	writeCertificate(t, filepath.Join(r.Config().DataDir, "acme", fmt.Sprintf("%x", folder[:6]), domain), from, end.Sub(from))
	r.Restart()
	r.Await("the cached certificate", func() bool { return !r.status().Certificates[0].NotAfter.IsZero() })
	r.after(end.Sub(r.Clock.Now()) - 30*day)
	r.troubled()
	r.after(4 * time.Hour)
	r.says(r.troubled("certificate.failed "+domain), "failed to renew")
	r.after(30 * day)
	r.troubled("certificate.failed "+domain, "certificate.expired "+domain)
}
