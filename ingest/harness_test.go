package ingest

import (
	"bufio"
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/leaktest"
	"holdfast/internal/webhook"
	"holdfast/scheduler/transport/kinds"
	"holdfast/wal"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

// patience bounds every wait on a socket; no passing test takes it.
const patience = 2 * time.Minute

const (
	secret       = "canary-secret"
	githubSource = "[sources.github]\nprovider = 'github'\nsecret = '" + secret + "'\n"
	tokenSource  = "[sources.token]\nprovider = 'token'\nsecret = '" + secret + "'\nheader = 'X-Token'\nquery = 'token'\n"
)

// gateway is a server on a real socket, over Pebble on a disk in memory.
type gateway struct {
	*Server
	t       testing.TB
	address string
	disk    *disktest.Disk
	time    *clock.Fake

	mu      sync.Mutex
	reports []Report
	logged  bytes.Buffer
}

func start(t testing.TB, toml string, adjust ...func(*Options)) *gateway {
	t.Helper()
	g := &gateway{t: t, disk: disktest.New(), time: clock.NewFake(time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC))}
	o := Options{Clock: g.time, Observer: g, Log: slog.New(slog.NewTextHandler(g, &slog.HandlerOptions{Level: slog.LevelInfo}))}
	for _, f := range adjust {
		f(&o)
	}
	if o.Store == nil {
		o.Store = must(wal.Open(wal.Options{Dir: "data", FS: g.disk.FS(), Clock: g.time}))
	}
	g.Server = New(o)
	g.configure(toml)
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	g.address = l.Addr().String()
	served := make(chan error, 1)
	go func() { served <- g.Serve(l) }()
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		equal(t, "Shutdown", g.Shutdown(ctx), nil)
		equal(t, "Serve", <-served, nil)
		_ = o.Store.Close()
	})
	return g
}

func (g *gateway) configure(toml string) {
	g.Configure(must(config.Parse([]byte(toml), filepath.Join(g.t.TempDir(), "holdfast.toml"), kinds.All)))
}

func (*gateway) Ended(*event.Delivery) {}

func (g *gateway) Answered(r Report) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reports = append(g.reports, r)
}

func (g *gateway) Write(line []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.logged.Write(line)
}

func (g *gateway) reported() []Report {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.reports)
}

func (g *gateway) lastReport() Report {
	reports := g.reported()
	return reports[len(reports)-1]
}

func (g *gateway) logText() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.logged.String()
}

// stored returns the request that an answer names.
func (g *gateway) stored(r reply) *event.Request {
	g.t.Helper()
	id, err := event.ParseID(r.header.Get(webhook.RequestIDHeader))
	if err != nil {
		g.t.Fatalf("the answer %d %q names no request", r.status, r.body)
	}
	return must(g.store.Load(id, nil))
}

// holdSyncs blocks the log's fsyncs until release, and closes held at the first.
func (g *gateway) holdSyncs() (held <-chan struct{}, release func()) {
	first, gate := make(chan struct{}), make(chan struct{})
	reached := sync.OnceFunc(func() { close(first) })
	g.disk.Intercept(func(op disktest.Op) error {
		if op.SyncsLog() {
			reached()
			<-gate
		}
		return nil
	})
	release = sync.OnceFunc(func() { close(gate) })
	g.t.Cleanup(release)
	return first, release
}

type client struct {
	*net.TCPConn
	answers *bufio.Reader
}

type reply struct {
	status int // 0 if none came
	header http.Header
	body   string
	closes bool
}

func (g *gateway) dial() client {
	c := must(net.Dial("tcp", g.address)).(*net.TCPConn)
	g.t.Cleanup(func() { _ = c.Close() })
	_ = c.SetDeadline(time.Now().Add(patience))
	return client{c, bufio.NewReaderSize(c, 512)}
}

// send ignores errors, which the answer then shows.
func (c client) send(text string) client {
	_, _ = io.WriteString(c, text)
	return c
}

func (c client) reply() reply {
	response, err := http.ReadResponse(c.answers, nil)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(body), response.Close}
}

func (g *gateway) do(request string) reply {
	c := g.dial()
	defer c.Close()
	return c.send(request).reply()
}

func head(method, target string, lines ...string) string {
	return method + " " + target + " HTTP/1.1\r\n" + strings.Join(append([]string{"Host: hooks.test"}, lines...), "\r\n") + "\r\n\r\n"
}

func length(n int) string { return fmt.Sprint("Content-Length: ", n) }

func post(target, body string, lines ...string) string {
	return head("POST", target, append(slices.Clip(lines), length(len(body)))...) + body
}

const isChunked = "Transfer-Encoding: chunked"

func chunks(body string, size int) string {
	var out strings.Builder
	for chunk := range slices.Chunk([]byte(body), size) {
		fmt.Fprintf(&out, "%x\r\n%s\r\n", len(chunk), chunk)
	}
	return out.String() + "0\r\n\r\n"
}

func mac(key, text string) string {
	h := hmac.New(sha256.New, []byte(key))
	_, _ = io.WriteString(h, text)
	return fmt.Sprintf("%x", h.Sum(nil))
}

func signature(key, body string) string { return "X-Hub-Signature-256: sha256=" + mac(key, body) }

// signedEvent is a GitHub event; an empty id gives it none.
func signedEvent(key, id, body string, lines ...string) string {
	return post("/in/github", body, append(slices.Clip(lines), signature(key, body), "X-GitHub-Event: push", "X-GitHub-Delivery: "+id)...)
}

func wire(r *webhook.Request) string {
	var lines []string
	for _, h := range r.Headers {
		lines = append(lines, h.Name+": "+h.Value)
	}
	return post(r.Target(), string(r.Body), lines...)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.200s, want %.200s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	await.Until(t, what, holds)
}

func (g *gateway) budgetIsFree() {
	g.t.Helper()
	eventually(g.t, "the budget is free", func() bool {
		b := g.budget
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.direct.Load() != 0 || b.spooled != 0 || b.overdraft != nil || len(b.spools) > 0 || !b.joined.TryAcquire(joinedBytes) {
			return false
		}
		b.joined.Release(joinedBytes)
		return true
	})
}
