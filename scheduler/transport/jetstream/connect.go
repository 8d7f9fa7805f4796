package jetstream

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"holdfast/internal/config"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/broker"
	"holdfast/scheduler/transport/dial"
)

const (
	// serverTimeout is what one server of a cluster gets before the next is tried.
	serverTimeout = 5 * time.Second
	pingInterval  = 10 * time.Second
)

// cluster connects to the server in a URL, or to another that it has heard of.
// The library's own reconnecting is off: it would hold messages and publish
// them after their attempts had ended.
type cluster struct {
	config.Server

	mu      sync.Mutex
	servers []string // addresses, in the order to try them
}

func newCluster(server config.Server) *cluster {
	return &cluster{Server: server, servers: []string{server.HostPort()}}
}

func (c *cluster) connect(session *broker.Session) (jetstream.JetStream, error) {
	c.mu.Lock()
	servers := slices.Clone(c.servers)
	c.mu.Unlock()
	var firstErr error
	for _, address := range servers {
		if err := session.Err(); err != nil {
			return nil, err
		}
		c.tryLast(address) // whatever ends this connection, the next starts elsewhere
		conn, err := c.connectTo(session, address)
		if err == nil {
			context.AfterFunc(session.Context(), conn.Close)
			c.learn(conn)
			return jetstream.New(conn)
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, firstErr
}

func (c *cluster) tryLast(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.servers = append(slices.DeleteFunc(c.servers, func(s string) bool { return s == address }), address)
}

// learn replaces what was known of the cluster, but for the configured server.
func (c *cluster) learn(conn *nats.Conn) {
	var servers []string
	for _, server := range conn.DiscoveredServers() {
		_, address, _ := strings.Cut(server, "://")
		servers = append(servers, address)
	}
	_, connected, _ := strings.Cut(conn.Opts.Url, "://")
	if configured := c.HostPort(); !slices.Contains(servers, configured) {
		servers = append(servers, configured)
	}
	c.mu.Lock()
	c.servers = servers
	c.mu.Unlock()
	c.tryLast(connected)
}

func (c *cluster) connectTo(session *broker.Session, address string) (*nats.Conn, error) {
	ctx, cancel := context.WithTimeout(session.Context(), serverTimeout)
	defer cancel()
	socket, err := session.Dial(ctx, address, nil)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, broker.Fail(transport.Timeout, "connecting to %s: timed out", address)
	} else if err != nil {
		return nil, err
	}
	options := nats.GetDefaultOptions()
	options.Url = "nats://" + address
	options.Name = "holdfast"
	options.CustomDialer = dial.Lent{Conn: socket}
	options.SkipHostLookup = true
	options.AllowReconnect = false
	options.NoRandomize = true
	options.SubChanLen = 2 * fetchBatch // allocated for each fetch
	options.Timeout = serverTimeout
	options.PingInterval = pingInterval
	options.DiscoveredServersCB = c.learn
	options.AsyncErrorCB = func(_ *nats.Conn, _ *nats.Subscription, err error) {
		// A forbidden publish gets no reply, so waiting for one is pointless.
		if errors.Is(err, nats.ErrPermissionViolation) {
			session.Drop(broker.Fail(transport.Unavailable,
				"the NATS user lacks a permission; the server's log names it"))
		}
	}
	if password, set := c.URL.URL.User.Password(); set {
		options.User, options.Password = c.URL.URL.User.Username(), password
	} else {
		options.Token = c.URL.URL.User.Username()
	}
	options.Secure, options.TLSConfig = c.ClientTLS != nil, c.ClientTLS.Clone()
	if host, _, _ := net.SplitHostPort(address); options.Secure && net.ParseIP(host) != nil {
		// Servers advertise each other by address, and certificates hold names.
		options.TLSConfig.ServerName = cmp.Or(options.TLSConfig.ServerName, c.URL.URL.Hostname())
	}
	conn, err := options.Connect()
	if err != nil {
		socket.Close()
		return nil, connectError(address, err)
	}
	lost := func(*nats.Conn) { session.Drop(broker.Fail(transport.Reset, "lost the connection to %s", address)) }
	if conn.SetClosedHandler(lost); conn.IsClosed() {
		lost(conn)
	}
	return conn, nil
}

func connectError(address string, err error) error {
	failure := transport.Connect
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return broker.Fail(transport.Unavailable, "%s refused the credentials", address)
	case errors.Is(err, nats.ErrTLS), errors.Is(err, nats.ErrSecureConnWanted):
		failure = transport.TLS
	}
	explained := broker.Explain(err, failure)
	return broker.Fail(explained.Failure, "connecting to %s: %.200s", address, explained.Detail)
}
