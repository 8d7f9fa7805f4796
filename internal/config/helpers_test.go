package config

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"holdfast/internal/route"
)

// pipeline is the smallest file that delivers. Its last table is the connection.
const pipeline = `[sources.github]
provider = "github"
secret = "canary"
[destinations.app]
url = "http://127.0.0.1:3000/hooks"
[connections.github-app]
source = "github"
destination = "app"
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustLoad(t *testing.T, dir, text string) *Config {
	t.Helper()
	c, err := Load(write(t, dir, "holdfast.toml", text), AllKinds)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// certificateDir returns a folder with a self-signed cert.pem, its key.pem, and the same certificate as ca.pem.
func certificateDir(t *testing.T) string {
	t.Helper()
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{DNSNames: []string{"hooks.example.com"}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))
	dir := t.TempDir()
	for _, name := range []string{"cert.pem", "ca.pem"} {
		write(t, dir, name, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	}
	write(t, dir, "key.pem",
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})))
	return dir
}

// sameConfig compares what two files resolve to, but not where their secrets came from.
func sameConfig(t *testing.T, got, want *Config) {
	t.Helper()
	if g, w := describe(got), describe(want); g != w {
		t.Errorf("got  %s\nwant %s", g, w)
	}
}

func describe(c *Config) string {
	plain := *c
	plain.SecretFiles = nil
	rules := map[string]route.Spec{}
	for name, connection := range c.Connections {
		rules[name] = connection.Rule.Spec()
	}
	return strings.ReplaceAll(string(must(json.Marshal([]any{plain, rules}))), "[]", "null")
}

// AllKinds is set by TestMain, from a package that may import the transports.
var AllKinds []Kind
