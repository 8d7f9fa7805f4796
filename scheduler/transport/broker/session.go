// Package broker is what the broker transports share: one connection, opened on
// demand and replaced when it fails, and an attempt that ends on time whatever
// the broker and its client library do.
package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/dial"
)

// Fail returns an error that already knows how it is reported. Its words must
// hold no credentials and nothing from the URL's path or query.
func Fail(failure transport.Failure, format string, args ...any) error {
	return &dial.Error{Failure: failure, Detail: fmt.Sprintf(format, args...)}
}

// Explain names the failure behind an error from the network or from Fail. Any other gets the fallback.
func Explain(err error, fallback transport.Failure) *dial.Error {
	if known, ok := errors.AsType[*dial.Error](err); ok {
		return known
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return &dial.Error{Failure: transport.TLS, Detail: err.Error() + "; for a private authority, set ca_file"}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		fallback = transport.TLS // in TLS 1.3 a refused client certificate shows after the handshake
	}
	return &dial.Error{Failure: fallback, Detail: dial.Cause(err)}
}

// Session is the life of one connection to a broker.
type Session struct {
	ctx     context.Context
	drop    context.CancelCauseFunc
	timeout time.Duration
}

// Drop ends the session and cuts its sockets, which frees whatever is blocked on
// them and discards what they have not sent. The first cause stands.
func (s *Session) Drop(cause error) { s.drop(cause) }

// Context ends with the session.
func (s *Session) Context() context.Context { return s.ctx }

// Err is why the session ended, or nil.
func (s *Session) Err() error { return context.Cause(s.ctx) }

// Dial opens a socket that closes with the session. It is TLS unless clientTLS is nil.
func (s *Session) Dial(ctx context.Context, address string, clientTLS *tls.Config) (net.Conn, error) {
	raw, err := dial.New(&url.URL{Host: address}, nil, nil).Dial(ctx, time.Now().Add(s.timeout))
	if err != nil {
		return nil, err
	}
	conn := &socket{raw, context.AfterFunc(s.ctx, func() {
		if tcp, ok := raw.(*dial.Socket); ok {
			_ = tcp.SetLinger(0) // fails only when it is closed already
		}
		raw.Close()
	})}
	if clientTLS == nil {
		return conn, nil
	}
	clientTLS = clientTLS.Clone()
	host, _, _ := net.SplitHostPort(address)
	clientTLS.ServerName = cmp.Or(clientTLS.ServerName, host)
	secure := tls.Client(conn, clientTLS)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, Fail(transport.TLS, "TLS handshake with %s: %s", address, Explain(err, transport.TLS))
	}
	return secure, nil
}

type socket struct {
	net.Conn
	forget func() bool
}

func (s *socket) Close() error {
	s.forget()
	return s.Conn.Close()
}
