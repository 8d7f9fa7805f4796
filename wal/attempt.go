package wal

import (
	"fmt"

	"holdfast/internal/event"
)

// keptResponses is how many of the latest attempts keep their response, besides the first.
const keptResponses = 3

func encodeAttempt(e *encoder, a *event.Attempt) {
	e.uint(uint64(a.Number))
	e.flags(a.Probe, a.ResponseDropped, a.RetryAfter, a.TimedOut)
	e.time(a.Start)
	e.duration(a.Delay)
	e.duration(a.Duration)
	e.duration(a.NextDelay)
	e.uint(uint64(a.Status))
	e.uint(uint64(a.Decision))
	e.text(a.Failure)
	e.text(a.Error)
	e.text(a.Why)
	e.headers(a.Headers)
	e.text(string(a.Body))
}

func decodeAttempt(d *decoder) event.Attempt {
	a := event.Attempt{Number: int(d.uint())}
	d.flags(&a.Probe, &a.ResponseDropped, &a.RetryAfter, &a.TimedOut)
	a.Start, a.Delay, a.Duration, a.NextDelay = d.time(), d.duration(), d.duration(), d.duration()
	a.Status, a.Decision = int(d.uint()), event.DeliveryState(d.uint())
	a.Failure, a.Error, a.Why = d.text(), d.text(), d.text()
	a.Headers = d.headers()
	if body := d.text(); body != "" {
		a.Body = []byte(body)
	}
	if a.Decision > event.Discarded {
		d.fail()
	}
	return a
}

// archiveAttempt moves d's latest attempt out of its record, to make way for another. It may be repeated.
func (tx *txn) archiveAttempt(d *event.Delivery) error {
	if d.Last.Number > 0 {
		tx.putAttempt(d.ID, &d.Last)
	}
	aged := d.Last.Number + 1 - keptResponses
	if aged <= 1 {
		return nil
	}
	err := tx.get(attemptKey(d.ID, aged), func(value []byte) error {
		in := decoder{rest: string(value)}
		if old := decodeAttempt(&in); in.err == nil && len(old.Headers)+len(old.Body) > 0 {
			old.Headers, old.Body, old.ResponseDropped = nil, nil, true
			tx.putAttempt(d.ID, &old)
		}
		return nil
	})
	return unlessNotFound(err) // an old attempt that was lost to damage must not cost the new one
}

func (tx *txn) putAttempt(id event.DeliveryID, a *event.Attempt) {
	e := tx.encoder()
	encodeAttempt(e, a)
	tx.set(attemptKey(id, a.Number), *e)
}

// Attempts returns up to limit of d's attempts, oldest first, starting at the given number.
func (r reader) Attempts(d *event.Delivery, from, limit int) ([]event.Attempt, error) {
	var attempts []event.Attempt
	from = max(from, 1)
	if from < d.Last.Number {
		for row, err := range r.scan(attemptKey(d.ID, from), attemptKey(d.ID, d.Last.Number), false) {
			if err != nil || len(attempts) == limit {
				return attempts, err
			}
			in := decoder{rest: string(row.value)}
			attempts = append(attempts, decodeAttempt(&in))
			if in.err != nil {
				return nil, fmt.Errorf("an attempt of %s: %w", d.ID, in.err)
			}
		}
	}
	if from <= d.Last.Number && len(attempts) < limit {
		attempts = append(attempts, d.Last)
	}
	return attempts, nil
}
