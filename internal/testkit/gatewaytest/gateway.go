// Package gatewaytest runs whole gateways for tests: real sockets on loopback,
// Pebble on a disk that can lose power, and a clock that the test moves.
package gatewaytest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/gateway"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/webhook"
	"holdfast/scheduler/transport/kinds"
)

// Epoch is where a test's clock starts.
var Epoch = time.Date(2027, 1, 4, 3, 0, 0, 0, time.UTC)

// Gateway is a gateway under test. It survives its own restarts.
type Gateway struct {
	*gateway.Gateway
	Clock *clock.Fake
	Disk  *disktest.Disk
	File  string // the configuration
	// Extra lengthens every wait, for what takes real time: a browser, or an election among brokers.
	Extra time.Duration

	t testing.TB
}

// Start runs a gateway on free ports. text is the configuration, without data_dir, listen and admin.listen.
func Start(t testing.TB, text string) *Gateway {
	t.Helper()
	g := &Gateway{t: t, Clock: clock.NewFake(Epoch), Disk: disktest.New()}
	g.File = filepath.Join(t.TempDir(), "holdfast.toml")
	g.Write(text)
	g.start()
	t.Cleanup(func() {
		g.Kill()
		g.Clock.Advance(time.Hour) // so that leases which are still out expire
	})
	return g
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Write replaces the configuration file.
func (g *Gateway) Write(text string) {
	g.t.Helper()
	Check(g.t, os.WriteFile(g.File, []byte("listen = '127.0.0.1:0'\nadmin.listen = '127.0.0.1:0'\n"+text), 0o600))
}

// Reconfigure replaces the configuration file and reloads it.
func (g *Gateway) Reconfigure(text string) {
	g.t.Helper()
	g.Write(text)
	Check(g.t, g.Reload())
}

func (g *Gateway) start() {
	g.t.Helper()
	load := func() (*config.Config, error) { return config.Load(g.File, kinds.All) }
	cfg, err := load()
	Check(g.t, err)
	started, err := gateway.Start(gateway.Options{
		Config: cfg, Load: load, Clock: g.Clock, FS: g.Disk.FS(),
		Random: rand.New(rand.NewPCG(1, 2)), Log: slog.New(slog.DiscardHandler),
	})
	Check(g.t, err)
	g.Gateway = started // only now, since the cleanup stops it
}

// Kill stops the gateway without waiting for attempts in flight.
func (g *Gateway) Kill() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = g.Stop(ctx) // a test may have broken the disk on purpose
}

// Restart stops the gateway in good order and starts it again.
func (g *Gateway) Restart() {
	g.t.Helper()
	g.RestartAfter(func() {})
}

// RestartAfter is Restart with something that happens while the gateway is stopped.
func (g *Gateway) RestartAfter(meanwhile func()) {
	g.t.Helper()
	Check(g.t, g.Stop(context.Background()))
	meanwhile()
	g.start()
}

// PowerCut starts the gateway again from what its disk had synced.
func (g *Gateway) PowerCut() {
	g.t.Helper()
	g.BootFrom(g.Disk.PowerCut(nil))
}

// BootFrom abandons the gateway and starts it again on another disk.
func (g *Gateway) BootFrom(disk *disktest.Disk) {
	g.t.Helper()
	g.Kill()
	g.Disk = disk
	g.start()
}

// Event returns a signed request for a source. A nil body makes one up, with a fresh event ID.
func (g *Gateway) Event(source string, body []byte) *webhook.Request {
	g.t.Helper()
	s := g.Config().Sources[source]
	r, err := s.Verifier.Sample(s.Path, body, "", g.Clock.Now())
	Check(g.t, err)
	return r
}

// Wire returns r as it goes over a connection.
func Wire(r *webhook.Request) []byte {
	head := fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: holdfast.test\r\nContent-Length: %d\r\n",
		r.Method, r.Target(), len(r.Body))
	for _, h := range r.Headers {
		head = fmt.Appendf(head, "%s: %s\r\n", h.Name, h.Value)
	}
	return append(append(head, "\r\n"...), r.Body...)
}

