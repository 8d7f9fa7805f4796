package scheduler

import (
	"cmp"
	"context"
	"maps"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/lineage"
)

// Configure applies a configuration. Attempts in flight finish under the old one. It fails only when the store does.
func (s *Scheduler) Configure(cfg *config.Config) error {
	s.configuring.Lock()
	defer s.configuring.Unlock()
	if err := s.pauseIfRestored(cfg); err != nil {
		return err
	}
	lanes := maps.Clone(*s.lanes.Load())
	for name := range cfg.Destinations {
		if lanes[name] == nil {
			pause, err := s.storedPause(name)
			if err != nil {
				return err
			}
			lanes[name] = newLane(&s.services, name, pause)
		}
	}
	s.lanes.Store(&lanes)
	for name, l := range lanes {
		var next *plan
		if destination := cfg.Destinations[name]; destination != nil {
			next = s.newPlan(cfg, destination, l.plan.Load())
		}
		l.adopt(next, next == nil)
	}
	// The lanes stand still meanwhile, so that what was held goes before what came after it.
	err := s.store.ReleaseHeld(func(r event.Route) bool {
		return cfg.Connections[r.Connection] != nil && cfg.Destinations[r.Destination] != nil
	}, func(d event.Delivery) bool { return !stranded(cfg, &d) })
	for _, l := range lanes {
		l.start()
	}
	for leg := range cfg.Past.Rules {
		gone := cfg.Connections[leg.Connection] == nil || cfg.Sources[leg.Source] == nil
		if l := s.configured(leg.Destination); l != nil && gone {
			l.holdStranded(l.plan.Load())
		}
	}
	// No lane is going to hold these.
	unconfigured := func(destination string) bool { return cfg.Destinations[destination] == nil }
	return cmp.Or(err, s.hold(context.Background(), cfg, unconfigured))
}

// holdStranded holds, in the background and once for each plan, every delivery that p has no way to send. Those behind
// an order key or a pause would otherwise pass for waiting. After a failure, the rest are held in their turn.
func (l *lane) holdStranded(p *plan) {
	own := func(destination string) bool { return destination == l.name }
	p.holding.Do(func() { l.running.Go(func() { _ = l.hold(p.ctx, p.config, own) }) })
}

func (s *services) hold(ctx context.Context, cfg *config.Config, chosen func(destination string) bool) error {
	return s.store.HoldWhere(ctx, chosen, func(d event.Delivery) bool { return stranded(cfg, &d) })
}

func stranded(cfg *config.Config, d *event.Delivery) bool {
	_, hold := lineage.CourseOf(cfg, d)
	return hold != nil
}
