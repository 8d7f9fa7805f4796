package ingest

import (
	"errors"
	"io"
	"net"

	"github.com/valyala/fasthttp"
)

// unreadable answers what fasthttp could not read. Left alone, the status would be 200.
func (s *Server) unreadable(ctx *fasthttp.RequestCtx, err error) {
	x := exchange{ctx: ctx, conn: ctx.Conn().(*conn)}
	_, overflow := errors.AsType[*fasthttp.ErrSmallBuffer](err)
	_, broken := errors.AsType[net.Error](err)
	switch {
	case x.conn.lateBody():
		x.sent = *x.conn.lengthless
		s.begin(&x)
		s.turnAway(&x, LengthRequired)
	case overflow && !x.conn.long:
		if s.serveLongHead(x.conn) {
			return // the connection is closed, so nothing more is written
		}
		x.arrival = s.arrive(x.conn.peerText)
		s.turnAway(&x, Busy)
	case overflow:
		x.sent = readPartialHead(x.conn.frame.headText())
		s.begin(&x)
		s.turnAway(&x, HeadersTooLarge)
	case broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		x.sent = readPartialHead(x.conn.frame.headText())
		if s.begin(&x); x.source == nil {
			refuse(ctx, BodyIncomplete)
		} else {
			s.turnAway(&x, BodyIncomplete)
		}
		return
	default:
		x.sent = readPartialHead(x.conn.frame.headText())
		s.begin(&x)
		s.turnAway(&x, Malformed)
	}
	x.conn.unread.Store(true)
}

// serveLongHead serves the request whose head overflowed the usual buffer, if it can, and closes c.
func (s *Server) serveLongHead(c *conn) bool {
	defer s.longHeadCount.Add(-1)
	if s.longHeadCount.Add(1) > maxLongHeads {
		return false
	}
	c.long, c.lengthless = true, nil
	c.frame.rewind()
	_ = s.longHeads.ServeConn(c) // its handlers have reported what went wrong
	return true
}
