// Package gateway joins the parts into a running Holdfast, and stops them in order.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"holdfast/ingest"
	"holdfast/ingest/relay"
	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/listen"
	"holdfast/scheduler"
	"holdfast/scheduler/transport/pull"
	"holdfast/ui/monitor"
	"holdfast/ui/ops"
	"holdfast/wal"
	"holdfast/wal/upkeep"
)

// stopTimeout bounds each part's stopping. Two in a row stay within the unit's TimeoutStopSec.
const stopTimeout = 40 * time.Second

// Options say what to run. Config, Clock and Log are required.
type Options struct {
	Config *config.Config
	// Load reads the configuration again for a reload. It is nil when there is no file.
	Load   func() (*config.Config, error)
	Clock  clock.Clock
	Log    *slog.Logger
	FS     wal.FS
	Random *rand.Rand
	// Applied, if set, is told of each configuration as it takes effect.
	Applied func(*config.Config)
}

// Gateway is a running Holdfast.
type Gateway struct {
	Store     *wal.Store
	Scheduler *scheduler.Scheduler
	Ingest    *ingest.Server
	Ops       *ops.Service
	Monitor   *monitor.Monitor

	options        Options
	config         atomic.Pointer[config.Config]
	keeper         *upkeep.Keeper
	relay          *relay.Relay
	queues         pull.Queues
	ingestListener *listen.Listener
	adminListener  *listen.Listener
	generatedToken string

	// Each part adds to these as it is built.
	configurers []func(*config.Config) error
	starters    []func()
	stoppers    []func(context.Context) error

	changing sync.Mutex // one reload or stop at a time
	stopped  bool
	failed   chan error
}

// Start recovers the store and returns once requests are being taken.
func Start(o Options) (*Gateway, error) {
	g := &Gateway{Monitor: monitor.New(o.Clock, o.Log), options: o, failed: make(chan error, 1)}
	g.config.Store(o.Config)
	// Parts stop in the reverse order. So ingest takes requests for as long as
	// attempts are finishing, and pull consumers can still acknowledge theirs.
	for _, build := range []func() error{
		g.buildStore, g.buildMonitor, g.buildIngest, g.buildScheduler, g.buildRelay, g.buildOps,
		g.buildAdmin, g.buildAlerts, func() error { return g.apply(o.Config) },
	} {
		if err := build(); err != nil {
			return nil, errors.Join(err, g.Stop(context.Background()))
		}
	}
	for _, start := range g.starters {
		start()
	}
	return g, nil
}

type server interface {
	Serve(net.Listener) error
	Shutdown(context.Context) error
}

// serve opens a listener now, and has s answer on it from the start until the stop.
func (g *Gateway) serve(
	role, address string, s server, tls func(*config.Config) config.ListenerTLS,
) (*listen.Listener, error) {
	cfg := g.options.Config
	l, err := listen.Open(role, address, tls(cfg), cfg.DataDir)
	if err != nil {
		return nil, err
	}
	g.onConfigure(func(cfg *config.Config) { l.Update(tls(cfg)) })
	g.starters = append(g.starters, func() {
		go func() {
			if err := s.Serve(l); err != nil {
				g.fail(fmt.Errorf("the %s listener: %w", role, err))
			}
		}()
	})
	g.onStop(func(ctx context.Context) error {
		if s.Shutdown(ctx) != nil {
			g.options.Log.Warn("stopping with requests unanswered", "listener", role)
		}
		_ = l.Close() // closed already, unless it was never served
		return nil
	})
	return l, nil
}

func (g *Gateway) onConfigure(configure func(*config.Config)) {
	g.configurers = append(g.configurers, func(cfg *config.Config) error {
		configure(cfg)
		return nil
	})
}

func (g *Gateway) onStop(stop func(context.Context) error) { g.stoppers = append(g.stoppers, stop) }

// inBackground runs a loop from the start until its turn to stop.
func (g *Gateway) inBackground(run func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	g.starters = append(g.starters, func() { running.Go(func() { run(ctx) }) })
	g.onStop(func(context.Context) error {
		cancel()
		running.Wait()
		return nil
	})
}

func (g *Gateway) fail(err error) {
	select {
	case g.failed <- err:
	default:
	}
}

// Failed gives the reason when the gateway cannot go on. Its owner then stops it and exits.
func (g *Gateway) Failed() <-chan error { return g.failed }

// Config returns the configuration in effect.
func (g *Gateway) Config() *config.Config { return g.config.Load() }

// IngestURL is where this machine reaches the ingest listener.
func (g *Gateway) IngestURL() string { return g.ingestListener.URL() }

// Stop finishes the requests and attempts in flight, unless ctx ends first, and closes the store.
func (g *Gateway) Stop(ctx context.Context) error {
	if g.Store != nil {
		g.Store.PrepareToClose()
	}
	g.changing.Lock()
	again := g.stopped
	g.stopped = true
	g.changing.Unlock()
	if again {
		return nil
	}
	var errs []error
	for _, stop := range slices.Backward(g.stoppers) {
		ctx, cancel := context.WithTimeout(ctx, stopTimeout)
		errs = append(errs, stop(ctx))
		cancel()
	}
	return errors.Join(errs...)
}
