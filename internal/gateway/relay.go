package gateway

import (
	"context"

	"github.com/valyala/fasthttp"

	"holdfast/ingest/relay"
	"holdfast/internal/config"
	"holdfast/internal/wire"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/envelope"
	"holdfast/scheduler/transport/jetstream"
	"holdfast/scheduler/transport/pull"
)

func (g *Gateway) buildRelay() error {
	g.relay = relay.New(relay.Options{
		Ingest: g.Ingest, Takes: g.Store.Takes, Upstream: g.newUpstream, Unreadable: g.Monitor.Unreadable,
		Clock: g.options.Clock, Log: g.options.Log,
	})
	g.onConfigure(g.relay.Configure)
	g.onStop(func(context.Context) error {
		g.relay.Stop()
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

// describe adds to a status what the store and the lanes do not know, and then its troubles.
func (g *Gateway) describe(status *wire.Status) {
	for i := range status.Sources {
		status.Sources[i].Pull = g.relay.Status(status.Sources[i].Name)
	}
	status.Certificates = g.certificates()
	g.Monitor.Describe(status)
}

// newTransport lets the ingest listener find the transports that consumers come to.
func (g *Gateway) newTransport(destination *config.Destination) transport.Transport {
	opened := transport.Opener(g.options.Clock)(destination)
	if queue, ok := opened.(*pull.Queue); ok {
		g.queues.Put(destination.Name, queue)
	}
	return opened
}

// pullHandler does not ask the scheduler, which forgets a queue while its leases can still be answered.
func (g *Gateway) pullHandler(name string) func(*fasthttp.RequestCtx, string) {
	if destination := g.Config().Destinations[name]; destination != nil && destination.OnDemand {
		if queue := g.queues.Latest(name); queue != nil {
			return queue.Serve
		}
	}
	return nil
}
