package push_test

import (
	"bufio"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/webhook"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/push"
)

const (
	ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	// patient is the timeout of tests that do not wait for it.
	patient = time.Minute
	brief   = 500 * time.Millisecond
)

// peer is the server's end of one connection.
type peer struct {
	net.Conn
	reader *bufio.Reader
	number int // from 1, in order of arrival
	done   <-chan struct{}
}

// head reads a request up to its body, or returns "" when the client has left.
func (p *peer) head() (head string, length int) {
	for !strings.HasSuffix(head, "\r\n\r\n") {
		line, err := p.reader.ReadString('\n')
		if err != nil {
			return "", 0
		}
		if value, found := strings.CutPrefix(line, "Content-Length: "); found {
			length, _ = strconv.Atoi(strings.TrimSpace(value))
		}
		head += line
	}
	return head, length
}

func (p *peer) request() string {
	head, length := p.head()
	body := make([]byte, length)
	n, _ := io.ReadFull(p.reader, body)
	return head + string(body[:n])
}

func (p *peer) say(text string) bool {
	_, err := io.WriteString(p, text)
	return err == nil
}

type server struct {
	net.Listener
	connections atomic.Int32
}

func serve(t *testing.T, script func(*peer)) *server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return serveOn(t, listener, script)
}

func serveOn(t *testing.T, listener net.Listener, script func(*peer)) *server {
	s := &server{Listener: listener}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p := &peer{conn, bufio.NewReader(conn), int(s.connections.Add(1)), t.Context().Done()}
			running.Go(func() {
				defer conn.Close()
				script(p)
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return s
}

// url has a secret in every part that an error must not show.
func (s *server) url() string { return "http://u:canary@" + s.Addr().String() + "/canary?canary" }

type target struct {
	config.Server
	timeout time.Duration
}

func destination(t testing.TB, rawURL string, timeout time.Duration) *target {
	t.Helper()
	u, err := url.Parse(rawURL)
	if err != nil {
		t.Fatal(err)
	}
	return &target{config.Server{URL: config.Endpoint{URL: u}}, timeout}
}

func open(t testing.TB, d *target) transport.Transport {
	client := push.Settings{Server: d.Server}.Open(&config.Destination{Timeout: d.timeout}, nil)
	t.Cleanup(client.Close)
	return client
}

func post(body string) *transport.Message {
	return &transport.Message{Request: webhook.Request{Method: "POST", Body: []byte(body)}}
}

func wantStatus(t *testing.T, r transport.Result, status int, body string) {
	t.Helper()
	if r.Status != status || string(r.Body) != body || r.Failure != "" || r.Unsent {
		t.Fatalf("got %d %.40q (%d bytes) %q %q, want %d %.40q", r.Status, r.Body, len(r.Body), r.Failure, r.Detail,
			status, body)
	}
}

func wantFailure(t *testing.T, r transport.Result, failure transport.Failure, reached bool) {
	t.Helper()
	if r.Failure != failure || r.Reached != reached || r.Status != 0 || r.Unsent {
		t.Fatalf("got %+v, want %q with Reached %t", r, failure, reached)
	}
	if r.Detail == "" || strings.Contains(r.Detail, "canary") {
		t.Fatalf("Detail is %q", r.Detail)
	}
}
