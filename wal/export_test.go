package wal

import "holdfast/internal/event"

// SetOutput stores the result of d's transform, inside Change.
func (tx *Tx) SetOutput(d *event.Delivery, contentType string, body []byte) {
	tx.putOutput(d.ID, contentType, body)
	d.Transformed = true
}

// Record makes a d's latest attempt and changes nothing else, inside Change.
func (tx *Tx) Record(d *event.Delivery, a event.Attempt) error {
	err := tx.archiveAttempt(d)
	a.Number = d.Last.Number + 1
	d.Last = a
	return err
}
