package ui_test

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/ui"
)

// pipes is a listener whose connections have no buffers: a write returns once the server has read it.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

func TestAnUploadsWaitForItsTurnDoesNotCountAgainstIt(t *testing.T) {
	const size, withoutTurn = 1 << 20, 512<<10 + 1
	server, listener := ui.New(ui.Options{
		Ops: newWorld(t, ui.Options{}).ops, Token: func() string { return "the-token" },
		Console: func(c *fasthttp.RequestCtx) { c.SetStatusCode(204) },
	}), make(pipes)
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	defer func() {
		if err := errors.Join(server.Shutdown(t.Context()), <-served); err != nil {
			t.Error(err)
		}
	}()
	begin := func(sent int) (client, accepted net.Conn) {
		client, accepted = net.Pipe()
		listener <- accepted
		must(fmt.Fprintf(client, "POST /upload HTTP/1.1\r\nHost: x\r\nConnection: close\r\n"+
			"Authorization: Bearer the-token\r\nContent-Length: %d\r\n\r\n", size))
		must(client.Write(make([]byte, sent)))
		return client, accepted
	}
	finish := func(client net.Conn, sent int) {
		defer client.Close()
		go func() { _, _ = client.Write(make([]byte, size-sent)) }() // a failure shows in the answer
		answer, err := http.ReadResponse(bufio.NewReader(client), nil)
		if err != nil {
			t.Fatal(err)
		}
		if answer.Body.Close(); answer.StatusCode != 204 {
			t.Errorf("answered %s", answer.Status)
		}
	}

	first, _ := begin(size - 1)
	second, waiting := begin(withoutTurn)
	if err := waiting.SetReadDeadline(time.Unix(1, 0)); err != nil { // its time runs out
		t.Error(err)
	}
	finish(first, size-1)
	finish(second, withoutTurn)
}
