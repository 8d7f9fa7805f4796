package brokertest

import (
	"crypto/tls"
	"net"
	"sync/atomic"
	"testing"
)

// Proxy stands between a client and a server on loopback, to be the network that fails.
type Proxy struct {
	Address string
	// Stalled makes every connection that carries data go silent for good, without closing.
	Stalled atomic.Bool
	// Down makes the proxy hang up on every connection that is new or carries data.
	Down atomic.Bool
}

// NewProxy forwards to target until the test ends. It speaks TLS to clients unless serverTLS is nil.
func NewProxy(t testing.TB, target string, serverTLS *tls.Config) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	p := &Proxy{Address: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if serverTLS != nil {
				client = tls.Server(client, serverTLS)
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			go p.copy(t.Context().Done(), client, server)
			go p.copy(t.Context().Done(), server, client)
		}
	}()
	return p
}

func (p *Proxy) copy(testEnded <-chan struct{}, to, from net.Conn) {
	defer to.Close()
	defer from.Close()
	buffer := make([]byte, 32<<10)
	for !p.Down.Load() {
		n, err := from.Read(buffer)
		if p.Stalled.Load() {
			<-testEnded
			return
		}
		if err != nil || p.Down.Load() {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
