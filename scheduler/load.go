package scheduler

import (
	"cmp"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/internal/panics"
	"holdfast/internal/route"
	"holdfast/wal"
)

// loaded is a claimed delivery as the store has it.
type loaded struct {
	event.Delivery
	request *event.Request
	course  lineage.Course
	large   *largeBody // the room that its body takes, unless that is small
}

// load reads an item's delivery and request. The caller ends with unload, even after an error.
func (l *lane) load(p *plan, it item, d *loaded) (err error) {
	if d.request, d.large, err = l.largeBodies.load(p.carrier.ctx, l.store, &l.bodyBytes, it); err == nil {
		d.Delivery, err = l.store.DeliveryToSend(d.request, it.ID)
	}
	return err
}

func (l *lane) unload(d *loaded) { l.largeBodies.free(d.large, &l.bodyBytes) }

// check finds the course of a delivery after load, and reports whether it goes on. Otherwise it returns its fate.
func (s *services) check(p *plan, it item, d *loaded, loadErr error) (_ fate, goesOn bool) {
	switch {
	case p.carrier.ctx.Err() != nil:
		return fate{next: backNow}, false
	case loadErr != nil:
		return s.unreadable(it.ID, loadErr), false
	case !it.Describes(&d.Delivery):
		return fate{}, false
	}
	var hold *lineage.Hold
	if d.course, hold = p.course(&d.Delivery); hold != nil {
		return fate{change: wal.Hold{ID: it.ID}}, false
	}
	if d.Job == "" || d.Routed || it.passed { // a new delivery has passed the event patterns on arrival
		return fate{}, true
	}
	switch taken, failure := d.course.Rule.Takes(d.eventType()); {
	case failure != nil:
		return dies(it.ID, failure.Cause(), failure.Message), false
	case !taken:
		return fate{change: wal.Filter{ID: it.ID, Cause: event.CauseEventType}}, false
	}
	return fate{}, true
}

func (d *loaded) needsExpressions() bool { return !d.Routed && d.course.Rule.HasExpressions() }

// eventType reads the type of a retry or a replay afresh, since event_type may have been mended.
func (d *loaded) eventType() (eventType string, whyNone error) {
	if d.Job != "" {
		eventType, whyNone = d.course.Source.Verifier.EventType(&d.request.Request)
	}
	return cmp.Or(eventType, d.request.EventType), whyNone
}

// input returns what d's expressions see.
func (d *loaded) input() route.Input {
	r, source := d.request, d.course.Source
	in := route.Input{Request: &r.Request, Source: source.Name, EventID: r.EventID, ReceivedAt: r.ArrivedAt()}
	in.EventType, _ = d.eventType()
	d.course.Rule.FindFaults(&in, source.Verifier)
	return in
}

// verified is false of a request stored while its source took unsigned ones, whatever the source is now.
func (d *loaded) verified() bool {
	return d.request.Secret != "" || d.request.CredentialRemoved || d.request.Source == config.AlertSource
}

// contain, when deferred, keeps a panic to one delivery, which dies so that it cannot do the same after a restart.
func (s *services) contain(id event.DeliveryID, f *fate) {
	if cause := recover(); cause != nil {
		s.log.Error("panic while delivering", "delivery", id, "panic", panics.Describe(cause))
		*f = dies(id, causeInternal, "Holdfast met a fault of its own; the log has the details")
	}
}
