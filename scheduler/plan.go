package scheduler

import (
	"context"
	"reflect"
	"sync"

	"holdfast/internal/config"
	"holdfast/scheduler/transport"
)

// plan is a lane's part of one configuration. An attempt keeps the plan that it started with.
type plan struct {
	*config.Destination
	config  *config.Config
	carrier *carrier
	// usesRouter says that some of the lane's deliveries run jq. The lane's mu guards it.
	usesRouter bool
	signers    sync.Map  // source name to *signer, made on first use
	holding    sync.Once // see holdAll
}

// carrier is a transport with the attempts that are using it.
type carrier struct {
	transport.Transport
	ctx    context.Context
	cancel context.CancelFunc
	users  sync.WaitGroup
}

func (s *Scheduler) newPlan(cfg *config.Config, destination *config.Destination, old *plan) *plan {
	p := &plan{Destination: destination, config: cfg}
	for _, c := range cfg.Connections {
		p.usesRouter = p.usesRouter || c.Destination == destination.Name && c.Rule.HasExpressions()
	}
	// Keeping the transport keeps its connections and its consumers' leases.
	if old != nil && reflect.DeepEqual(old.Destination, destination) {
		p.carrier = old.carrier
		return p
	}
	p.carrier = &carrier{Transport: s.newTransport(destination)}
	p.carrier.ctx, p.carrier.cancel = context.WithCancel(context.Background())
	return p
}

// retire closes a carrier that no lane hands out any more, once its attempts have finished.
func (s *Scheduler) retire(c *carrier) {
	c.cancel()
	s.running.Go(func() {
		if onDemand, ok := c.Transport.(transport.OnDemand); ok {
			onDemand.Drain()
		}
		c.users.Wait()
		c.Close()
	})
}

func (p *plan) pushesHTTP() bool {
	return !p.Pull && (p.URL.URL.Scheme == "http" || p.URL.URL.Scheme == "https")
}

// relays reports whether another Holdfast may be reading, which verifies the original signature as of its arrival.
func (p *plan) relays() bool { return p.Pull || p.URL.URL.Scheme == "nats" }
