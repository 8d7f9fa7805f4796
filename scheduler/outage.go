package scheduler

import (
	"net/http"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

// sameAddress reports whether other, which may be nil, delivers to where p does.
func (p *plan) sameAddress(other *plan) bool {
	return other != nil && (other.carrier == p.carrier || other.Address() == p.Address())
}

// learn updates the breaker and the pace from an attempt, and may change its verdict. The caller holds mu.
func (l *lane) learn(p *plan, a *attempt) {
	v, wall, now := &a.verdict, a.record.Start.Add(a.record.Duration), l.clock.Uptime()
	deliveredBefore := l.lastDelivered
	switch {
	case !p.sameAddress(l.plan.Load()): // the destination has moved since this was sent
	case v.delivered:
		l.recent.LastSuccess, l.recent.Failing, l.lastDelivered = wall, 0, l.pause.running(l.store, a.ended)
	default:
		l.recent.LastFailure, l.recent.LastCause = wall, v.cause
		l.recent.Failing++
	}
	if v.holdsLane {
		l.pace.hold(now, v.retryAfter)
	}
	if !p.Breaker {
		return
	}
	if current := l.plan.Load(); current == nil || current.carrier != p.carrier {
		// What a destination said under settings that have been replaced is no evidence of it now.
		v.retriable = v.retriable || v.health == healthRefusing && l.breaker.doubted()
		return
	}
	switch {
	case v.health == healthUnknown:
	case v.health != healthUp:
		l.learnFailure(p, a, wall, now)
	case v.delivered || !l.breaker.refusing: // only a success ends a run of refusals
		l.pace.answered(p.Concurrency)
		if l.breaker.answered(now) {
			l.log.Info("destination is back", "destination", l.name)
			l.pace.startSlowly(now)
			ended := outage{deliveredBefore, wall}
			l.store.Post(true, func(tx *wal.Tx) { l.expedite(tx, wal.DueEntry{Micros: tx.Now().UnixMicro() + 1}, ended) })
		}
	}
}

func (l *lane) learnFailure(p *plan, a *attempt, wall time.Time, now time.Duration) {
	v, b, d := &a.verdict, &l.breaker, &a.before.Delivery
	// A delivery that keeps failing while others succeed says nothing of the destination.
	poison := v.health != healthUnreachable && d.Budget.Delay > 0 && l.lastDelivered.After(d.Budget.Since)
	if !poison {
		b.crashing = a.record.Status == http.StatusInternalServerError
	}
	if !poison && b.fail(a.id, v.health, wall, now) {
		l.log.Warn("destination is down; deliveries wait while it is probed", "destination", l.name, "cause", v.cause, "detail", a.record.Error)
	}
	if v.health == healthRefusing && !v.retriable {
		// A restart forgets the run, but a delivery that was spared in it stays so until another succeeds.
		spared := d.Budget.Delay > 0 && refusesAll(d.Last.Status) && !poison
		if v.retriable = b.doubted() || spared; !v.retriable && !poison {
			b.killed = append(b.killed, death{a.id, d.Last.Number + 1, now})
		}
	}
	if b.doubted() {
		for _, killed := range b.killed {
			if now-killed.at <= recent {
				l.store.Post(true, func(tx *wal.Tx) { revive(tx, killed, p.Retry.MaxAttempts) })
			}
		}
		b.killed = nil
	}
}

// tryAgain is for an operator's resume. Only many attempts can show that a run of 500s is the events' fault.
func (l *lane) tryAgain(now time.Duration) {
	if b := &l.breaker; b.open() && b.crashing {
		b.trust(now)
		l.pace.startSlowly(now)
	}
	l.breaker.hurry(now)
}

// revive takes back a death by refusal, now that the destination has turned out to refuse everything.
// It leaves what an operator has touched since, and what a job has already counted as failed.
func revive(tx *wal.Tx, killed death, maxAttempts int) {
	_ = tx.Change(killed.id, func(d *event.Delivery) error { // one that fails stays a dead letter
		if d.State != event.Dead || d.Last.Number != killed.attempt || d.Job != "" || d.Budget.Attempts == maxAttempts {
			return wal.ErrUnchanged
		}
		d.State, d.Stage, d.Due, d.Budget.Delay = event.Pending, event.Scheduled, tx.Now(), firstProbeAfter
		d.Last.Decision, d.Last.Why = event.Pending, whyRefusalIsRetried(d.Cause)
		d.Detail = d.Last.Why
		return nil
	})
}

// outage is the time between two successes, in which the breaker opened.
type outage struct {
	after     time.Time // on the running clock; see pause.running
	recovered time.Time // on the wall clock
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

// expedite brings forward what failed in an outage, a slice of the index at a time.
func (l *lane) expedite(tx *wal.Tx, from wal.DueEntry, ended outage) {
	entries, err := tx.Due(l.name, from, readSize)
	for _, e := range entries {
		_ = tx.Change(e.ID, func(d *event.Delivery) error { // one that fails just waits out its backoff
			due := earliestRetry(d)
			if due.Before(tx.Now()) {
				due = tx.Now()
			}
			if !ended.explains(d) || !d.Due.After(due) {
				return wal.ErrUnchanged
			}
			d.Last.NextDelay -= d.Due.Sub(due)
			d.Due = due
			return nil
		})
	}
	if err == nil && len(entries) == readSize {
		l.store.Post(true, func(tx *wal.Tx) { l.expedite(tx, entries[readSize-1].Next(), ended) })
	}
}
