package gateway

import (
	"cmp"
	"fmt"

	"holdfast/internal/config"
	"holdfast/internal/datadir"
	"holdfast/internal/event"
	"holdfast/internal/listen"
	"holdfast/replay"
	"holdfast/ui"
	"holdfast/ui/console"
	"holdfast/ui/ops"
)

func (g *Gateway) buildOps() (err error) {
	o := g.options
	g.Ops, err = ops.New(ops.Options{
		Store: g.Store, Clock: o.Clock, Log: o.Log, Config: g.Config, Lanes: g.Scheduler, IngestURL: g.IngestURL(),
		Recover: g.recoverRejected, Monitor: g.Monitor, Describe: g.describe, Reload: g.Reload,
		AdminToken: g.AdminToken,
	})
	if err == nil {
		g.inBackground(g.Ops.Run)
	}
	return err
}

func (g *Gateway) recoverRejected(id event.ID) (replay.Recovery, error) {
	result, err := g.Ingest.Recover(id)
	return replay.Recovery{ID: result.ID, Reason: string(result.Reason)}, err
}

func (g *Gateway) buildAdmin() (err error) {
	cfg := g.options.Config
	// Made even if admin.token is set, since a reload may unset that.
	if g.generatedToken, err = datadir.Token(cfg.DataDir, datadir.AdminToken); err != nil {
		return fmt.Errorf("the admin token: %w", err)
	}
	pages := console.New(console.Options{Ops: g.Ops, Clock: g.options.Clock, Log: g.options.Log, Token: g.AdminToken})
	g.onConfigure(func(*config.Config) { pages.TokenChanged() })
	server := ui.New(ui.Options{
		Ops: g.Ops, Log: g.options.Log, Token: g.AdminToken, Backup: g.Store.Backup, Metrics: g.Monitor.WriteMetrics,
		Console: pages.Handle, LoginLink: pages.LoginLink,
	})
	tls := func(cfg *config.Config) config.ListenerTLS { return cfg.Admin.TLS }
	g.adminListener, err = g.serve(listen.Admin, cfg.Admin.Listen, server, tls)
	if err != nil {
		return err
	}
	g.noteAdminCertificate(cfg) // before the address, which commands take as the sign to connect
	g.onConfigure(g.noteAdminCertificate)
	if err := datadir.Write(cfg.DataDir, datadir.AdminURL, g.AdminURL()); err != nil {
		g.options.Log.Warn("cannot note the admin listener's address for commands to find", "error", err)
	}
	return nil
}

func (g *Gateway) noteAdminCertificate(cfg *config.Config) {
	if err := datadir.WriteCertificate(cfg.DataDir, cfg.Admin.TLS.Certificate); err != nil {
		g.options.Log.Warn("cannot note the admin listener's certificate for commands to trust", "error", err)
	}
}

// AdminURL is where this machine reaches the admin listener.
func (g *Gateway) AdminURL() string { return g.adminListener.URL() }

// AdminToken is the token that the admin listener asks for.
func (g *Gateway) AdminToken() string { return cmp.Or(g.Config().Admin.Token, g.generatedToken) }
