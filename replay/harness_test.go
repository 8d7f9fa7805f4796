package replay_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/leaktest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
	"holdfast/replay"
	"holdfast/scheduler"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/kinds"
	"holdfast/wal"
)

// twoWays sends one source to the destinations a and b. Connection a comes last, so a test can add to it.
const twoWays = `
[sources.src]
provider = "none"
event_type = "header:X-Type"
[destinations.a]
url = "URL/a"
sign = "none"
[destinations.b]
url = "URL/b"
sign = "none"
[connections.b]
source = "src"
destination = "b"
[connections.a]
source = "src"
destination = "a"
`

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMain(m *testing.M) { leaktest.Main(m) }

type (
	ask    = replay.Submission
	filter = replay.Filter
)

func wantRefusal(t *testing.T, err error, code wire.Code, text string) {
	t.Helper()
	refusal, ok := errors.AsType[*wire.Error](err)
	if !ok || refusal.Code != code || !strings.Contains(refusal.Message, text) {
		t.Errorf("got %v, want %s with %q", err, code, text)
	}
}

// receiver stands for every destination.
type receiver struct {
	url    string
	status atomic.Int64
	mu     sync.Mutex
	got    map[string]int // by path and body
}

func newReceiver(t testing.TB) *receiver {
	r := &receiver{got: map[string]int{}}
	r.status.Store(200)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		r.got[request.URL.Path+" "+string(body)]++
		r.mu.Unlock()
		w.WriteHeader(int(r.status.Load()))
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// count returns how many requests, and how many different ones, start with prefix.
func (r *receiver) count(prefix string) (all, different int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, n := range r.got {
		if strings.HasPrefix(key, prefix) {
			all, different = all+n, different+1
		}
	}
	return all, different
}

func (r *receiver) want(t *testing.T, prefix string, n int) {
	t.Helper()
	if all, _ := r.count(prefix); all != n {
		t.Errorf("%q arrived %d times, want %d", prefix, all, n)
	}
}

type world struct {
	*replay.Runner
	t      testing.TB
	disk   *disktest.Disk
	clock  *clock.Fake
	store  *wal.Store
	lanes  *scheduler.Scheduler
	config atomic.Pointer[config.Config]
	app    *receiver
	stop   func()
	looks  atomic.Int64 // at the lanes' health, which a running retry takes at each step
}

func newWorld(t testing.TB) *world {
	return boot(t, disktest.New(), clock.NewFake(time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC)), newReceiver(t))
}

func boot(t testing.TB, disk *disktest.Disk, c *clock.Fake, app *receiver) *world {
	w, log := &world{t: t, disk: disk, clock: c, app: app}, slog.New(slog.DiscardHandler)
	var err error
	w.store, err = wal.Open(wal.Options{Dir: "/data", FS: disk.FS(), Clock: c})
	check(t, err)
	w.lanes, err = scheduler.New(scheduler.Options{Store: w.store, Clock: c, Log: log, Transport: transport.Opener(c)})
	check(t, err)
	w.configure(twoWays)
	w.Runner, err = replay.New(replay.Options{
		Store: w.store, Clock: c, Log: log, Config: w.config.Load, Health: w.health, Audit: w.audit,
	})
	check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { w.Run(ctx) })
	w.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		check(t, errors.Join(w.lanes.Stop(context.Background()), w.store.Close()))
	})
	t.Cleanup(w.stop)
	return w
}

func (w *world) health() map[string]replay.Health {
	w.looks.Add(1)
	health := map[string]replay.Health{}
	for _, l := range w.lanes.Lanes() {
		health[l.Destination] = replay.Health{
			Paused: !l.PausedAt.IsZero(), Down: !l.DownSince.IsZero(), Failing: l.Failing, Cause: l.LastCause,
		}
	}
	return health
}

// audited holds each job's filter under every verb that it was the subject of.
const audited wal.Records[filter] = "audited"

func (w *world) audit(verb string, j replay.Job) ([]wal.Write, error) {
	return []wal.Write{audited.Put(verb, j.Filter)}, nil
}

func (w *world) configure(text string) {
	w.t.Helper()
	c, err := config.Parse([]byte(strings.ReplaceAll(text, "URL", w.app.url)), "/holdfast.toml", kinds.All)
	check(w.t, err)
	w.config.Store(c)
	check(w.t, w.lanes.Configure(c))
}

// arrive stores a request whose body is {"n":n}.
func (w *world) arrive(n int, unrouted bool, routes ...event.Route) *event.Request {
	id := fmt.Sprint("evt_", n)
	r := &event.Request{
		Request: webhook.Request{Method: "POST", Path: "/in/src", Body: fmt.Appendf(nil, `{"n":%d}`, n)},
		State:   event.Accepted, Source: "src", EventID: id, EventType: "push", ReceivedAt: w.clock.Now(),
		NeedsRoute: unrouted, Routes: routes,
	}
	check(w.t, w.store.Append(r, wal.Admission{DedupeKeys: []string{id}, DedupeWindow: time.Hour}))
	return r
}

// bury stores requests from up to but not including to, each dead on every one of the connections.
func (w *world) bury(from, to int, connections ...string) (ids []string) {
	var routes []event.Route
	for _, name := range connections {
		failure := &event.Failure{Cause: "HTTP 500"}
		routes = append(routes, event.Route{Connection: name, Destination: name, Failure: failure})
	}
	for n := from; n < to; n++ {
		r := w.arrive(n, false, slices.Clone(routes)...)
		for i := range routes {
			ids = append(ids, event.DeliveryID{Request: r.ID, N: uint32(i)}.String())
		}
	}
	return ids
}

func (w *world) submit(s ask) replay.Job {
	w.t.Helper()
	j, _, err := w.Submit(w.t.Context(), s)
	check(w.t, err)
	return j
}

// await returns the job once it satisfies holds, and checks its totals at every look.
func (w *world) await(id, what string, holds func(replay.Job) bool) (j replay.Job) {
	w.t.Helper()
	await.Until(w.t, what, func() bool {
		var err error
		j, err = w.Job(id)
		check(w.t, err)
		ended := j.Delivered + j.Failed + j.Skipped
		if j.Open < 0 || j.Selected != ended+j.Open+j.Remaining || j.State.Finished() && j.Selected != ended {
			w.t.Fatalf("the totals do not add up: %+v", j)
		}
		return holds(j)
	})
	return j
}

func (w *world) finish(id string) replay.Job {
	w.t.Helper()
	return w.await(id, "the job finishes", func(j replay.Job) bool { return j.State.Finished() })
}

// do runs a job at full speed.
func (w *world) do(s ask) replay.Job {
	w.t.Helper()
	s.Rate = new(0.0)
	return w.finish(w.submit(s).ID)
}

func (w *world) delivery(text string) event.Delivery {
	id, err := event.ParseDeliveryID(text)
	check(w.t, err)
	d, err := w.store.Delivery(id)
	check(w.t, err)
	return d
}

func (w *world) dead(destination string) int64 { return w.store.DestinationTotals(destination).Dead }

var allDead = filter{State: "dead"}
