package ingest

import (
	"bytes"
	"crypto/tls"
	"io"
	"math"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"holdfast/internal/clock"
)

// A refused sender may go on uploading for lingerLimit, with pauses of lingerPause.
const (
	lingerLimit = 30 * time.Second
	lingerPause = 2 * time.Second
)

// working is the waitingSince of a connection that waits for Holdfast, and not for its sender.
const working = math.MaxInt64

// conn is a sender's connection.
type conn struct {
	net.Conn
	conns    *connections
	peer     netip.Addr
	peerText string

	// waitingSince is the uptime when the sender last completed a step.
	waitingSince atomic.Int64
	// unread says that the sender may still be writing a request that has been answered.
	unread atomic.Bool

	aborting sync.Once
	aborted  chan struct{}

	// fasthttp forgets a head that overflows its buffer, so one that comes in parts is kept here.
	inHead bool
	head   []byte
	replay []byte // is read again, ahead of the socket
	long   bool   // has been handed to the server for long heads
}

func newConn(socket net.Conn, conns *connections) *conn {
	c := &conn{Conn: socket, conns: conns, inHead: true, aborted: make(chan struct{})}
	if address, ok := socket.RemoteAddr().(*net.TCPAddr); ok {
		c.peer = plain(address.AddrPort().Addr())
		c.peerText = c.peer.String()
	}
	c.awaitSender()
	return c
}

func (c *conn) awaitSender() { c.waitingSince.Store(int64(clock.System{}.Uptime())) }

// extendRead gives the sender time for the next step of its body.
func (c *conn) extendRead() {
	c.awaitSender()
	_ = c.SetReadDeadline(time.Now().Add(readTimeout)) // a failure fails the read too
}

func (c *conn) beginRequest() {
	c.inHead, c.head = false, nil
	c.waitingSince.Store(working)
}

func (c *conn) endRequest() {
	c.inHead = true
	c.awaitSender()
}

// rewind makes the head that overflowed the usual buffer readable again. That
// fails only if its start was pipelined behind another request.
func (c *conn) rewind() bool {
	if len(c.head) != usualHead {
		return false
	}
	c.inHead, c.replay, c.long = false, c.head, true
	return true
}

func (c *conn) Read(p []byte) (int, error) {
	if len(c.replay) > 0 {
		n := copy(p, c.replay)
		c.replay = c.replay[n:]
		return n, nil
	}
	n, err := c.Conn.Read(p)
	if c.inHead {
		if c.inHead = len(c.head) < usualHead && !bytes.Contains(p[:n], []byte("\r\n\r\n")); c.inHead {
			c.head = append(c.head, p[:n]...)
		}
	}
	return n, err
}

// Close first reads off what a refused sender is still writing. Closing on
// unread bytes resets the connection, which can destroy the answer.
func (c *conn) Close() error {
	defer c.conns.remove(c)
	if c.unread.Swap(false) {
		if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite() // a failure ends the reads too
		}
		c.awaitSender()
		for end := time.Now().Add(lingerLimit); time.Now().Before(end); {
			_ = c.SetReadDeadline(time.Now().Add(lingerPause))
			if n, _ := io.CopyN(io.Discard, c.Conn, 1<<20); n == 0 {
				break
			}
		}
	}
	return c.Conn.Close()
}

// abort closes the socket without waiting for anything, as the farewell of TLS would.
func (c *conn) abort() {
	socket := c.Conn
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	_ = socket.Close()
	c.aborting.Do(func() { close(c.aborted) })
}
