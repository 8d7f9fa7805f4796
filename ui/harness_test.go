package ui_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/ingest"
	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/leaktest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
	"holdfast/replay"
	"holdfast/scheduler"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/kinds"
	"holdfast/ui"
	"holdfast/ui/api"
	"holdfast/ui/monitor"
	"holdfast/ui/ops"
	"holdfast/wal"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

const settings = `
[sources.github]
provider = "github"
secret = "hush-source"
[destinations.app]
url = "URL/hooks?k=hush-query"
headers = { X-Tenant = "hush-header" }
[connections.main]
source = "github"
destination = "app"
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// world is the admin listener over the real store, ingest and scheduler.
type world struct {
	*api.Client
	t      testing.TB
	store  *wal.Store
	ops    *ops.Service
	config atomic.Pointer[config.Config]
	file   atomic.Pointer[string] // what a reload finds
	token  atomic.Pointer[string]
	status atomic.Int64 // of the destination, which echoes what it gets
	ingest string
}

func newWorld(t testing.TB, hooks ui.Options) *world {
	w, c, log := &world{t: t}, clock.System{}, slog.New(slog.DiscardHandler)
	w.status.Store(200)
	w.file.Store(new(settings))
	w.token.Store(new("the-token"))
	app := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Set-Cookie", "id=hush-cookie")
		out.WriteHeader(int(w.status.Load()))
		_, _ = io.WriteString(out, "echo "+r.RequestURI+" "+r.Header.Get("X-Tenant")+" "+r.Header.Get("X-Api-Key"))
	}))
	w.store = must(wal.Open(wal.Options{Dir: t.TempDir()}))
	lanes := must(scheduler.New(scheduler.Options{Store: w.store, Clock: c, Log: log, Transport: transport.Opener(c)}))
	ingress := ingest.New(ingest.Options{Store: w.store})
	reload := func() error {
		cfg, err := config.Parse([]byte(strings.ReplaceAll(*w.file.Load(), "URL", app.URL)),
			"/holdfast.toml", kinds.All)
		if err == nil {
			w.config.Store(cfg)
			ingress.Configure(cfg)
			err = lanes.Configure(cfg)
		}
		return err
	}
	if err := reload(); err != nil {
		t.Fatal(err)
	}
	public, admin := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))
	w.ingest = "http://" + public.Addr().String()
	statistics := monitor.New(c, log)
	if err := statistics.Watch(monitor.Gateway{Store: w.store}); err != nil {
		t.Fatal(err)
	}
	w.ops = must(ops.New(ops.Options{
		Monitor: statistics, Describe: func(*wire.Status) {},
		AdminToken: func() string { return "" },
		Store:      w.store, Clock: c, Log: log, Config: w.config.Load, Lanes: lanes, Reload: reload,
		IngestURL: w.ingest,
		Recover: func(id event.ID) (replay.Recovery, error) {
			result, err := ingress.Recover(id)
			return replay.Recovery{ID: result.ID, Reason: string(result.Reason)}, err
		},
	}))
	hooks.Ops, hooks.Log, hooks.Token = w.ops, log, func() string { return *w.token.Load() }
	server := ui.New(hooks)
	var running sync.WaitGroup
	running.Go(func() { _ = ingress.Serve(public) })
	running.Go(func() { _ = server.Serve(admin) })
	running.Go(func() { w.ops.Run(t.Context()) })
	t.Cleanup(func() {
		ctx := context.Background()
		http.DefaultClient.CloseIdleConnections()
		err := errors.Join(server.Shutdown(ctx), ingress.Shutdown(ctx), lanes.Stop(ctx))
		running.Wait()
		app.Close()
		if err := errors.Join(err, w.store.Close()); err != nil {
			t.Error(err)
		}
	})
	w.Client = &api.Client{URL: "http://" + admin.Addr().String(), Token: "the-token"}
	return w
}

// sample is a signed event that also carries credentials.
func (w *world) sample() *webhook.Request {
	r := must(w.config.Load().Sources["github"].Verifier.Sample("/in/github", nil, "", time.Now()))
	r.Query = "page=2&access_token=hush-param"
	r.Headers.Set("X-Api-Key", "hush-key")
	return r
}

// post sends r to ingest, and returns the newest request's ID.
func (w *world) post(r *webhook.Request) string {
	exchange(r.Method, w.ingest+r.Target(), string(r.Body), r.Headers...)
	return must(w.Requests(w.t.Context(), wire.List{})).Items[0].ID
}

func exchange(method, url, body string, headers ...webhook.Header) (status int, header http.Header, answer string) {
	request := must(http.NewRequest(method, url, strings.NewReader(body)))
	for _, h := range headers {
		request.Header.Add(h.Name, h.Value)
	}
	response, err := http.DefaultClient.Do(request)
	must(0, err)
	defer response.Body.Close()
	return response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))
}

func (w *world) call(method, path, body string) (int, http.Header, string) {
	return exchange(method, w.URL+api.Prefix+path, body,
		webhook.Header{Name: "Authorization", Value: "Bearer " + w.Token})
}

func (w *world) awaitCount(state string, n int64) {
	w.t.Helper()
	await.Until(w.t, "deliveries are "+state, func() bool {
		return must(w.Status(w.t.Context())).Deliveries[state] == n
	})
}

func (w *world) do(s wire.Submission) (j wire.Job) {
	w.t.Helper()
	j = must(w.Submit(w.t.Context(), s))
	await.Until(w.t, "the job finishes", func() bool {
		j = must(w.Job(w.t.Context(), j.ID))
		return j.State.Finished()
	})
	return j
}
