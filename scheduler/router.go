package scheduler

import (
	"cmp"
	"errors"

	"holdfast/internal/config"
	"holdfast/internal/lineage"
	"holdfast/internal/route"
	"holdfast/wal"
)

// CauseFilter is the Cause of a delivery that its connection's filter left out.
const CauseFilter = "filter was false"

// route runs the connections' expressions, one delivery at a time so that
// order keys are joined in arrival order. It works while the lane is paused too.
func (l *lane) route() {
	for {
		l.mu.Lock()
		if l.routing = l.canRoute(); !l.routing {
			l.mu.Unlock()
			return
		}
		p, it := l.plan.Load(), l.take(&l.unrouted)
		claimed := l.activate(it)
		l.refill()
		l.mu.Unlock()
		if claimed {
			l.loadAndRoute(p, it)
		}
	}
}

// canRoute makes the router wait for a delivery that was claimed before a reload,
// since those behind it could otherwise join its order key first.
func (l *lane) canRoute() bool {
	return l.unrouted.len() > 0 && !l.active[l.unrouted.all()[0].id].undecided
}

// sendToRouter puts back a claimed delivery whose connection had expressions, and
// now leads elsewhere. The lane starts over, with everything passing the router.
func (l *lane) sendToRouter(it item) {
	l.mu.Lock()
	if p := l.plan.Load(); p != nil && !p.usesRouter {
		p.usesRouter = true
		l.forget()
	}
	l.mu.Unlock()
	l.putBack(it, 0)
}

func (l *lane) loadAndRoute(p *plan, it item) {
	defer l.contain(it)
	if d, r, unreserve, ok := l.load(p, it); ok {
		defer unreserve()
		if course, hold := lineage.CourseOf(p.config, &d.Delivery); hold != nil {
			l.hold(p, it)
		} else if l.routeOne(p, it, course, &d.Delivery, r) {
			it.routed, it.request = true, r
			l.putBack(it, 0)
		}
	}
}

// routeOne decides a claimed delivery, and reports whether it may be sent as it
// is, with nothing to store first. Otherwise it has seen to the claim.
func (l *lane) routeOne(p *plan, it item, course lineage.Course, d *wal.Delivery, r *wal.Request) bool {
	eventType, whyNone := eventTypeOf(course.Source, d, r)
	if !d.Routed && d.Job != "" { // a new delivery has passed its connection's events on arrival
		if taken, failure := course.Rule.Takes(eventType, whyNone); failure != nil {
			l.end(it, wal.Dead, failure.Cause(), failure.Message)
			return false
		} else if !taken {
			l.end(it, wal.Filtered, wal.CauseEventType, "")
			return false
		}
	}
	var decision route.Decision
	var err error
	if !d.Routed && course.Rule.HasExpressions() {
		decision, err = course.Rule.Decide(p.carrier.ctx, route.Input{
			Request: &r.Request, Source: course.Source.Name, EventID: r.EventID, EventType: eventType, ReceivedAt: r.ArrivedAt(),
		})
	}
	var failure *route.Error
	switch {
	case errors.As(err, &failure):
		l.end(it, wal.Dead, failure.Cause(), failure.Message)
	case err != nil: // the plan has ended
		l.putBack(it, 0)
	case decision.Filtered:
		l.end(it, wal.Filtered, CauseFilter, "")
	case decision.Output == nil && decision.OrderKey == "":
		return true
	case it.drawn && decision.OrderKey != "": // only the router joins keys, as it keeps to the order of arrival
		l.release(it.id)
	default:
		l.storeDecision(it, decision)
	}
	return false
}

// eventTypeOf reads the type of a retry or a replay afresh, since event_type may have been mended.
func eventTypeOf(source *config.Source, d *wal.Delivery, r *wal.Request) (eventType string, whyNone error) {
	if d.Job != "" {
		eventType, whyNone = source.Verifier.EventType(&r.Request)
	}
	return cmp.Or(eventType, r.EventType), whyNone
}

// storeDecision makes a transform's output or an order key durable, after which the delivery is due.
func (l *lane) storeDecision(it item, decision route.Decision) {
	it.request = nil
	store := func(tx *wal.Tx) {
		tx.Sync()
		l.settle(tx, it, nil, func(d *wal.Delivery) error {
			if d.State != wal.Pending || d.Routed {
				return wal.ErrUnchanged
			}
			if decision.Output != nil {
				tx.SetOutput(d, decision.Output.ContentType, decision.Output.Body)
			}
			d.Routed, d.OrderKey, d.Stage, d.Due = true, decision.OrderKey, wal.Scheduled, tx.Now()
			return nil
		})
	}
	if decision.Output != nil && len(decision.Output.Body) > smallBody { // waiting keeps large outputs from piling up
		_ = l.store.Apply(func(tx *wal.Tx) error { // fails only once the store has stopped
			store(tx)
			return nil
		})
		return
	}
	l.store.Post(true, store)
}
