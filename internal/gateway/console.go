package gateway

import (
	"holdfast/internal/config"
	"holdfast/internal/wire"
	"holdfast/ui"
	"holdfast/ui/console"
)

func (g *Gateway) addConsole(o *ui.Options) {
	c := console.New(console.Options{Ops: o.Ops, Clock: g.options.Clock, Log: o.Log, Token: o.Token})
	g.onConfigure(func(*config.Config) { c.TokenChanged() })
	o.Console = c.Handle
	o.LoginLink = func() (wire.LoginLink, error) { return c.LoginLink(), nil }
}
