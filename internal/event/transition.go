package event

import (
	"cmp"
	"time"
)

// Every change of a delivery's State or Stage is one of the functions here or in restore_transition.go.
// Each returns the delivery as it is afterwards, and whether the change applies to
// one in that state. If not, the delivery comes back as it was.
// Times are on the store's clock.

// Decide notes what a connection's expressions made of d, and makes it due.
func Decide(d Delivery, orderKey string, transformed bool, now time.Time) (Delivery, bool) {
	if d.State != Pending || d.Routed {
		return d, false
	}
	d.Routed, d.OrderKey, d.Transformed = true, orderKey, d.Transformed || transformed
	return scheduled(d, now), true
}

// Conclude makes an attempt d's latest, and then delivers, postpones or fails d as the attempt's Decision says.
// It applies in every state. A delivery that has ended meanwhile stays so, unless the attempt succeeded.
func Conclude(d Delivery, o Outcome) (Delivery, bool) {
	a := &o.Attempt
	a.Number = d.Last.Number + 1
	if a.Decision != Delivered && d.State != Pending {
		a.Decision, a.Why = d.State, "it was "+d.State.String()+" during the attempt"
		a.NextDelay, a.RetryAfter = 0, false
	}
	d.Last, d.Routed, d.Safety = *a, true, max(d.Safety, o.Safety)
	switch {
	case a.Decision == Delivered:
		return Deliver(d)
	case d.State != Pending:
		return d, true
	}
	d.Budget = o.Budget
	failure := Failure{o.Cause, cmp.Or(a.Error, a.Why)}
	if a.Decision == Pending {
		return Postpone(d, failure, o.Due)
	}
	return Fail(d, failure)
}

// Deliver applies in every state: what a destination has confirmed is delivered, even if it was discarded meanwhile.
func Deliver(d Delivery) (Delivery, bool) {
	d.Cause, d.Detail = "", ""
	return ended(d, Delivered), true
}

// Postpone makes d wait for its next attempt.
func Postpone(d Delivery, f Failure, due time.Time) (Delivery, bool) {
	if d.State != Pending {
		return d, false
	}
	d.Cause, d.Detail = f.Cause, f.Detail
	return scheduled(d, due), true
}

// Hasten brings d's next attempt forward to due.
func Hasten(d Delivery, due time.Time) (Delivery, bool) {
	if d.Stage != Scheduled || !d.Due.After(due) {
		return d, false
	}
	d.Last.NextDelay -= d.Due.Sub(due)
	return scheduled(d, due), true
}

// Fail makes d a dead letter.
func Fail(d Delivery, f Failure) (Delivery, bool) {
	if d.State != Pending {
		return d, false
	}
	d.Cause, d.Detail = f.Cause, f.Detail
	return ended(d, Dead), true
}

// Filter ends d, since its connection's own rule leaves it out.
func Filter(d Delivery, cause string) (Delivery, bool) {
	if d.State != Pending {
		return d, false
	}
	d.Cause, d.Detail = cause, ""
	return ended(d, Filtered), true
}

// Discard ends d, as a person has decided in the given job.
func Discard(d Delivery, job string) (Delivery, bool) {
	if !d.Unfinished() {
		return d, false
	}
	d.Job = job
	return ended(d, Discarded), true
}

// Replace ends d, since a replay has taken its place.
func Replace(d Delivery, by DeliveryID) (Delivery, bool) {
	if !d.Unfinished() {
		return d, false
	}
	d.ReplacedBy = by
	return ended(d, Discarded), true
}

// Retry makes d due with a fresh budget, as a person has asked in the given job. It applies in every state.
func Retry(d Delivery, job string, now time.Time) (Delivery, bool) {
	d.Budget, d.Job = Budget{}, job
	return scheduled(d, now), true
}

// Revive takes back a death that has turned out to be the destination's fault. The budget stays spent.
func Revive(d Delivery, now time.Time) (Delivery, bool) {
	if d.State != Dead {
		return d, false
	}
	return scheduled(d, now), true
}

// Hold sets d aside, since the configuration gives no way to send it.
func Hold(d Delivery) (Delivery, bool) {
	if d.State != Pending {
		return d, false
	}
	d.Stage = Held
	return d, true
}

// Unhold puts d back where it was.
func Unhold(d Delivery) (Delivery, bool) {
	if d.Stage != Held {
		return d, false
	}
	if d.Stage = Scheduled; d.Due.IsZero() {
		d.Stage = Queued
	}
	return d, true
}

// Block makes d wait for an earlier delivery of its order key.
func Block(d Delivery) (Delivery, bool) {
	if d.Stage != Scheduled {
		return d, false
	}
	d.Stage = Blocked
	return d, true
}

// Unblock makes d due at its own time, or now if that has passed.
func Unblock(d Delivery, now time.Time) (Delivery, bool) {
	if d.Stage != Blocked {
		return d, false
	}
	if d.Due.After(now) {
		return scheduled(d, d.Due), true
	}
	return scheduled(d, now), true
}

func scheduled(d Delivery, due time.Time) Delivery {
	d.State, d.Stage, d.Due = Pending, Scheduled, due
	return d
}

func ended(d Delivery, state DeliveryState) Delivery {
	d.State, d.Stage, d.Due = state, 0, time.Time{}
	return d
}
