package ui

import (
	"net"

	"github.com/valyala/fasthttp"
)

// track keeps s.conns, in which a connection makes way unless its request is being answered.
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

// keep spares c's connection until its answer is written. It reports false if that has made way already.
func (s *Server) keep(c *fasthttp.RequestCtx) bool {
	socket := s.conns.Find(c.Conn())
	if socket != nil {
		socket.Work()
	}
	return socket != nil
}
