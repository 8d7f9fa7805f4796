package config

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"
)

// CertificateFile is a certificate that was read from files, to be served or presented.
type CertificateFile struct {
	Table string // that names it, such as "admin.tls" or "destinations.app"
	Leaf  *x509.Certificate

	certPath, keyPath string
	digest            [2][sha256.Size]byte // of the two files as they were read
}

func digestPair(certPEM, keyPEM []byte) [2][sha256.Size]byte {
	return [...][sha256.Size]byte{sha256.Sum256(certPEM), sha256.Sum256(keyPEM)}
}

// Replaced reports whether the files now hold another certificate. An error says that they would no longer load.
func (f *CertificateFile) Replaced() (bool, error) {
	certPEM, certErr := readText(f.certPath)
	keyPEM, keyErr := readText(f.keyPath)
	if err := cmp.Or(certErr, keyErr); err != nil || digestPair(certPEM, keyPEM) == f.digest {
		return false, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return false, fmt.Errorf("%s and its key: %s", printable(f.certPath), printable(err.Error()))
	}
	return !pair.Leaf.Equal(f.Leaf), nil
}

// ExpiryNotice is how long before its end a certificate is near it. A short-lived one gets less, or it always would be.
func ExpiryNotice(lifetime time.Duration) time.Duration { return min(14*24*time.Hour, lifetime/6) }
