package scheduler

import (
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

// learn updates the breaker and the pace from an attempt, and may change its verdict. The caller holds mu.
func (l *lane) learn(a *attempt) {
	p, current, v := a.plan, l.plan.Load(), &a.verdict
	wall, now, deliveredBefore := a.record.Start.Add(a.record.Duration), l.clock.Uptime(), l.history.delivered
	if p.sameAddress(current) { // or else the destination has moved since this was sent
		l.history.add(v, wall, l.pause.age(l.store.Running, a.ended))
	}
	if v.stopsLane {
		l.pace.wait(now, v.retryAfter)
	}
	switch {
	case !p.Breaker:
	case current == nil || current.carrier != p.carrier:
		// What a destination said under settings that have been replaced is no evidence of it now.
		v.retriable = v.retriable || v.health == healthRefusing && l.breaker.doubted()
	case v.health == healthUnknown:
	case v.health != healthUp:
		if l.breaker.learnFailure(a, l.history.delivered, wall, now) {
			l.log.Warn("destination is down; deliveries wait while it is probed",
				"destination", l.name, "cause", v.cause, "detail", a.record.Error)
		}
		for _, d := range l.breaker.wrongDeaths(now) {
			l.revive(wal.Revive{
				ID: d.id, Attempt: d.attempt, MaxAttempts: p.Retry.MaxAttempts,
				Why: whyRefusalIsRetried(d.cause), Delay: firstProbeAfter,
			}, firstStoreRetry)
		}
	case v.delivered || !l.breaker.refusing: // only a success ends a run of refusals
		l.pace.answered(p.Concurrency)
		if l.breaker.answered(now) {
			l.log.Info("destination is back", "destination", l.name)
			l.pace.startSlowly(now)
			l.store.Hasten(l.name, outage{deliveredBefore, wall}.earliest)
		}
	}
}

// revive takes back a death by refusal, now that the destination has turned out to refuse everything.
func (l *lane) revive(c wal.Revive, pause time.Duration) {
	l.store.Submit(c, func(_ *event.Delivery, err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if mayPass(err) || err != nil && l.claims.has(c.ID) { // the death itself may be waiting to be stored
			l.storeLater(pause, func(longer time.Duration) { l.revive(c, longer) })
		}
	})
}

// outage is the time between two successes, in which the breaker opened.
type outage struct {
	after     time.Time // see pause.age
	recovered time.Time // on the wall clock
}

// earliest returns how far the end of the outage brings d forward.
func (o outage) earliest(d event.Delivery) time.Time {
	if o.explains(&d) {
		return earliestRetry(&d)
	}
	return d.Due
}

// explains reports whether the outage is the likely reason why d waits. One that
// was failing while others succeeded keeps its backoff, unless it could not even be sent.
func (o outage) explains(d *event.Delivery) bool {
	last := &d.Last
	switch {
	case last.Start.After(o.recovered):
		return false
	case last.Status == 0:
		return true
	}
	return (last.Status/100 == 5 || refusesAll(last.Status)) && (last.Probe || !o.after.After(d.Budget.Since))
}
