package dial

import (
	"context"
	"errors"
	"net"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"holdfast/internal/descriptors"
)

// whileDialling is the descriptors that a look-up takes, or a race between IPv4 and IPv6.
const whileDialling = 2

var errNoDescriptor = errors.New("too many connections are open for the limit on open files")

// sockets keeps outbound connections within their share of the descriptors.
type sockets struct {
	share int64
	room  *semaphore.Weighted
	count atomic.Int64
}

var outbound = sync.OnceValue(func() *sockets { return newSockets(descriptors.Share().Outbound) })

func newSockets(share int) *sockets {
	return &sockets{share: int64(share), room: semaphore.NewWeighted(int64(share))}
}

// Scarce reports whether idle connections should be closed, to leave descriptors for other servers.
func Scarce() bool { return outbound().count.Load() > outbound().share/2 }

// open waits for room, and connects.
func (s *sockets) open(ctx context.Context, address string) (net.Conn, error) {
	if !s.room.TryAcquire(whileDialling) && s.room.Acquire(ctx, whileDialling) != nil {
		return nil, errNoDescriptor
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		s.room.Release(whileDialling)
		return nil, err
	}
	s.room.Release(whileDialling - 1)
	s.count.Add(1)
	socket := &Socket{conn.(*net.TCPConn), sync.OnceFunc(func() {
		s.count.Add(-1)
		s.room.Release(1)
	})}
	// A library may drop it unclosed.
	runtime.AddCleanup(socket, func(release func()) { release() }, socket.release)
	return socket, nil
}

// Socket is what lies under each connection that Dial returns.
type Socket struct {
	*net.TCPConn
	release func()
}

// Close implements net.Conn.
func (s *Socket) Close() error {
	defer s.release()
	return s.TCPConn.Close()
}
