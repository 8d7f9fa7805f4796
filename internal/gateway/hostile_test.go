package gateway_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/scheduler/transport"
)

func TestHostilePayloadDiesAloneAndOnlyOnce(t *testing.T) {
	slow(t)
	var member bytes.Buffer
	zipper := gzip.NewWriter(&member)
	_, _ = zipper.Write(make([]byte, 1<<20))
	check(t, zipper.Close())

	for _, c := range []struct{ name, connection, encoding, body, detail string }{
		{"gzip bomb", `filter = '.body.ok'`, "gzip", strings.Repeat(member.String(), 10_000), "over the 4.0 MiB"},
		{"deep arrays", `filter = '.body.ok'`, "", strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000), "nested over"},
		{"deep objects", `filter = '.body.ok'`, "", strings.Repeat(`{"ok":`, 100_000) + "1" + strings.Repeat("}", 100_000), "nested over"},
		{"repeated string", `transform = '.body.price * .body.n'`, "", `{"price":"9.99","n":100000000}`, "of memory"},
	} {
		t.Run(c.name, func(t *testing.T) {
			g, app := start(t, "", c.connection)
			r := g.Event("src", []byte(c.body))
			if c.encoding != "" {
				r.Headers.Set("Content-Encoding", c.encoding)
			}
			id := g.Post(r)
			dead := g.AwaitState(id, event.Dead)
			if !strings.Contains(dead.Detail, c.detail) {
				t.Errorf("it died of %q", dead.Detail)
			}
			g.Clock.Advance(time.Second)
			g.Restart()
			g.AwaitState(g.Send("src", `{"ok":true,"price":2,"n":3}`), event.Delivered)
			if again := g.Delivery(id); again.State != event.Dead || !again.ChangedAt.Equal(dead.ChangedAt) || len(app.Received()) != 1 {
				t.Errorf("after a restart it is %+v, and %d were sent", again, len(app.Received()))
			}
		})
	}
}

// misbehave returns the address of a destination that hands each connection to script.
func misbehave(t *testing.T, script func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				script(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// forEver answers a request with start, and then with more until the gateway hangs up.
func forEver(start, more string, pause time.Duration) func(net.Conn) {
	return func(conn net.Conn) {
		_, err := http.ReadRequest(bufio.NewReader(conn))
		for text := start; err == nil; text = more {
			_, err = io.WriteString(conn, text)
			time.Sleep(pause)
		}
	}
}

func TestHostileDestinationCostsOneBoundedAttempt(t *testing.T) {
	slow(t)
	const ok, drip = "HTTP/1.1 200 OK\r\n", 20 * time.Millisecond
	filler := strings.Repeat("a", 0x1000)
	for _, c := range []struct {
		name, scheme, timeout string
		script                func(net.Conn)
		failure               transport.Failure
	}{
		{"endless body", "http", "1m", forEver(ok+"\r\n", filler, 0), ""},
		{"endless chunks", "http", "1m", forEver(ok+"Transfer-Encoding: chunked\r\n\r\n", "1000\r\n"+filler+"\r\n", 0), ""},
		{"dripping body", "http", "10m", forEver(ok+"Content-Length: 1000000\r\n\r\n", "a", 10*drip), ""},
		{"dripping head", "http", "1s", forEver(ok+"X-Slow: ", "a", drip), transport.Timeout},
		{"huge header", "http", "1m", forEver(ok+"X-Huge: ", filler, 0), transport.BadResponse},
		{"endless headers", "http", "1m", forEver(ok, "X-Again: a\r\n", 0), transport.BadResponse},
		{"silent TLS peer", "https", "1s", func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }, transport.Timeout},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			hungUp := make(chan struct{})
			address := misbehave(t, func(conn net.Conn) {
				c.script(conn)
				close(hungUp)
			})
			g := gatewaytest.Start(t, pipeline(&gatewaytest.App{URL: c.scheme + "://" + address}, "timeout = '"+c.timeout+"'", ""))
			d := g.AwaitAttempt(g.Send("src", ""), 1)
			if d.Last.Failure != string(c.failure) || (d.State == event.Delivered) != (c.failure == "") {
				t.Errorf("it is %s after %+v", d.State, d.Last)
			}
			select {
			case <-hungUp:
			case <-time.After(time.Minute):
				t.Error("the connection is still open")
			}
		})
	}
}

// The faults are planted in the running configuration, where a nil makes the code that uses it panic.
func TestPanicInOneRequestIsAnsweredAndOthersGoOn(t *testing.T) {
	g, _ := start(t, "", "[sources.faulty]\nprovider = 'github'\nsecret = 'another-secret'")
	wire := gatewaytest.Wire(g.Event("faulty", nil))
	g.Config().Sources["faulty"].Verifier = nil
	for range 2 {
		if status, _, err := gatewaytest.Exchange(g.IngestURL(), wire); status/100 != 5 {
			t.Fatalf("answered %d, %v", status, err)
		}
		g.AwaitState(g.Send("src", ""), event.Delivered)
	}
}

func TestPanicInOneTransformIsNotRepeatedAfterARestart(t *testing.T) {
	g, app := start(t, "", "transform = '.body'")
	g.AwaitState(g.Send("src", `"before"`), event.Delivered)
	g.Config().Connections["conn"].Rule = nil
	flood(t, g, 1, toApp)
	g.Await("its death", func() bool { return g.Count(event.Dead) == 1 })
	g.Restart()
	g.AwaitState(g.Send("src", `"after"`), event.Delivered)
	if got := strings.Join(app.Bodies(), " "); got != "before after" || g.Count(event.Dead) != 1 {
		t.Errorf("%s were sent", got)
	}
}
