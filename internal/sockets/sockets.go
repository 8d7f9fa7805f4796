// Package sockets bounds a listener's connections. At the limit one that waits for its
// peer makes way: refusing the newcomer would let idle strangers lock everyone out.
package sockets

import (
	"crypto/tls"
	"maps"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"holdfast/internal/clock"
)

// Socket is an accepted connection.
type Socket struct {
	net.Conn
	// waitingSince is the uptime when the peer last completed a step.
	waitingSince atomic.Int64
	aborting     sync.Once
	aborted      chan struct{}
}

// New returns a Socket that waits for its peer.
func New(conn net.Conn) *Socket {
	s := &Socket{Conn: conn, aborted: make(chan struct{})}
	s.AwaitPeer()
	return s
}

// AwaitPeer notes that the next step is the peer's.
func (s *Socket) AwaitPeer() { s.waitingSince.Store(int64(clock.System{}.Uptime())) }

// Work notes that the peer waits for Holdfast. Until AwaitPeer, s makes way for no other.
func (s *Socket) Work() { s.waitingSince.Store(math.MaxInt64) }

// Abort closes the socket without waiting for anything, as TLS's closing message would.
func (s *Socket) Abort() {
	conn := s.Conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
	s.aborting.Do(func() { close(s.aborted) })
}

// Aborted is closed by Abort.
func (s *Socket) Aborted() <-chan struct{} { return s.aborted }

// Set is a listener's open sockets. It needs SetLimit before use.
type Set struct {
	mu    sync.Mutex
	open  map[net.Conn]*Socket
	limit int
}

// SetLimit says how many sockets may be open before Add displaces one.
func (set *Set) SetLimit(limit int) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.limit = limit; set.open == nil {
		set.open = map[net.Conn]*Socket{}
	}
}

// Add takes conn in. At the limit it aborts one of those that have waited longest, or the new one if none waits.
func (set *Set) Add(conn net.Conn) *Socket {
	s := New(conn)
	if displaced := set.add(s); displaced != nil {
		displaced.Abort()
	}
	return s
}

func (set *Set) add(s *Socket) *Socket {
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.open[s.Conn] = s; len(set.open) <= set.limit {
		return nil
	}
	displaced, sample := s, 64
	for _, other := range set.open {
		if other.waitingSince.Load() < displaced.waitingSince.Load() {
			displaced = other
		}
		if sample--; sample <= 0 && displaced != s {
			break
		}
	}
	delete(set.open, displaced.Conn)
	return displaced
}

// Find returns conn's socket, or nil once it has been displaced or removed.
func (set *Set) Find(conn net.Conn) *Socket {
	set.mu.Lock()
	defer set.mu.Unlock()
	return set.open[conn]
}

// Remove forgets conn.
func (set *Set) Remove(conn net.Conn) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.open, conn)
}

// All returns the open sockets.
func (set *Set) All() []*Socket {
	set.mu.Lock()
	defer set.mu.Unlock()
	return slices.Collect(maps.Values(set.open))
}

// AbortAll aborts the open sockets.
func (set *Set) AbortAll() {
	for _, s := range set.All() {
		s.Abort()
	}
}
