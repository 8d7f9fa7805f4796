package ui

import (
	"net"

	"github.com/valyala/fasthttp"
)

// track keeps s.conns up to date. At the limit, it closes a connection that waits for its peer to let a new one in.
func (s *Server) track(conn net.Conn, state fasthttp.ConnState) {
	switch state {
	case fasthttp.StateNew:
		s.conns.Add(conn)
	case fasthttp.StateActive, fasthttp.StateIdle: // active is only the first byte of a request
		if socket := s.conns.Find(conn); socket != nil {
			socket.AwaitPeer()
		}
	case fasthttp.StateClosed, fasthttp.StateHijacked:
		s.conns.Remove(conn)
	}
}

// keep protects c's connection until its answer is written. It reports false if it has been closed already.
func (s *Server) keep(c *fasthttp.RequestCtx) bool {
	socket := s.conns.Find(c.Conn())
	if socket != nil {
		socket.Work()
	}
	return socket != nil
}
