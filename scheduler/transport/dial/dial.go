// Package dial opens connections to HTTP and HTTPS servers. One deadline covers
// the name look-up, the connection, a proxy and TLS, and an error says which failed.
package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Dialer connects to one server. It is safe for concurrent use.
type Dialer struct {
	address string
	tls     *tls.Config // nil for http://
	proxy   *url.URL
}

// New prepares to reach target's host. A nil clientTLS trusts the system's roots.
// proxy is nil or an http, https, socks5 or socks5h URL.
func New(target *url.URL, clientTLS *tls.Config, proxy *url.URL) *Dialer {
	d := &Dialer{address: address(target), proxy: proxy}
	if target.Scheme == "https" {
		d.tls = configFor(d.address, clientTLS)
		d.tls.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	}
	return d
}

// Dial returns a connection that is ready for a request and has no deadline.
// The error is ctx's when ctx has ended, and otherwise an *Error.
func (d *Dialer) Dial(ctx context.Context, deadline time.Time) (net.Conn, error) {
	bounded, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	conn, err := d.dial(bounded)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return conn, err
}

func (d *Dialer) dial(ctx context.Context) (conn net.Conn, err error) {
	if d.proxy != nil {
		conn, err = d.tunnel(ctx)
	} else {
		conn, err = connect(ctx, d.address, d.address)
	}
	if err != nil || d.tls == nil {
		return conn, err
	}
	return handshake(ctx, conn, d.tls, d.address)
}

func connect(ctx context.Context, address, peer string) (net.Conn, error) {
	conn, err := outbound().open(ctx, address)
	if err != nil {
		return nil, connectError("connecting to "+peer, err)
	}
	return conn, nil
}

func handshake(ctx context.Context, conn net.Conn, config *tls.Config, peer string) (net.Conn, error) {
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, handshakeError("TLS handshake with "+peer, err)
	}
	return secure, nil
}

func configFor(address string, base *tls.Config) *tls.Config {
	config := cmp.Or(base.Clone(), &tls.Config{})
	host, _, _ := net.SplitHostPort(address)
	config.ServerName = cmp.Or(config.ServerName, host)
	config.NextProtos = []string{"http/1.1"}
	return config
}

// Host returns u's host, and its port if it names one, with an international name in ASCII.
func Host(u *url.URL) string {
	host, err := httpguts.PunycodeHostPort(u.Host)
	if err != nil {
		return u.Host // the look-up will fail and say so
	}
	return host
}

func address(u *url.URL) string {
	port := "1080"
	switch u.Scheme {
	case "http":
		port = "80"
	case "https":
		port = "443"
	}
	ascii := url.URL{Host: Host(u)}
	return net.JoinHostPort(ascii.Hostname(), cmp.Or(u.Port(), port))
}
