package dial

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"holdfast/internal/testkit/leaktest"
	"holdfast/scheduler/transport"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func parse(t *testing.T, text string) *url.URL {
	t.Helper()
	if text == "" {
		return nil
	}
	u, err := url.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func serve(t *testing.T, script func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { defer conn.Close(); script(conn) }()
		}
	}()
	return listener.Addr().String()
}

func relay(client net.Conn, address string) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() { _, _ = io.Copy(server, client); server.Close() }()
	_, _ = io.Copy(client, server)
}

// Both proxies want me:canary, and lead example.com:443 to upstream.
func connectProxy(t *testing.T, upstream string) string {
	return serve(t, func(conn net.Conn) {
		r, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil || r.Method != "CONNECT" || r.Host != "example.com:443" ||
			r.Header.Get("Proxy-Authorization") != "Basic bWU6Y2FuYXJ5" {
			fmt.Fprint(conn, "HTTP/1.1 407 canary\r\n\r\n")
			return
		}
		fmt.Fprint(conn, "HTTP/1.0 200 Connection established\r\n\r\n")
		relay(conn, upstream)
	})
}

func socksProxy(t *testing.T, upstream string) string {
	return serve(t, func(conn net.Conn) {
		for _, step := range [][2]string{
			{"\x05\x02\x00\x02", "\x05\x02"},
			{"\x01\x02me\x06canary", "\x01\x00"},
			{string(binary.BigEndian.AppendUint16([]byte("\x05\x01\x00\x03\x0bexample.com"), 443)),
				"\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"},
		} {
			got := make([]byte, len(step[0]))
			if _, err := io.ReadFull(conn, got); err != nil || string(got) != step[0] {
				fmt.Fprint(conn, "\x01\x01")
				return
			}
			fmt.Fprint(conn, step[1])
		}
		relay(conn, upstream)
	})
}

func secureServer(t *testing.T) (address string, trust *tls.Config) {
	s := httptest.NewUnstartedServer(http.NotFoundHandler())
	s.EnableHTTP2 = true
	s.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	s.StartTLS()
	t.Cleanup(s.Close)
	trust = &tls.Config{RootCAs: x509.NewCertPool(), NextProtos: []string{"h2"}}
	trust.RootCAs.AddCert(s.Certificate())
	return s.Listener.Addr().String(), trust
}

func TestDial(t *testing.T) {
	secure, trust := secureServer(t)
	for name, c := range map[string]struct{ target, proxy string }{
		"direct":  {"https://" + secure, ""},
		"CONNECT": {"https://example.com", "http://me:canary@" + connectProxy(t, secure)},
		"SOCKS":   {"https://example.com", "socks5://me:canary@" + socksProxy(t, secure)},
	} {
		t.Run(name, func(t *testing.T) {
			conn,
				err := New(parse(t, c.target), trust, parse(t, c.proxy)).Dial(t.Context(), time.Now().Add(time.Minute))
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
			if answer, _ := io.ReadAll(conn); !strings.HasPrefix(string(answer), "HTTP/1.0 404") {
				t.Errorf("got %q", answer)
			}
		})
	}
}

func TestFailures(t *testing.T) {
	secure, _ := secureServer(t)
	silent := serve(t, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	plain := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(plain.Close)
	// The port of a connected socket is taken, yet nothing listens on it.
	holder, err := net.Dial("tcp", silent)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { holder.Close() })
	closed := holder.LocalAddr().String()

	for name, c := range map[string]struct {
		target, proxy string
		failure       transport.Failure
		detail        string
	}{
		// An empty label fails in the resolver itself, which asks no name server.
		"bad name": {"http://no..name", "", transport.DNS, "looking up no..name: no such host"},
		"refused": {"http://" + closed, "", transport.Connect, "connecting to " + closed +
			": connection refused"},
		"unknown CA": {"https://" + secure, "", transport.TLS, "ca_file"},
		"not TLS":    {"https://" + plain.Listener.Addr().String(), "", transport.TLS, "does not speak TLS"},
		"silent TLS": {"https://" + silent, "", transport.Timeout, "TLS handshake"},
		"proxy down": {"https://example.com", "http://me:canary@" + closed, transport.Connect,
			"connecting to proxy"},
		"CONNECT refused": {"https://example.com", "http://us:canary@" + connectProxy(t, secure), transport.Connect,
			"407"},
		"SOCKS refused": {"https://example.com", "socks5://us:canary@" + socksProxy(t, secure), transport.Connect,
			"authentication failed"},
		"silent CONNECT": {"https://example.com", "http://" + silent, transport.Timeout, "timed out"},
		"silent SOCKS":   {"https://example.com", "socks5h://" + silent, transport.Timeout, "timed out"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			timeout := time.Minute
			if c.failure == transport.Timeout {
				timeout = time.Second
			}
			_, err := New(parse(t, c.target+"/canary?canary"), nil, parse(t, c.proxy)).Dial(t.Context(),
				time.Now().Add(timeout))
			got, ok := errors.AsType[*Error](err)
			if !ok || got.Failure != c.failure || !strings.Contains(got.Detail, c.detail) ||
				strings.Contains(got.Detail, "canary") {
				t.Errorf("got %#v, want %q with %q", err, c.failure, c.detail)
			}
		})
	}
}

func TestCancelInterruptsAProxy(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	proxy := serve(t, func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 1))
		cancel()
		_, _ = io.Copy(io.Discard, conn)
	})
	_, err := New(parse(t, "http://example.com"), nil, parse(t, "http://"+proxy)).Dial(ctx, time.Now().Add(time.Hour))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
