package scheduler

import (
	"cmp"
	"errors"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/wal"
)

// hold sets aside a delivery that p has no way to send.
func (l *lane) hold(p *plan, it item) {
	l.store.Post(true, func(tx *wal.Tx) {
		if l.plan.Load() != p { // a reload may have brought its connection back
			tx.After(func() { l.putBack(it, 0) })
			return
		}
		_ = l.settle(tx, it, nil, setHeld) // it sees to a failure itself
	})
	l.holdAll(p)
}

var errReplanned = errors.New("the plan has been replaced")

// holdAll holds, in the background and once for each plan, every delivery that p
// has no way to send. Those behind an order key or a pause would otherwise pass for waiting.
func (l *lane) holdAll(p *plan) {
	edit := func(d *event.Delivery) error {
		if l.plan.Load() != p {
			return errReplanned
		}
		if _, hold := lineage.CourseOf(p.config, d); hold == nil {
			return wal.ErrUnchanged
		}
		return setHeld(d)
	}
	p.holding.Do(func() {
		l.running.Go(func() {
			_ = l.restage(edit, func(b wal.Bucket) bool { return b.Name == l.name && isWaiting(b) }) // the rest are held in their turn
		})
	})
}

func isWaiting(b wal.Bucket) bool {
	return b.Class == wal.DeliveriesQueued || b.Class == wal.DeliveriesWaiting
}

// holdIfLeft holds a delivery that reaches a lane, by an attempt or a request in flight, after its destination has left.
func (l *lane) holdIfLeft(id event.DeliveryID) {
	if !l.left.Load() {
		return
	}
	l.store.Post(true, func(tx *wal.Tx) {
		if l.left.Load() {
			_ = tx.Change(id, setHeld) // otherwise it stays pending, for the next reload to hold
		}
	})
}

// holdAbandoned holds the deliveries whose destination is not configured, since no lane will.
func (s *Scheduler) holdAbandoned(cfg *config.Config) error {
	return s.restage(setHeld, func(b wal.Bucket) bool {
		return isWaiting(b) && cfg.Destinations[b.Name] == nil
	})
}

// releaseHeld returns to their lanes the held deliveries that can go on under cfg.
func (s *Scheduler) releaseHeld(cfg *config.Config) error {
	release := func(d *event.Delivery) error {
		if _, hold := lineage.CourseOf(cfg, d); hold != nil {
			return wal.ErrUnchanged
		}
		if d.Stage = event.Scheduled; d.Due.IsZero() {
			d.Stage = event.Queued
		}
		return nil
	}
	return s.restage(release, func(b wal.Bucket) bool {
		return b.Class == wal.DeliveriesHeld && cfg.Connections[b.Cause] != nil && cfg.Destinations[b.Name] != nil
	})
}

// restage changes every member of the chosen buckets, a slice at a time.
func (s *Scheduler) restage(edit func(*event.Delivery) error, chosen func(wal.Bucket) bool) error {
	// After this barrier the counts include every change made under the old plans.
	if err := s.store.Barrier(); err != nil {
		return err
	}
	for b := range s.store.Counts() {
		var rest wal.Span
		for more := chosen(b); more; {
			err := s.store.Apply(func(tx *wal.Tx) error {
				ids, err := tx.Members(b, rest, readSize)
				for _, id := range ids {
					if changeErr := tx.Change(id, edit); !errors.Is(changeErr, wal.ErrUnchanged) {
						err = cmp.Or(err, changeErr)
					}
					rest.Low = id.Next()
				}
				more = len(ids) == readSize
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func setHeld(d *event.Delivery) error {
	if d.State != event.Pending {
		return wal.ErrUnchanged
	}
	d.Stage = event.Held
	return nil
}
