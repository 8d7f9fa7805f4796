package datadir

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// WriteCertificate notes the admin listener's certificate, without its key, or that it has none.
// After a failure there is no note, since an old one would lock commands out.
func WriteCertificate(dir string, served *tls.Certificate) (err error) {
	if served != nil {
		text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: served.Leaf.Raw})
		if err = Write(dir, AdminCert, strings.TrimSpace(string(text))); err == nil {
			return nil
		}
	}
	if removal := os.Remove(filepath.Join(dir, AdminCert)); !errors.Is(removal, fs.ErrNotExist) {
		return errors.Join(err, removal)
	}
	return err
}

// Certificate returns what WriteCertificate noted, or nil if that cannot be read.
func Certificate(dir string) *tls.Certificate {
	text, _ := Read(dir, AdminCert)
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil
	}
	return &tls.Certificate{Leaf: leaf}
}
