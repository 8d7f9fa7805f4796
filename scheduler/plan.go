package scheduler

import (
	"context"
	"sync"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/lineage"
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
	hashKey     []byte   // the store's
	signers     sync.Map // source name to *signer, made on first use

	ctx     context.Context // ends when the plan is replaced
	cancel  context.CancelFunc
	holding sync.Once // see holdStranded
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
	p := &plan{Destination: destination, config: cfg, expressions: map[string]expressions{}, hashKey: s.store.HashKey()}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	note := func(leg config.Leg, rule *route.Rule) {
		if leg.Destination == destination.Name && rule != nil && rule.HasExpressions() {
			ordered := p.expressions[leg.Connection].ordered || rule.Spec().OrderBy != ""
			p.expressions[leg.Connection] = expressions{ordered}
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

// sameAddress reports whether other, which may be nil, delivers to where p does.
func (p *plan) sameAddress(other *plan) bool {
	return other != nil && (other.carrier == p.carrier || other.URL.Address() == p.URL.Address())
}

// course returns how one of the destination's deliveries goes on, or else why it cannot.
func (p *plan) course(d *event.Delivery) (lineage.Course, *lineage.Hold) {
	return lineage.CourseWith(p.config, d, func(source *config.Source) error {
		_, err := p.signer(source)
		return err
	})
}

// retire closes a carrier that no lane hands out any more, once its attempts have finished.
func (s *services) retire(c *carrier) {
	c.cancel()
	s.running.Go(func() {
		if onDemand, ok := c.Transport.(transport.OnDemand); ok {
			onDemand.Drain()
		}
		c.users.Wait()
		c.Close()
	})
}
