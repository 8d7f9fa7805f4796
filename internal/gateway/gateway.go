// Package gateway joins the parts into a running Holdfast, and stops them in order.
package gateway

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"holdfast/ingest"
	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/listen"
	"holdfast/scheduler"
	"holdfast/wal"
)

// Options say what to run. Config, Clock and Log are required.
type Options struct {
	Config *config.Config
	// Load reads the configuration again for a reload. It is nil when there is no file.
	Load   func() (*config.Config, error)
	Clock  clock.Clock
	Log    *slog.Logger
	Level  *slog.LevelVar // Log's, for a reload to set
	FS     wal.FS
	Random *rand.Rand
}

// Gateway is a running Holdfast.
type Gateway struct {
	Store     *wal.Store
	Scheduler *scheduler.Scheduler
	Ingest    *ingest.Server

	options        Options
	config         atomic.Pointer[config.Config]
	ingestListener *listen.Listener

	reloading sync.Mutex
	failure   chan error
}

// Start recovers the store and returns once requests are being taken.
func Start(o Options) (g *Gateway, err error) {
	g = &Gateway{options: o, failure: make(chan error, 1)}
	cfg := o.Config
	if g.Store, err = wal.Open(wal.Options{Dir: cfg.DataDir, FS: o.FS, Clock: o.Clock, Log: o.Log}); err != nil {
		return nil, err
	}
	if g.ingestListener, err = listen.Open(listen.Ingest, cfg.Listen, cfg.TLS, cfg.DataDir); err != nil {
		return nil, errors.Join(err, g.Store.Close())
	}
	g.Scheduler, err = scheduler.New(scheduler.Options{Store: g.Store, Clock: o.Clock, Log: o.Log, Random: o.Random, Transport: g.newTransport})
	if err != nil {
		return nil, errors.Join(err, g.Store.Close())
	}
	g.Ingest = ingest.New(ingest.Options{Store: g.Store, Clock: o.Clock, Log: o.Log})
	if err := g.apply(cfg); err != nil {
		return nil, errors.Join(err, g.Store.Close())
	}
	go func() { g.failure <- g.Ingest.Serve(g.ingestListener) }()
	return g, nil
}

func (g *Gateway) apply(cfg *config.Config) error {
	g.config.Store(cfg)
	if err := g.Scheduler.Configure(cfg); err != nil {
		return err
	}
	g.Ingest.Configure(cfg)
	return nil
}

// IngestURL is where this machine reaches the ingest listener.
func (g *Gateway) IngestURL() string { return g.ingestListener.URL() }

// Stop finishes the requests and attempts in flight, until ctx ends, and closes the store.
func (g *Gateway) Stop(ctx context.Context) error {
	return errors.Join(g.Ingest.Shutdown(ctx), g.Scheduler.Stop(ctx), g.Store.Close())
}
