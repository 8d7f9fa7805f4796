package scheduler

import (
	"holdfast/internal/config"
	"holdfast/wal"
)

// hold sets aside a delivery that p has no way to send.
func (l *lane) hold(p *plan, it item) {
	l.store.Post(true, func(tx *wal.Tx) {
		if l.plan.Load() != p { // a reload may have brought its connection back
			tx.After(func() { l.putBack(it, 0) })
			return
		}
		l.settle(tx, it, func(d *wal.Delivery) error {
			if d.State != wal.Pending {
				return wal.ErrUnchanged
			}
			d.Stage = wal.Held
			return nil
		})
	})
}

// releaseHeld returns to their lanes the held deliveries whose connection is configured.
func (s *Scheduler) releaseHeld(cfg *config.Config) error {
	// After this barrier the counts include every hold made under the old plans.
	if err := s.store.Apply(func(*wal.Tx) error { return nil }); err != nil {
		return err
	}
	for b := range s.store.Counts() {
		if b.Class != wal.DeliveriesHeld || cfg.Connections[b.Cause] == nil {
			continue
		}
		var rest wal.Span
		for more := true; more; {
			err := s.store.Apply(func(tx *wal.Tx) error {
				ids, err := tx.Members(b, rest, readSize)
				for _, id := range ids {
					if err == nil {
						err = tx.Change(id, unhold)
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

func unhold(d *wal.Delivery) error {
	d.Stage = wal.Scheduled
	if d.Due.IsZero() {
		d.Stage = wal.Queued
	}
	return nil
}
