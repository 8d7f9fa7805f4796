package scheduler

import (
	"math/rand/v2"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

// attempt is a finished try on its way to the store.
type attempt struct {
	plan    *plan
	before  loaded
	ended   time.Time // on the store's clock
	record  event.Attempt
	verdict verdict
	refused string // the delivery's Budget.Refused from now on
}

// record returns the fate that stores an attempt, and keeps nothing of a. The caller holds mu.
func (l *lane) record(a *attempt) fate {
	c := &wal.RecordAttempt{ID: a.before.ID, Ordered: a.before.OrderKey != ""}
	if a.verdict.delivered {
		c.Outcome.Attempt = a.record
		c.Outcome.Attempt.Decision = event.Delivered
	} else {
		failed, pause := *a, l.pause
		failed.before = loaded{}
		c.Judge = func(d event.Delivery) event.Outcome { return failed.judge(&d, pause, l.store.Running, l.random) }
	}
	return fate{change: c, received: a.before.request.ReceivedAt}
}

// judge charges a failed attempt to d's budget, and says whether and when another follows.
func (a *attempt) judge(d *event.Delivery, p pause, running runningClock, random *rand.Rand) event.Outcome {
	v, began := &a.verdict, a.ended.Add(-a.record.Duration)
	o := event.Outcome{Attempt: a.record, Cause: v.cause, Safety: v.safety, Budget: d.Budget}
	budget, started := &o.Budget, p.age(running, began)
	if budget.Since.IsZero() {
		budget.Since = started
	} else if unasked := began.Sub(d.Due); a.plan.OnDemand && unasked > 0 {
		budget.Since = budget.Since.Add(min(unasked, started.Sub(budget.Since)))
	}
	budget.Refused = a.refused
	if !a.record.Probe && !v.otherSecret && !hurried(d, running, a.ended) {
		budget.Attempts++
	}
	decide(&o.Attempt, v, &a.plan.Retry, *budget, p.age(running, a.ended).Sub(budget.Since), random)
	o.Due = a.ended.Add(o.Attempt.NextDelay)
	if o.Attempt.Decision == event.Pending && !o.Attempt.RetryAfter && !v.otherSecret {
		budget.Delay = o.Attempt.NextDelay
	}
	return o
}

// hurried reports whether d was tried again before Holdfast had run for its delay, because the store's
// clock jumped. The jump may have been a step of the wall clock, which must not spend d's attempts.
func hurried(d *event.Delivery, running runningClock, now time.Time) bool {
	if d.Budget.Attempts == 0 || d.Stage != event.Scheduled {
		return false
	}
	failed := d.Due.Add(-d.Last.NextDelay)
	ran := running(now).Sub(running(failed))
	return ran < d.Last.NextDelay && ran < now.Sub(failed)
}

// report tells the log and the observer of a change that has been stored.
func (l *lane) report(d *event.Delivery, attempted bool, received time.Time) {
	if attempted && d.State == event.Dead {
		l.deathLog.Do(func() {
			l.log.Warn("delivery is dead; `holdfast deliveries list --state dead` lists them all",
				"delivery", d.ID, "destination", l.name, "why", d.Last.Why)
		})
	}
	switch {
	case l.observer == nil:
	case attempted:
		l.observer.Attempted(d, received)
	case d.State != event.Pending:
		l.observer.Ended(d)
	}
}
