package ingest

import (
	"context"
	"io"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Pieces double in size, so a sender is never charged much more than it has
// sent. The first is free: a body that fits it waits for nothing.
const (
	firstPiece = 32 << 10
	maxPiece   = 256 << 10
)

// chunked is the size that fasthttp gives a body which declares none.
const chunked = -1

// body is a request's body, and what it holds of the budget until it is freed.
type body struct {
	bytes  []byte
	direct int64
	joined int64
	spool  *spool
}

// receive reads a body of the given size, or a chunked one of up to limit bytes.
// With a reason for refusing it there is nothing to free.
func (b *budget) receive(c *conn, stream io.Reader, size int, limit int64) (body, Reason) {
	defer c.Work()
	switch {
	case size == 0:
		return body{}, ""
	case size == chunked || size > smallBody || !b.takeDirect(size):
		return b.receiveSpooled(c, stream, size, limit)
	}
	whole := body{bytes: make([]byte, size), direct: int64(size)}
	c.AwaitPeer()
	for got, paced := 0, 0; got < size; {
		if got-paced >= maxPiece {
			paced = got
			c.extendRead()
		}
		n, err := stream.Read(whole.bytes[got:])
		if got += n; err != nil && got < size {
			b.free(whole)
			return body{}, BodyIncomplete
		}
	}
	return whole, ""
}

func (b *budget) free(whole body) {
	b.direct.Add(-whole.direct)
	if whole.joined > 0 {
		b.joined.Release(whole.joined)
	}
	if whole.spool != nil {
		b.release(whole.spool)
	}
}

// spool is a body that is arriving, in pieces that are charged as they fill. Were the declared size
// reserved instead, the hostile benchmark's stalled senders would keep all twenty of its uploads out.
//
// The pieces are mapped outside the Go heap, where a page costs nothing until it is written and is given back
// at once. That holds the bound of 300 MB: on the heap, the case all-stalled takes 338 MB in place of 282.
type spool struct {
	account
	conn    *conn
	evicted atomic.Bool
	heard   atomic.Bool // since the last sweep
	pieces  [][]byte
	size    int64
}

func (b *budget) receiveSpooled(c *conn, stream io.Reader, size int, limit int64) (body, Reason) {
	s := &spool{conn: c}
	var whole body
	defer func() {
		for len(s.pieces) > 0 {
			s.dropPiece()
		}
		if whole.spool == nil {
			b.release(s)
		}
	}()
	if refusal := b.fill(s, stream, size, limit); refusal != "" {
		return body{}, refusal
	}
	b.arrived(s)
	if s.size <= smallBody {
		whole.spool = s // its charge now stands for the copy
	} else {
		c.Work()
		whole.joined = min(s.size, joinedBytes)
		_ = b.joined.Acquire(context.Background(), whole.joined) // its holders wait only for the store
	}
	whole.bytes = make([]byte, 0, s.size)
	for len(s.pieces) > 0 {
		whole.bytes = append(whole.bytes, s.pieces[0]...)
		s.dropPiece()
	}
	return whole, ""
}

func (s *spool) dropPiece() {
	_ = unix.Munmap(s.pieces[0][:cap(s.pieces[0])]) // fails only for what was never mapped
	s.pieces = s.pieces[1:]
}

func (b *budget) fill(s *spool, stream io.Reader, size int, limit int64) Reason {
	for charge := 0; ; charge = int(min(s.size, maxPiece)) {
		if !b.charge(s, charge) {
			return Busy
		}
		const readWrite, private = unix.PROT_READ | unix.PROT_WRITE, unix.MAP_ANON | unix.MAP_PRIVATE
		piece, err := unix.Mmap(-1, 0, max(charge, firstPiece), readWrite, private)
		if err != nil {
			return Busy
		}
		got := 0
		for got < len(piece) && err == nil && s.size <= limit {
			var n int
			n, err = stream.Read(piece[got:])
			got, s.size = got+n, s.size+int64(n)
			s.heard.Store(true)
		}
		s.pieces = append(s.pieces, piece[:got])
		switch {
		case s.size > limit:
			return BodyTooLarge
		case err == nil:
		// fasthttp gives EOF for a declared body that is cut short, and wraps it for a cut chunk.
		case err == io.EOF && (size == chunked || s.size == int64(size)): //nolint:errorlint // a wrapped EOF is no end
			return ""
		case s.evicted.Load():
			return Busy
		case size == chunked && !s.conn.cut: // the bytes came, and are no chunks
			return Malformed
		default:
			return BodyIncomplete
		}
	}
}
