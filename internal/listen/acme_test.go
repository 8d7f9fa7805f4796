package listen

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"
	"github.com/miekg/dns"

	"holdfast/internal/config"
	"holdfast/internal/testkit/await"
)

const domain = "hooks.example.test"

// stubResolver says that every name is 127.0.0.1.
func stubResolver(t *testing.T) string {
	server := &dns.Server{Listener: heldSocket(t), Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		if question := query.Question[0]; question.Qtype == dns.TypeA {
			header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}
			reply.Answer = []dns.RR{&dns.A{Hdr: header, A: net.IPv4(127, 0, 0, 1)}}
		}
		_ = w.WriteMsg(reply)
	})}
	go func() { _ = server.ActivateAndServe() }()
	return server.Listener.Addr().String()
}

// authority is Let's Encrypt's test server, which takes a listener's port for 443.
type authority struct {
	server *httptest.Server
	roots  *x509.CertPool // of the certificates that it issues
}

// openWithAuthority starts an authority, and an ingest listener that orders from it.
func openWithAuthority(t *testing.T, dataDir string) (*Listener, authority) {
	t.Setenv("PEBBLE_VA_NOSLEEP", "1")
	t.Setenv("PEBBLE_WFE_NONCEREJECT", "0")
	logger := log.New(io.Discard, "", 0)
	store := db.NewMemoryStore()
	signer := ca.New(logger, store, "", "ecdsa", 0, 1, map[string]ca.Profile{"default": {}})

	// Each needs the other's port, so orders wait until both are known.
	var frontEnd http.Handler
	ready := make(chan struct{})
	a := authority{roots: x509.NewCertPool(),
		server: httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			<-ready
			frontEnd.ServeHTTP(w, r)
		}))}
	t.Cleanup(a.server.Close)
	a.roots.AddCert(signer.GetRootCert(0).Cert)
	defer close(ready)

	l := open(t, Ingest, a.settings(domain), dataDir)
	serve(l)
	validator := va.New(logger, 0, l.Addr().(*net.TCPAddr).Port, false, stubResolver(t), store)
	service := wfe.New(logger, store, validator, signer, []string{"ca.test"}, false, false, 0, 0)
	frontEnd = service.Handler()
	return l, a
}

func (a authority) settings(domains ...string) config.ListenerTLS {
	return config.ListenerTLS{ACME: &config.ACME{
		Domains:      domains,
		Email:        "ops@example.test",
		DirectoryURL: a.server.URL + wfe.DirectoryPath,
		ClientTLS:    a.server.Client().Transport.(*http.Transport).TLSClientConfig.Clone(),
	}}
}

func awaitCached(t *testing.T, dataDir, name string) {
	t.Helper()
	wait := await.Wait{Extra: time.Minute} // the ACME client pauses for seconds between its requests
	for {
		if found, _ := filepath.Glob(filepath.Join(dataDir, "acme", "*", name)); len(found) > 0 {
			return
		}
		if !wait.Pause() {
			t.Fatalf("no certificate for %s was stored", name)
		}
	}
}

func TestACME(t *testing.T) {
	dataDir := t.TempDir()
	l, staging := openWithAuthority(t, dataDir)

	t.Run("orders before any client asks", func(t *testing.T) {
		awaitCached(t, dataDir, domain)
		expectTLS(t, l, domain, staging.roots)
	})
	t.Run("refuses other names", func(t *testing.T) {
		conn := tls.Client(dial(t, l.Addr()), &tls.Config{ServerName: "other.example.test", RootCAs: staging.roots})
		if conn.Handshake() == nil {
			t.Fatal("got a certificate")
		}
	})
	t.Run("serves a client that sends no name", func(t *testing.T) {
		conn := tls.Client(dial(t, l.Addr()), &tls.Config{InsecureSkipVerify: true})
		check(t, conn.Handshake())
		if names := conn.ConnectionState().PeerCertificates[0].DNSNames; !slices.Equal(names, []string{domain}) {
			t.Fatalf("got a certificate for %v", names)
		}
	})
	t.Run("answers the admin listener's challenges", func(t *testing.T) {
		admin := open(t, Admin, staging.settings("console.example.test"), dataDir)
		serve(admin)
		awaitCached(t, dataDir, "console.example.test")
		expectTLS(t, admin, "console.example.test", staging.roots)
	})
	t.Run("restarts without the authority", func(t *testing.T) {
		staging.server.Close()
		restarted := open(t, Ingest, staging.settings(domain), dataDir)
		serve(restarted)
		expectTLS(t, restarted, domain, staging.roots)
	})
	t.Run("drops the old authority's certificate", func(t *testing.T) {
		moved, production := openWithAuthority(t, dataDir)
		expectTLS(t, moved, domain, production.roots)
	})

	// An order's last writes to the cache trail its handshake, and would race the folder's removal.
	ordering.Lock()
	defer ordering.Unlock()
}
