package listen

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/config"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, role string, settings config.ListenerTLS, dataDir string) *Listener {
	t.Helper()
	l, err := Open(role, "127.0.0.1:0", settings, dataDir)
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

// serve answers every request with the listener's role.
func serve(l *Listener) {
	server := fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) { ctx.SetBodyString(l.role) }}
	go func() { _ = server.Serve(l) }()
}

func dial(t *testing.T, address net.Addr) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address.String())
	check(t, err)
	check(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func expectAnswer(t *testing.T, conn net.Conn, role string) {
	t.Helper()
	_, err := io.WriteString(conn, "GET / HTTP/1.1\r\nHost: test\r\n\r\n")
	check(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(t, err)
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || string(body) != role {
		t.Fatalf("answered by %q, %v; want %q", body, err, role)
	}
}

// expectTLS makes a request as a client that prefers HTTP/2.
func expectTLS(t *testing.T, l *Listener, name string, roots *x509.CertPool) *tls.Conn {
	t.Helper()
	conn := tls.Client(dial(t, l.Addr()),
		&tls.Config{ServerName: name, RootCAs: roots, NextProtos: []string{"h2", "http/1.1"}})
	expectAnswer(t, conn, l.role)
	if got := conn.ConnectionState().NegotiatedProtocol; got != "http/1.1" {
		t.Fatalf("negotiated %q", got)
	}
	return conn
}

func selfSigned(t *testing.T, name string) (config.ListenerTLS, *x509.CertPool) {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	leaf, err := x509.ParseCertificate(der)
	check(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(leaf)
	return config.ListenerTLS{Certificate: &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}}, roots
}

func TestPlainConnectionsAreNotWrapped(t *testing.T) {
	l := open(t, Ingest, config.ListenerTLS{}, "")
	dial(t, l.Addr())
	conn, err := l.Accept()
	check(t, err)
	defer conn.Close()
	if _, ok := conn.(*net.TCPConn); !ok {
		t.Fatalf("accepted a %T", conn)
	}
}

func TestAnyAddressMeansBothFamilies(t *testing.T) {
	l, err := Open(Ingest, ":0", config.ListenerTLS{}, "")
	check(t, err)
	defer l.Close()
	serve(l)
	port := l.Addr().(*net.TCPAddr).Port
	if want := fmt.Sprint("http://127.0.0.1:", port); l.URL() != want {
		t.Fatalf("URL is %s, want %s", l.URL(), want)
	}
	expectAnswer(t, dial(t, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}), Ingest)

	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("no IPv6 on this machine")
	}
	probe.Close()
	expectAnswer(t, dial(t, &net.TCPAddr{IP: net.IPv6loopback, Port: port}), Ingest)
}

func TestTakenPortNamesTheSetting(t *testing.T) {
	first := open(t, Ingest, config.ListenerTLS{}, "")
	_, err := Open(Admin, first.Addr().String(), config.ListenerTLS{}, "")
	if !errors.Is(err, syscall.EADDRINUSE) || !strings.Contains(err.Error(), "stop it, or change admin.listen") {
		t.Fatal(err)
	}
}

func TestUpdateSwapsOnlyTheCertificate(t *testing.T) {
	old, oldRoots := selfSigned(t, "old.test")
	l := open(t, Ingest, old, "")
	serve(l)
	if want := "https://" + l.Addr().String(); l.URL() != want {
		t.Fatalf("URL is %s, want %s", l.URL(), want)
	}
	established := expectTLS(t, l, "old.test", oldRoots)

	renewed, renewedRoots := selfSigned(t, "new.test")
	l.Update(renewed)
	expectTLS(t, l, "new.test", renewedRoots)
	expectAnswer(t, established, Ingest)

	l.Update(config.ListenerTLS{})
	expectTLS(t, l, "new.test", renewedRoots)
}
