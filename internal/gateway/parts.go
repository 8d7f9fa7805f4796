package gateway

import (
	"context"
	"slices"

	"holdfast/ingest"
	"holdfast/internal/config"
	"holdfast/internal/listen"
	"holdfast/scheduler"
	"holdfast/wal"
	"holdfast/wal/upkeep"
)

func (g *Gateway) buildStore() (err error) {
	o := g.options
	g.Store, err = wal.Open(wal.Options{
		Dir: o.Config.DataDir, FS: o.FS, Clock: o.Clock, Log: o.Log, MaxSize: o.Config.Storage.MaxSize,
		OnSync: g.Monitor.Synced, Redact: g.redact, Identify: g.identify, OnFailure: g.Monitor.StorageFailed,
	})
	if err != nil {
		return err
	}
	g.onStop(func(context.Context) error { return g.Store.Close() })
	g.inBackground(func(ctx context.Context) {
		select {
		case <-g.Store.Failed():
			g.fail(g.Store.Healthy())
		case <-ctx.Done():
		}
	})
	g.keeper = upkeep.New(upkeep.Options{
		Store: g.Store, Clock: o.Clock, Log: o.Log, Exempt: config.AlertSource, OnEarlyRemoval: g.Monitor.RemovedEarly,
		OnRejectedRemoval: g.Monitor.RemovedRejected, OnFailure: g.Monitor.StorageFailed,
	})
	g.onConfigure(g.keeper.Configure)
	g.inBackground(g.keeper.Run)
	g.inBackground(g.keeper.Scrub)
	return nil
}

func (g *Gateway) buildIngest() (err error) {
	o := g.options
	g.Ingest = ingest.New(ingest.Options{
		Store: g.Store, Clock: o.Clock, Log: o.Log, Pull: g.pullHandler, Observer: g.Monitor, AdminToken: g.AdminToken,
	})
	g.ingestListener, err = g.serve(listen.Ingest, o.Config.Listen, g.Ingest,
		func(cfg *config.Config) config.ListenerTLS { return cfg.TLS })
	g.onConfigure(g.Ingest.Configure)
	return err
}

func (g *Gateway) buildScheduler() (err error) {
	o := g.options
	g.Scheduler, err = scheduler.New(scheduler.Options{
		Store: g.Store, Clock: o.Clock, Log: o.Log, Random: o.Random, Transport: g.newTransport, Observer: g.Monitor,
	})
	if err != nil {
		return err
	}
	// Ahead of ingest, so that a new connection's first delivery finds its lane.
	g.configurers = slices.Insert(g.configurers, 0, g.Scheduler.Configure)
	g.onStop(func(ctx context.Context) error {
		if g.Scheduler.Stop(ctx) != nil {
			o.Log.Warn("stopping with attempts in flight; they are made again at the next start")
		}
		return nil
	})
	return nil
}
