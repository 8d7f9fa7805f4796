package scheduler

import (
	"cmp"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

// record stores an attempt and what follows from it.
func (l *lane) record(tx *wal.Tx, a *attempt) {
	var after *event.Delivery
	err := l.settle(tx, a.item, &a.before, func(d *event.Delivery) error {
		after = d
		since := a.received
		if d.Last.Number > 0 {
			since = d.Last.Start.Add(d.Last.Duration)
		} else if d.Replay {
			since = d.ChangedAt
		}
		a.record.Delay = max(a.record.Start.Sub(since), 0)
		d.Routed = true
		switch {
		case a.verdict.delivered:
			a.record.Decision = event.Delivered
			d.State, d.Cause, d.Detail = event.Delivered, "", ""
		case d.State != event.Pending:
			a.record.Decision, a.record.Why = d.State, "it was "+d.State.String()+" during the attempt"
			d.Safety = max(d.Safety, a.verdict.safety)
		default:
			l.fail(d, a)
		}
		return tx.Record(d, a.record)
	})
	if err == nil && l.observer != nil {
		tx.After(func() { l.observer.Attempted(after, a.received) })
	}
}

// fail charges a failed attempt to d's budget, and schedules d or makes it dead.
func (l *lane) fail(d *event.Delivery, a *attempt) {
	l.mu.Lock()
	started, ended := l.pause.running(l.store, a.ended.Add(-a.record.Duration)), l.pause.running(l.store, a.ended)
	l.mu.Unlock()
	if d.Budget.Since.IsZero() {
		d.Budget.Since = started
	} else if unasked := a.ended.Add(-a.record.Duration).Sub(d.Due); a.plan.OnDemand && unasked > 0 {
		d.Budget.Since = d.Budget.Since.Add(min(unasked, started.Sub(d.Budget.Since)))
	}
	d.Budget.Refused = a.refused
	if !a.record.Probe && !a.verdict.otherSecret && !l.hurried(d, a.ended) {
		d.Budget.Attempts++
	}
	decide(&a.record, &a.verdict, &a.plan.Retry, d.Budget, ended.Sub(d.Budget.Since), l.random)
	d.State, d.Cause, d.Safety = a.record.Decision, a.verdict.cause, max(d.Safety, a.verdict.safety)
	d.Detail = cmp.Or(a.record.Error, a.record.Why)
	if d.State == event.Dead {
		l.deaths.Do(func() {
			l.log.Warn("delivery is dead; `holdfast deliveries list --state dead` lists them all", "delivery", d.ID, "destination", l.name, "why", a.record.Why)
		})
		return
	}
	d.Stage, d.Due = event.Scheduled, a.ended.Add(a.record.NextDelay)
	if !a.record.RetryAfter && !a.verdict.otherSecret {
		d.Budget.Delay = a.record.NextDelay
	}
}

// hurried reports whether d was tried again before Holdfast had run for its delay, because the store's
// clock jumped. The jump may have been a step of the wall clock, which must not spend d's attempts.
func (l *lane) hurried(d *event.Delivery, now time.Time) bool {
	if d.Budget.Attempts == 0 || d.Stage != event.Scheduled {
		return false
	}
	failed := d.Due.Add(-d.Last.NextDelay)
	ran := l.store.Running(now).Sub(l.store.Running(failed))
	return ran < d.Last.NextDelay && ran < now.Sub(failed)
}
