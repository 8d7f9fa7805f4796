package scheduler

import (
	"errors"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/internal/panics"
	"holdfast/scheduler/transport"
	"holdfast/wal"
)

// The causes of a death without an attempt.
const (
	causeUnreadable = "stored request is unreadable"
	causeInternal   = "internal error"
)

// work takes turns until its channel is closed.
func (l *lane) work(turns chan turn) {
	var message transport.Message // reused for its header slice
	for t := range turns {
		a := l.try(t, &message)
		message = transport.Message{Request: emptied(message.Request)}

		l.mu.Lock()
		l.inFlight--
		if a != nil {
			// Under one lock, so that the store hears of a death before the breaker can take it back.
			l.learn(t.plan, a)
			l.store.Post(!a.verdict.delivered || a.before.OrderKey != "", func(tx *wal.Tx) { l.record(tx, a) })
		} else if l.pace.refund(t.cost); t.probe {
			l.breaker.nextProbe = l.clock.Uptime() + probeAgainAfter
		}
		t.plan.carrier.users.Done()
		if l.started {
			l.idle = append(l.idle, turns)
		} else {
			close(turns)
		}
		l.advance()
		l.mu.Unlock()
	}
}

// try makes an attempt. When it returns nil instead, it has seen to the claim on the delivery.
func (l *lane) try(t turn, m *transport.Message) (a *attempt) {
	defer l.contain(t.item)
	carrier := t.plan.carrier
	if onDemand, ok := carrier.Transport.(transport.OnDemand); ok && !l.awaitConsumer(t, onDemand) {
		l.putBack(t.item, 0)
		return nil
	}
	d, r, unreserve, err := l.read(t.plan, t.item)
	defer unreserve()
	if !l.stands(t.plan, t.item, &d.Delivery, err) {
		return nil
	}
	course, hold := lineage.CourseOf(t.plan.config, &d.Delivery)
	switch {
	case hold != nil:
		l.hold(t.plan, t.item)
		return nil
	case !t.routed && !d.Routed && !l.routeOne(t.plan, t.item, course, &d.Delivery, r):
		return nil
	case d.OrderKey != "" && !l.claimKey(t.item, &d.Delivery):
		return nil
	}

	signer := t.plan.signer(course.Source, l.store.HashKey())
	start, secret := l.clock.Now(), signer.choose(&d.Delivery, r)
	if err := l.compose(m, t.plan, signer, secret, &d.Delivery, r, start); err != nil {
		l.unreadable(t.item, err)
		return nil
	}
	began := l.clock.Uptime()
	result := carrier.Send(carrier.ctx, m)
	if result.Unsent {
		t.request = r
		l.putBack(t.item, 0)
		return nil
	}
	a = &attempt{
		item: t.item, plan: t.plan, before: d, received: r.ReceivedAt, ended: l.store.Now(),
		record: event.Attempt{
			Start: start, Duration: l.clock.Uptime() - began, Probe: t.probe,
			Status: result.Status, Failure: string(result.Failure), Error: result.Detail, Headers: result.Headers, Body: result.Body,
		},
	}
	a.request = nil
	a.record.TimedOut = t.plan.HTTP && timedOut(&result, a.record.Duration)
	a.verdict = classify(&result, &t.plan.Retry, start.Add(a.record.Duration))
	signer.learn(a, r, secret)
	return a
}

// awaitConsumer reports whether the turn still stands once a consumer asks.
func (l *lane) awaitConsumer(t turn, consumer transport.OnDemand) bool {
	l.mu.Lock()
	l.awaiting++
	l.mu.Unlock()
	began := l.clock.Uptime()
	err := consumer.Await(t.plan.carrier.ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.awaiting--
	// Turns that piled up while nobody asked must not go out as one burst above the rate.
	timely := t.cost == 0 || l.clock.Uptime()-began <= paceSlack
	return err == nil && timely && l.plan.Load() == t.plan && !l.pause.active()
}

// contain keeps a panic to the one delivery, which dies so that it cannot do the same after a restart.
func (l *lane) contain(it item) {
	if cause := recover(); cause != nil {
		l.log.Error("panic while delivering", "delivery", it.id, "panic", panics.Describe(cause))
		l.end(it, event.Dead, causeInternal, "Holdfast met a fault of its own; the log has the details")
	}
}

// read returns an item's delivery and request. The caller calls unreserve, even after an error.
func (l *lane) read(p *plan, it item) (d wal.Copy, r *event.Request, unreserve func(), err error) {
	if r, unreserve, err = l.loadRequest(p, it); err == nil {
		d, err = l.store.Copy(r, it.id, it.ticket)
	}
	return d, r, unreserve, err
}

// stands reports whether a claimed item was read, and still describes its delivery. Otherwise it sees to the claim.
func (l *lane) stands(p *plan, it item, d *event.Delivery, readErr error) bool {
	switch {
	case p.carrier.ctx.Err() != nil:
		l.putBack(it, 0)
	case readErr != nil:
		l.unreadable(it, readErr)
	case !it.describes(d):
		l.release(it.id)
	default:
		return true
	}
	return false
}

func (it item) describes(d *event.Delivery) bool {
	if it.scheduled {
		return d.Stage == event.Scheduled && d.Due.UnixMicro() == it.dueMicros
	}
	return d.Stage == event.Queued
}

func (l *lane) unreadable(it item, err error) {
	if !errors.Is(err, wal.ErrDamaged) {
		l.giveUp(it, err)
		return
	}
	l.log.Error("a stored request is damaged", "delivery", it.id, "error", err)
	l.end(it, event.Dead, causeUnreadable, err.Error())
}

// end finishes a claimed delivery without an attempt.
func (l *lane) end(it item, state event.DeliveryState, cause, detail string) {
	l.store.Post(false, func(tx *wal.Tx) {
		var ended *event.Delivery
		err := l.settle(tx, it, nil, func(d *event.Delivery) error {
			if d.State != event.Pending {
				return wal.ErrUnchanged
			}
			d.State, d.Cause, d.Detail, ended = state, cause, detail, d
			return nil
		})
		if err == nil && l.observer != nil {
			tx.After(func() { l.observer.Ended(ended) })
		}
	})
}

// attempt is a finished try on its way to the store.
type attempt struct {
	item
	plan     *plan
	before   wal.Copy
	received time.Time
	ended    time.Time // on the store's clock
	record   event.Attempt
	verdict  verdict
	refused  string // the delivery's Budget.Refused from now on
}
