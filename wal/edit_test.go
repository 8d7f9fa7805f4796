package wal

import (
	"time"

	"holdfast/internal/event"
)

// change puts a delivery in any state that a test wants. An error from edit writes nothing and is returned.
func (tx *txn) change(id event.DeliveryID, edit func(*event.Delivery) error) error {
	old, t, err := tx.current(id)
	if err != nil {
		return err
	}
	d := old
	if err := edit(&d); err != nil {
		return err
	}
	if d.State != event.Pending {
		d.Stage, d.Due = 0, time.Time{}
	}
	return tx.put(&old, &d, t)
}

// setOutput stores the result of d's transform, inside change.
func (tx *txn) setOutput(d *event.Delivery, contentType string, body []byte) {
	tx.putOutput(d.ID, contentType, body)
	d.Transformed = true
}

// record makes a d's latest attempt and changes nothing else, inside change.
func (tx *txn) record(d *event.Delivery, a event.Attempt) error {
	err := tx.archiveAttempt(d)
	a.Number = d.Last.Number + 1
	d.Last = a
	return err
}

// do returns once c is committed.
func (s *Store) do(c Command) error {
	return s.apply(func(tx *txn) error {
		_, err := c.apply(tx)
		return err
	})
}
