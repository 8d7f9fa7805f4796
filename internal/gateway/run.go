package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"holdfast/internal/config"
	"holdfast/internal/route"
	"holdfast/internal/systemd"
	"holdfast/internal/version"
	"holdfast/scheduler"
	"holdfast/ui"
)

// Run is a ui.Runner: it makes this process a gateway, with its log, its signals and its reports to systemd.
func Run(launch ui.Launch) error {
	tuneRuntime()
	defer route.EndIdleProcesses()
	options := Options{Config: launch.Config, Load: launch.Load, Clock: launch.Clock}
	var level slog.LevelVar
	// The level is valid: config has checked it.
	options.Applied = func(cfg *config.Config) { _ = level.UnmarshalText([]byte(cfg.Log.Level)) }
	options.Applied(options.Config)
	var handler slog.Handler = slog.NewTextHandler(launch.LogTo, &slog.HandlerOptions{Level: &level})
	if options.Config.Log.Format == "json" {
		handler = slog.NewJSONHandler(launch.LogTo, &slog.HandlerOptions{Level: &level})
	}
	log := slog.New(handler)
	slog.SetDefault(log)
	options.Log = log

	stop, reload := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	signal.Notify(reload, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // a log reader that goes away must not take the gateway with it

	g, err := Start(options)
	if err != nil {
		return err
	}
	log.Info("ready", "version", version.String(), "ingest", g.IngestURL(),
		"admin", g.AdminURL(), "data_dir", options.Config.DataDir)
	systemd.Ready()
	launch.Started(g)

	ctx, hurry := context.WithCancel(context.Background())
	defer hurry()
	go systemd.Watchdog(ctx, options.Clock, g.Store.Barrier)
	go func() { // apart from the signals to stop, since a reload can wait on a full disk
		for range reload {
			_, _ = g.Ops.Reload(ctx) // it logs and records the outcome
		}
	}()
	select {
	case failure := <-g.Failed():
		log.Error("cannot go on", "error", failure)
		systemd.Stopping()
		hurry()
		return cmp.Or(g.Stop(ctx), failure)
	case <-stop:
		log.Info("stopping once requests and attempts in flight have finished")
		systemd.Stopping()
		go func() {
			<-stop
			hurry()
		}()
		if err := g.Stop(ctx); err != nil {
			return errors.Join(errors.New("stopped uncleanly"), err)
		}
		log.Info("stopped")
		return nil
	}
}

// Busy implements ui.Gateway.
func (g *Gateway) Busy() bool {
	return slices.ContainsFunc(g.Scheduler.Lanes(), scheduler.LaneStatus.Busy)
}

// Survey implements ui.Gateway.
func (g *Gateway) Survey(ctx context.Context) { g.Monitor.Look(ctx) }
