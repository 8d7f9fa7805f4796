package ingest

import (
	"net"
	"sync"
)

// maxConnections bounds the memory that connections take, at about 20 KB each.
const maxConnections = 8192

// listener hands fasthttp a *conn for each connection.
type listener struct {
	net.Listener
	conns   *connections
	closing sync.Once
	stopped chan struct{} // closed once nothing more is accepted
}

func (l *listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := newConn(socket, l.conns)
	if displaced := l.conns.add(c); displaced != nil {
		displaced.abort()
	}
	return c, nil
}

func (l *listener) Close() (err error) {
	l.closing.Do(func() { err = l.Listener.Close() })
	return err
}

// connections are the open ones.
type connections struct {
	mu    sync.Mutex
	open  map[*conn]struct{}
	limit int
}

// add returns the connection that must make room for c, if any: one of those
// that have waited longest for a request. Refusing c instead would let idle
// strangers lock providers out.
func (cs *connections) add(c *conn) (displaced *conn) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if len(cs.open) >= cs.limit {
		displaced = c
		sample := 64
		for other := range cs.open {
			if other.waitingSince.Load() < displaced.waitingSince.Load() {
				displaced = other
			}
			if sample--; sample == 0 {
				break
			}
		}
	}
	cs.open[c] = struct{}{}
	delete(cs.open, displaced)
	return displaced
}

func (cs *connections) remove(c *conn) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	delete(cs.open, c)
}

func (cs *connections) count() int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return len(cs.open)
}

func (cs *connections) closeAll() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for c := range cs.open {
		c.abort()
	}
}
