// Package listen opens the ingest and admin listeners, on TCP or on sockets
// passed by systemd, with certificates that can change while they run.
package listen

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"

	"holdfast/internal/config"
)

// The roles, which are also the FileDescriptorName of each listener's systemd socket.
const (
	Ingest = "ingest"
	Admin  = "admin"
)

// exhaustedPause is the wait before accepting again when file descriptors or memory ran out.
const exhaustedPause = 250 * time.Millisecond

// Listener is a net.Listener. Its connections are *tls.Conn with TLS and *net.TCPConn without.
type Listener struct {
	tcp         *net.TCPListener
	role        string
	tls         *tls.Config                     // nil serves plain text
	issuer      *issuer                         // nil unless ACME is in use
	certificate atomic.Pointer[tls.Certificate] // served unless ACME is in use
}

// Open takes the socket that systemd passed for role, which must be on address, or else listens there itself.
func Open(role, address string, settings config.ListenerTLS, dataDir string) (*Listener, error) {
	tcp, err := takeActivated(role)
	if err != nil {
		return nil, err
	}
	if tcp == nil {
		opened, err := net.Listen("tcp", address)
		if err != nil {
			return nil, explain(role, address, err)
		}
		tcp = opened.(*net.TCPListener)
	} else if err := checkAddress(role, tcp.Addr().(*net.TCPAddr), address); err != nil {
		tcp.Close()
		return nil, err
	}

	l := &Listener{tcp: tcp, role: role}
	switch {
	case settings.ACME != nil:
		l.issuer = newIssuer(role, settings.ACME, dataDir)
		l.tls = l.issuer.tlsConfig()
		go l.issuer.obtainAll()
	case settings.Certificate != nil:
		l.certificate.Store(settings.Certificate)
		l.tls = &tls.Config{
			NextProtos:     []string{http1},
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return l.certificate.Load(), nil },
		}
	}
	return l, nil
}

func settingOf(role string) string {
	if role == Admin {
		return "admin.listen"
	}
	return "listen"
}

func explain(role, address string, err error) error {
	key := settingOf(role)
	var remedy string
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		remedy = "another program has that port, perhaps another Holdfast; stop it, or change " + key
	case errors.Is(err, syscall.EACCES):
		remedy = "ports below 1024 need privileges; let holdfast.socket open the port, or change " + key
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		remedy = "that is not one of this machine's addresses; change " + key
	default:
		remedy = "check " + key
	}
	return fmt.Errorf("cannot open the %s listener on %s: %s (%w)", role, address, remedy, err)
}

// Update serves a new certificate to new connections, and leaves open ones alone.
// Any other change, such as turning TLS off, waits for a restart: see config.NeedsRestart.
func (l *Listener) Update(settings config.ListenerTLS) {
	if settings.Certificate != nil {
		l.certificate.Store(settings.Certificate)
	}
}

// Accept implements net.Listener. It waits out a lack of file descriptors,
// since fasthttp stops serving for good at the first error.
func (l *Listener) Accept() (net.Conn, error) {
	conn, err := l.tcp.Accept()
	if exhausted(err) {
		slog.Warn("connections wait until resources are free", "listener", l.role, "error", err)
	}
	for exhausted(err) {
		time.Sleep(exhaustedPause)
		conn, err = l.tcp.Accept()
	}
	if err != nil {
		return nil, err
	}
	if l.tls != nil {
		return tls.Server(conn, l.tls), nil
	}
	return conn, nil
}

func exhausted(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) ||
		errors.Is(err, syscall.ENOBUFS) || errors.Is(err, syscall.ENOMEM)
}

// Close implements net.Listener. A socket that systemd holds goes on queueing connections.
func (l *Listener) Close() error { return l.tcp.Close() }

// Addr implements net.Listener.
func (l *Listener) Addr() net.Addr { return l.tcp.Addr() }

// URL is where a command on this machine reaches the listener. Its host is an
// IP address, which a certificate seldom names.
func (l *Listener) URL() string {
	bound := l.tcp.Addr().(*net.TCPAddr).AddrPort()
	host := bound.Addr().Unmap()
	if host.IsUnspecified() {
		host = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	local := url.URL{Scheme: "http", Host: netip.AddrPortFrom(host, bound.Port()).String()}
	if l.tls != nil {
		local.Scheme = "https"
	}
	return local.String()
}
