package push_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/testkit/leaktest"
	"holdfast/scheduler/transport"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func TestHangUpIsRetriedOnlyOnAUsedConnectionAndOnlyOnce(t *testing.T) {
	s := serve(t, func(p *peer) {
		p.request()
		if p.number <= 2 {
			p.say(ok)
			p.request()
		}
	})
	client := open(t, destination(t, s.url(), patient))
	send := func(connections int32) transport.Result {
		t.Helper()
		r := client.Send(t.Context(), post("x"))
		if got := s.connections.Load(); got != connections {
			t.Fatalf("%d connections so far, want %d", got, connections)
		}
		return r
	}
	wantStatus(t, send(1), 200, "ok")
	wantStatus(t, send(2), 200, "ok")
	wantFailure(t, send(3), transport.Reset, true)
	wantFailure(t, send(4), transport.Reset, true)
}

func TestHalfAnAnswerIsNotRetried(t *testing.T) {
	s := serve(t, func(p *peer) { p.request(); p.say(ok); p.request(); p.say("HTTP/1.1 2") })
	client := open(t, destination(t, s.url(), patient))
	wantStatus(t, client.Send(t.Context(), post("")), 200, "ok")
	wantFailure(t, client.Send(t.Context(), post("")), transport.Reset, true)
}

func TestReachedSurvivesAFailedRedial(t *testing.T) {
	second, gone := make(chan struct{}), make(chan struct{})
	s := serve(t, func(p *peer) { p.request(); p.say(ok); p.request(); close(second); <-gone })
	client := open(t, destination(t, s.url(), patient))
	wantStatus(t, client.Send(t.Context(), post("")), 200, "ok")
	ctx, stopLane := context.WithCancel(t.Context())
	go func() { <-second; stopLane(); s.Close(); close(gone) }()
	wantFailure(t, client.Send(ctx, post("")), transport.Connect, true)
}

func TestConnectionTimedOutByTheServerIsNotUsed(t *testing.T) {
	idle, left := make(chan struct{}), make(chan struct{})
	s := serve(t, func(p *peer) {
		p.request()
		p.say(ok)
		<-idle
		p.say("HTTP/1.1 408 T\r\nConnection: close\r\n\r\n")
		close(left)
	})
	client := open(t, destination(t, s.url(), patient))
	wantStatus(t, client.Send(t.Context(), post("")), 200, "ok")
	close(idle)
	<-left
	s.Close()
	time.Sleep(20 * time.Millisecond) // only a connection that has been idle is checked
	wantFailure(t, client.Send(t.Context(), post("")), transport.Connect, false)
}

func TestSilence(t *testing.T) {
	s := serve(t, func(p *peer) { <-p.done })
	wantFailure(t, open(t, destination(t, s.url(), brief)).Send(t.Context(), post("")), transport.Timeout, true)
	secure := strings.Replace(s.url(), "http", "https", 1)
	wantFailure(t, open(t, destination(t, secure, brief)).Send(t.Context(), post("")), transport.Timeout, false)
}

func TestStoppingLane(t *testing.T) {
	t.Run("leaves an unsent message", func(t *testing.T) {
		ctx, stopLane := context.WithCancel(t.Context())
		s := serve(t, func(p *peer) { stopLane(); <-p.done })
		client := open(t, destination(t, "https://"+s.Addr().String(), patient))
		if r := client.Send(ctx, post("")); !r.Unsent || r.Failure != "" {
			t.Errorf("got %+v", r)
		}
	})
	t.Run("finishes a sent one", func(t *testing.T) {
		ctx, stopLane := context.WithCancel(t.Context())
		s := serve(t, func(p *peer) { p.request(); stopLane(); p.say(ok) })
		wantStatus(t, open(t, destination(t, s.url(), patient)).Send(ctx, post("")), 200, "ok")
	})
}

func TestConcurrentSendsOverMutualTLS(t *testing.T) {
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
		_, _ = w.Write(body)
	}))
	s.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	s.StartTLS()
	defer s.Close()
	d := destination(t, s.URL, patient)
	d.ClientTLS = &tls.Config{RootCAs: x509.NewCertPool()}
	d.ClientTLS.RootCAs.AddCert(s.Certificate())
	wantFailure(t, open(t, d).Send(t.Context(), post("")), transport.TLS, true)

	d.ClientTLS.Certificates = s.TLS.Certificates
	client := open(t, d)
	var senders sync.WaitGroup
	for sender := range 8 {
		senders.Go(func() {
			for i := range 20 {
				body := strings.Repeat(strconv.Itoa(sender*100+i), i*i*30)
				r := client.Send(t.Context(), post(body))
				if r.Status != 200 || string(r.Body) != body[:min(len(body), transport.MaxResponseBody)] {
					t.Errorf("got %d %q %.20q for %.20q", r.Status, r.Detail, r.Body, body)
				}
			}
		})
	}
	senders.Wait()
	wantStatus(t, client.Send(t.Context(), post("x")), 200, "x")
}

// BenchmarkSend sets Send beside a bare HostClient. Both include the server's work.
func BenchmarkSend(b *testing.B) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	defer listener.Close()
	go func() { _ = fasthttp.Serve(listener, func(c *fasthttp.RequestCtx) { c.SetBodyString("ok") }) }()
	address := listener.Addr().String()
	m := post(strings.Repeat("x", 2048))
	for i := range 12 {
		m.Headers = append(m.Headers, headers("X-Header-"+strconv.Itoa(i), strings.Repeat("v", 32))...)
	}
	b.Run("push", func(b *testing.B) {
		client := open(b, destination(b, "http://"+address+"/hooks", patient))
		b.ReportAllocs()
		for b.Loop() {
			if r := client.Send(b.Context(), m); r.Status != 200 {
				b.Fatal(r)
			}
		}
	})
	b.Run("HostClient", func(b *testing.B) {
		client := &fasthttp.HostClient{Addr: address}
		var request fasthttp.Request
		var response fasthttp.Response
		b.ReportAllocs()
		for b.Loop() {
			request.Reset()
			request.Header.SetMethod(m.Method)
			request.SetRequestURI("http://" + address + "/hooks")
			for _, h := range m.Headers {
				request.Header.Add(h.Name, h.Value)
			}
			request.SetBodyRaw(m.Body)
			if err := client.Do(&request, &response); err != nil {
				b.Fatal(err)
			}
		}
	})
}
