package push

import (
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"holdfast/scheduler/transport/dial"
)

const (
	// maxIdle is under the minute after which many balancers and NATs forget a connection.
	maxIdle = 50 * time.Second
	// checkAfter spares a busy lane the system call that checks a connection.
	checkAfter = 15 * time.Millisecond
)

type connection struct {
	net.Conn
	socket    *dial.Socket // under any TLS
	idleSince time.Time
}

func newConnection(conn net.Conn) *connection {
	inner := conn
	for {
		secure, ok := inner.(*tls.Conn)
		if !ok {
			return &connection{Conn: conn, socket: inner.(*dial.Socket)}
		}
		inner = secure.NetConn()
	}
}

// abandon closes without TLS's closing alert, which waits on a peer that has stopped reading.
func (c *connection) abandon() { c.socket.Close() }

// silent reports whether the peer has neither hung up nor spoken. A server that
// times a connection out may leave a 408 on it, which answers no request.
func (c *connection) silent() (silent bool) {
	raw, err := c.socket.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		var b [1]byte
		_, err := syscall.Read(int(fd), b[:]) // Go's sockets never block
		silent = errors.Is(err, syscall.EAGAIN)
	})
	return silent && err == nil
}

// pool holds idle connections, newest last. The lane's concurrency bounds their number.
type pool struct {
	mu   sync.Mutex
	idle []*connection
}

// take returns the newest usable connection, or nil.
func (p *pool) take(now time.Time) *connection {
	for {
		conn := p.pop()
		if conn == nil {
			return nil
		}
		if idle := now.Sub(conn.idleSince); idle < checkAfter || idle < maxIdle && conn.silent() {
			return conn
		}
		conn.abandon()
	}
}

func (p *pool) pop() *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	conn := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	return conn
}

// put also retires one connection left over from a burst, which take would never reach.
func (p *pool) put(conn *connection) {
	if dial.Scarce() {
		conn.abandon()
		return
	}
	conn.idleSince = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, conn)
	if oldest := p.idle[0]; conn.idleSince.Sub(oldest.idleSince) > maxIdle {
		oldest.abandon()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
}

func (p *pool) close() {
	for conn := p.pop(); conn != nil; conn = p.pop() {
		conn.abandon()
	}
}