// Exchange writes raw bytes to a listener, and returns the answer's status and request ID.
func Exchange(url string, wire []byte) (status int, id event.ID, err error) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err != nil {
		return 0, id, err
	}
	defer conn.Close()
	if _, err := conn.Write(wire); err != nil {
		return 0, id, err
	}
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0, id, err
	}
	defer answer.Body.Close()
	id, _ = event.ParseID(answer.Header.Get("Holdfast-Request-Id")) // refusals carry none
	_, err = io.Copy(io.Discard, answer.Body)
	return answer.StatusCode, id, err
}

// Post sends a request that must be acknowledged, and returns the ID of its first delivery.
func (g *Gateway) Post(r *webhook.Request) event.DeliveryID {
	g.t.Helper()
	status, id, err := Exchange(g.IngestURL(), Wire(r))
	if err != nil || status/100 != 2 {
		g.t.Fatalf("the request was answered %d, %v", status, err)
	}
	return event.DeliveryID{Request: id}
}

// Send posts a signed event with the given body, or a made-up one for "".
func (g *Gateway) Send(source, body string) event.DeliveryID {
	g.t.Helper()
	if body == "" {
		return g.Post(g.Event(source, nil))
	}
	return g.Post(g.Event(source, []byte(body)))
}

// Delivery returns a delivery as it stands.
func (g *Gateway) Delivery(id event.DeliveryID) event.Delivery {
	g.t.Helper()
	d, err := g.Store.Delivery(id)
	Check(g.t, err)
	return d
}

// Count returns how many deliveries are in a state.
func (g *Gateway) Count(state event.DeliveryState) (n int) {
	for _, totals := range g.Store.Totals().Destinations {
		n += int(totals.ByState()[state.String()])
	}
	return n
}

// Await waits for other goroutines to make done true, while the clock stands still.
// It gives up as package await does, counting from the last change in the store's counts.
func (g *Gateway) Await(what string, done func() bool) {
	g.t.Helper()
	g.Run(0, what, done)
}

// Run is Await with the clock moving by step each time it looks.
func (g *Gateway) Run(step time.Duration, what string, done func() bool) {
	g.t.Helper()
	wait := await.Wait{Extra: g.Extra}
	for counts := g.Store.Totals(); !done(); {
		g.Clock.Advance(step)
		if !wait.Pause() {
			g.t.Fatalf("still waiting for %s; counts %v; lanes %+v", what, counts, g.Scheduler.Lanes())
		}
		if step > 0 {
			await.Lull()
		}
		if now := g.Store.Totals(); !reflect.DeepEqual(now, counts) {
			counts = now
			wait.Progressed()
		}
	}
}

// AwaitState waits for a delivery to reach a state, and returns it.
func (g *Gateway) AwaitState(id event.DeliveryID, state event.DeliveryState) event.Delivery {
	g.t.Helper()
	g.Await(id.String()+" to be "+state.String(), func() bool { return g.Delivery(id).State == state })
	g.AwaitCommits() // the counts follow a moment after the record
	return g.Delivery(id)
}

// AwaitAttempt waits for a delivery's nth attempt to be stored, and returns the delivery.
func (g *Gateway) AwaitAttempt(id event.DeliveryID, n int) event.Delivery {
	g.t.Helper()
	g.Await(fmt.Sprintf("attempt %d of %s", n, id), func() bool { return g.Delivery(id).Last.Number >= n })
	g.AwaitCommits()
	return g.Delivery(id)
}

// AwaitCommits returns once the store has committed, and the lanes have heard of, all that was handed to it.
func (g *Gateway) AwaitCommits() {
	g.t.Helper()
	Check(g.t, g.Store.Barrier())
}
