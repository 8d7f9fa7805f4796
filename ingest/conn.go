package ingest

import (
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"holdfast/internal/sockets"
	"holdfast/internal/webhook"
)

// A refused sender may go on uploading for lingerLimit, with pauses of lingerPause.
const (
	lingerLimit = 30 * time.Second
	lingerPause = 2 * time.Second
)

// conn is a sender's connection.
type conn struct {
	*sockets.Socket
	conns    *sockets.Set
	peer     netip.Addr
	peerText string

	// unread says that the sender may still be writing a request that has been answered.
	unread atomic.Bool

	frame framing
	cut   bool // a read of the socket has failed during this request
	long  bool // has been handed to the server for long heads
	// lengthless is the head of the request before, if it was taken as having no body for want of a length.
	lengthless *webhook.Request
}

func newConn(socket *sockets.Socket, conns *sockets.Set) *conn {
	c := &conn{Socket: socket, conns: conns}
	if address, ok := socket.RemoteAddr().(*net.TCPAddr); ok {
		c.peer = plain(address.AddrPort().Addr())
		c.peerText = c.peer.String()
	}
	return c
}

// extendRead gives the sender time for the next step of its body.
func (c *conn) extendRead() {
	c.AwaitPeer()
	_ = c.SetReadDeadline(time.Now().Add(readTimeout)) // a failure fails the read too
}

func (c *conn) beginRequest() {
	c.lengthless, c.cut = nil, false
	c.Work()
}

func (c *conn) endRequest() {
	c.frame.expectHead()
	c.AwaitPeer()
}

func (c *conn) Read(p []byte) (int, error) {
	f := &c.frame
	if unread := f.unread(); len(unread) > 0 && len(p) > 0 {
		n := copy(p, unread[:f.pass(unread[:min(len(unread), len(p))], len(p))])
		f.next += n
		return n, nil
	}
	n, err := c.Conn.Read(p)
	if c.cut = c.cut || err != nil; n == 0 {
		return 0, err
	}
	passed := f.pass(p[:n], len(p))
	if passed < n {
		f.keep(p[passed:n])
		err = nil // the next read of the socket gives it again
	}
	return passed, err
}

// Close first reads off what a refused sender is still writing. Closing on
// unread bytes resets the connection, which can destroy the answer.
func (c *conn) Close() error {
	defer c.conns.Remove(c.Conn)
	if c.unread.Swap(false) {
		if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite() // a failure ends the reads too
		}
		c.AwaitPeer()
		for end := time.Now().Add(lingerLimit); time.Now().Before(end); {
			_ = c.SetReadDeadline(time.Now().Add(lingerPause))
			if n, _ := io.CopyN(io.Discard, c.Conn, 1<<20); n == 0 {
				break
			}
		}
	}
	return c.Conn.Close()
}
