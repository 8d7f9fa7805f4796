package scheduler

import (
	"cmp"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/internal/route"
	"holdfast/wal"
)

// CauseFilter is the Cause of a delivery that its connection's filter left out.
const CauseFilter = "filter was false"

// routeOne decides a claimed delivery that has passed no router: one without expressions, or a probe.
// It reports whether the delivery may be sent as it is. Otherwise it has seen to the claim.
func (l *lane) routeOne(p *plan, it item, course lineage.Course, d *event.Delivery, r *event.Request) bool {
	in, taken := l.input(it, course, d, r)
	if !taken || !course.Rule.HasExpressions() {
		return taken
	}
	it.connection = d.Connection
	outcomes, err := course.Rule.DecideSome(p.carrier.ctx, []route.Input{in})
	switch {
	case err != nil:
		l.stall(it, err)
		l.putBack(it, storeRetryDelay)
	case outcomes[0].Decision.OrderKey != "" && it.drawn: // only a router joins keys, as it keeps to the order of arrival
		l.release(it.id)
	default:
		return l.follow(it, outcomes[0])
	}
	return false
}

// input returns what a claimed delivery's expressions see, if its connection's events take it. Otherwise it ends the delivery.
func (l *lane) input(it item, course lineage.Course, d *event.Delivery, r *event.Request) (in route.Input, taken bool) {
	eventType, whyNone := eventTypeOf(course.Source, d, r)
	in = route.Input{Request: &r.Request, Source: course.Source.Name, EventID: r.EventID, EventType: eventType, ReceivedAt: r.ArrivedAt()}
	course.Rule.FindFaults(&in, course.Source.Verifier)
	if d.Job == "" { // a new delivery has passed them on arrival
		return in, true
	}
	taken, failure := course.Rule.Takes(in.EventType, whyNone)
	if failure != nil {
		l.end(it, event.Dead, failure.Cause(), failure.Message)
	} else if !taken {
		l.end(it, event.Filtered, event.CauseEventType, "")
	}
	return in, taken
}

// eventTypeOf reads the type of a retry or a replay afresh, since event_type may have been mended.
func eventTypeOf(source *config.Source, d *event.Delivery, r *event.Request) (eventType string, whyNone error) {
	if d.Job != "" {
		eventType, whyNone = source.Verifier.EventType(&r.Request)
	}
	return cmp.Or(eventType, r.EventType), whyNone
}

// follow reports whether a claimed delivery may be sent with nothing to store first. Otherwise it sees to the claim.
func (l *lane) follow(it item, o route.Outcome) bool {
	switch {
	case o.Failure != nil:
		l.end(it, event.Dead, o.Failure.Cause(), o.Failure.Message)
	case o.Decision.Filtered:
		l.end(it, event.Filtered, CauseFilter, "")
	case o.Decision.Output == nil && o.Decision.OrderKey == "":
		return true
	default:
		l.storeDecision(it, o.Decision)
	}
	return false
}

// storeDecision makes a transform's output or an order key durable, after which the delivery is due.
func (l *lane) storeDecision(it item, decision route.Decision) {
	it.request = nil
	store := func(tx *wal.Tx) {
		ordered := decision.OrderKey != ""
		if ordered && l.forgotten(it.id) { // an earlier one may be waiting to be read again
			tx.After(func() { l.release(it.id) })
			return
		}
		tx.Sync()
		err := l.settle(tx, it, nil, func(d *event.Delivery) error {
			if d.State != event.Pending || d.Routed {
				return wal.ErrUnchanged
			}
			if decision.Output != nil {
				tx.SetOutput(d, decision.Output.ContentType, decision.Output.Body)
			}
			d.Routed, d.OrderKey, d.Stage, d.Due = true, decision.OrderKey, event.Scheduled, tx.Now()
			return nil
		})
		if ordered && mayPass(err) { // later ones are on their way here, and must not join the key first
			l.startOver(it.connection, err)
		}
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
