// Package systemd tells the service manager how Holdfast is doing.
// Outside a Type=notify unit, every call does nothing.
package systemd

import (
	"context"
	"errors"
	"log/slog"

	"github.com/coreos/go-systemd/v22/daemon"

	"holdfast/internal/clock"
)

// checksPerInterval leaves room for a slow or failed check before systemd gives up.
const checksPerInterval = 4

// Ready reports that start-up is over, or that a reload is, even a failed one.
func Ready() { notify(daemon.SdNotifyReady) }

// Reloading reports the start of a reload. Ready must follow.
func Reloading() { notify(daemon.SdNotifyReloading) }

// Stopping reports the start of a shutdown.
func Stopping() { notify(daemon.SdNotifyStopping) }

// Watchdog feeds systemd's watchdog each time healthy returns nil, until ctx
// ends. It returns at once if the unit has no watchdog. A check that keeps
// failing, or never returns, gets the process restarted.
func Watchdog(ctx context.Context, c clock.Clock, healthy func() error) {
	interval, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		slog.Error("cannot read systemd's watchdog settings", "error", err)
	}
	if interval == 0 {
		return
	}
	complain := func(err error) {
		slog.Error("storage does not answer; systemd restarts Holdfast if this lasts", "limit", interval, "error", err)
	}
	for {
		late := c.AfterFunc(interval/2, func() { complain(errors.New("a write has not finished")) })
		err := healthy()
		late.Stop()
		if err == nil {
			notify(daemon.SdNotifyWatchdog)
		} else if ctx.Err() == nil {
			complain(err)
		}
		if clock.Sleep(ctx, c, interval/checksPerInterval) != nil {
			return
		}
	}
}

func notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		slog.Warn("cannot notify systemd", "error", err)
	}
}
