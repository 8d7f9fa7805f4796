// Package relay drains the upstreams of pull sources into ingest. An upstream
// is told that it may let go of a delivery only once that is durable here.
package relay

import (
	"context"
	"log/slog"
	"reflect"
	"sync"

	"holdfast/ingest"
	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/wire"
	"holdfast/scheduler/transport/envelope"
)

// Options are a Relay's parts. All are required.
type Options struct {
	Ingest *ingest.Server
	// Takes returns nil when an event of the source could be made durable now.
	Takes func(source string) error
	// Upstream returns a pull source's upstream, not yet connected.
	Upstream func(*config.Source) envelope.Upstream
	// Unreadable is told of messages that were refused, since no Holdfast wrote them.
	Unreadable func(source string, messages int)
	Clock      clock.Clock
	Log        *slog.Logger
}

// Relay runs one puller for each pull source.
type Relay struct {
	o       Options
	running sync.WaitGroup

	mu      sync.Mutex
	pullers map[string]*puller
}

// New returns a relay that pulls nothing until it is configured.
func New(o Options) *Relay { return &Relay{o: o, pullers: map[string]*puller{}} }

// Configure follows cfg, which ingest must have already. It does not wait for the network.
func (r *Relay) Configure(cfg *config.Config) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, p := range r.pullers {
		if next := cfg.Sources[name]; next == nil || !sameUpstream(p.source, next) {
			p.stop()
			if next == nil || next.Pull == nil {
				delete(r.pullers, name)
			} else {
				r.start(next, p.done)
			}
		}
	}
	for name, source := range cfg.Sources {
		if source.Pull != nil && r.pullers[name] == nil {
			r.start(source, nil)
		}
	}
}

// sameUpstream is false with TLS files, which may have been renewed.
func sameUpstream(a, b *config.Source) bool {
	return a.MaxBody == b.MaxBody && a.Pull.ClientTLS == nil && reflect.DeepEqual(a.Pull, b.Pull)
}

// start needs r.mu. The puller waits for the one that it replaces, so that batches stay in order.
func (r *Relay) start(source *config.Source, replaced <-chan struct{}) {
	ctx, stop := context.WithCancel(context.Background())
	p := &puller{Options: r.o, source: source, upstream: r.o.Upstream(source), stop: stop, done: make(chan struct{})}
	p.status.Upstream = source.Pull.URL.Display
	r.pullers[source.Name] = p
	r.running.Go(func() {
		defer close(p.done)
		if replaced != nil {
			<-replaced
		}
		p.run(ctx)
	})
}

// Stop returns once the batches in hand are stored and answered, or their upstreams given up on.
func (r *Relay) Stop() {
	r.Configure(&config.Config{})
	r.running.Wait()
}

// Status returns a source's link, or nil if it does not pull.
func (r *Relay) Status(source string) *wire.PullStatus {
	r.mu.Lock()
	p := r.pullers[source]
	r.mu.Unlock()
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return new(p.status)
}
