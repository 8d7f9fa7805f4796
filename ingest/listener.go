package ingest

import (
	"net"
	"sync"

	"holdfast/internal/sockets"
)

// maxConnections bounds the memory that connections take, at about 20 KB each.
const maxConnections = 8192

// listener hands fasthttp a *conn for each connection.
type listener struct {
	net.Listener
	conns   *sockets.Set
	closing sync.Once
	stopped chan struct{} // closed once nothing more is accepted
}

func (l *listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return newConn(l.conns.Add(socket), l.conns), nil
}

func (l *listener) Close() (err error) {
	l.closing.Do(func() { err = l.Listener.Close() })
	return err
}
