package gateway

import (
	"context"

	"github.com/valyala/fasthttp"

	"holdfast/ingest/relay"
	"holdfast/internal/config"
	"holdfast/internal/envelope"
	"holdfast/scheduler/transport/jetstream"
	"holdfast/scheduler/transport/pull"
)

func (g *Gateway) buildRelay() error {
	sources := relay.New(relay.Options{Ingest: g.Ingest, Healthy: g.Store.Healthy, Upstream: g.newUpstream, Clock: g.options.Clock, Log: g.options.Log})
	g.onConfigure(sources.Configure)
	g.onStop(func(context.Context) error {
		sources.Stop()
		return nil
	})
	return nil
}

func (g *Gateway) newUpstream(source *config.Source) envelope.Upstream {
	if source.Pull.URL.URL.Scheme == "nats" {
		return jetstream.NewConsumer(source.Pull)
	}
	return pull.NewClient(source.Pull, source.MaxBody, g.options.Clock)
}

func (g *Gateway) pullHandler(destination string) func(*fasthttp.RequestCtx, string) {
	if queue, ok := g.Scheduler.Transport(destination).(*pull.Queue); ok {
		return queue.Serve
	}
	return nil
}
