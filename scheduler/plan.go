package scheduler

import (
	"context"
	"sync"

	"holdfast/internal/config"
	"holdfast/internal/route"
	"holdfast/scheduler/transport"
)

// plan is a lane's part of one configuration. An attempt keeps the plan that it started with.
type plan struct {
	*config.Destination
	config  *config.Config
	carrier *carrier
	// expressions has the connections whose deliveries may run jq here, by their rule or a former one.
	expressions map[string]expressions
	signers     sync.Map  // source name to *signer, made on first use
	holding     sync.Once // see holdAll
}

type expressions struct{ ordered bool }

// carrier is a transport with the attempts that are using it.
type carrier struct {
	transport.Transport
	ctx    context.Context
	cancel context.CancelFunc
	users  sync.WaitGroup
}

func (s *Scheduler) newPlan(cfg *config.Config, destination *config.Destination, old *plan) *plan {
	p := &plan{Destination: destination, config: cfg, expressions: map[string]expressions{}}
	note := func(leg config.Leg, rule *route.Rule) {
		if leg.Destination == destination.Name && rule != nil && rule.HasExpressions() {
			p.expressions[leg.Connection] = expressions{p.expressions[leg.Connection].ordered || rule.Spec().OrderBy != ""}
		}
	}
	for _, c := range cfg.Connections {
		note(c.Leg(), c.Rule)
	}
	for leg, rule := range cfg.Past.Rules {
		note(leg, rule)
	}
	// Keeping the transport keeps its connections and its consumers' leases.
	if old != nil && destination.SameTransport(old.Destination) {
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
