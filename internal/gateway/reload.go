package gateway

import (
	"errors"
	"fmt"
	"strings"

	"holdfast/internal/config"
	"holdfast/internal/systemd"
)

// Reload reads the configuration again and applies all of it, or none and says why.
func (g *Gateway) Reload() error {
	g.changing.Lock()
	defer g.changing.Unlock()
	if g.stopped {
		return errors.New("the server is stopping")
	}
	systemd.Reloading()
	defer systemd.Ready()
	err := g.reload()
	if g.options.Load != nil { // without a file, no configuration is waiting to take effect
		g.Monitor.Reloaded(err)
	}
	if err != nil {
		g.options.Log.Error("reload refused; the old configuration stays in effect", "error", err)
		return err
	}
	g.options.Log.Info("configuration reloaded")
	return nil
}

func (g *Gateway) reload() error {
	if g.options.Load == nil {
		return errors.New("this server runs without a configuration file; `holdfast init` writes one; then restart it")
	}
	next, err := g.options.Load()
	if err != nil {
		return err
	}
	if settings := g.Config().NeedsRestart(next); len(settings) > 0 {
		return fmt.Errorf("a change to %s needs a restart, so nothing was applied", strings.Join(settings, ", "))
	}
	return g.apply(next)
}

// apply can fail only with the store, which ends the process anyway: Load has checked all else.
func (g *Gateway) apply(cfg *config.Config) error {
	cfg, err := g.followLineage(cfg)
	if err != nil { // and nothing has been applied
		return err
	}
	g.config.Store(cfg)
	for _, configure := range g.configurers {
		if err := configure(cfg); err != nil {
			g.fail(err)
			return err
		}
	}
	if g.options.Applied != nil {
		g.options.Applied(cfg)
	}
	return nil
}
