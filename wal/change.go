package wal

import (
	"errors"
	"time"

	"holdfast/internal/event"
)

// ErrUnchanged is returned by a function given to Change that wants nothing written.
var ErrUnchanged = errors.New("unchanged")

// transition is one of internal/event's, with its arguments.
type transition func(event.Delivery) (event.Delivery, bool)

// move makes a transition on a stored delivery, or returns ErrUnchanged if that does not apply.
func (tx *Tx) move(id event.DeliveryID, t transition) (after event.Delivery, err error) {
	old, ticket, err := tx.current(id)
	if err != nil {
		return old, err
	}
	after, applies := t(old)
	if !applies {
		return old, ErrUnchanged
	}
	err = tx.put(&old, &after, ticket)
	return after, err
}

// current returns a delivery as it stands, and its ticket if it still has one.
func (tx *Tx) current(id event.DeliveryID) (event.Delivery, *Ticket, error) {
	if t := tx.ticket(id); t != nil {
		return t.delivery(), t, nil
	}
	d, err := tx.Delivery(id)
	return d, nil, err
}

// Change lets edit alter a delivery, and brings the counts, the indexes, its
// order key and its job into line. An error from edit writes nothing and is returned.
func (tx *Tx) Change(id event.DeliveryID, edit func(*event.Delivery) error) error {
	return tx.ChangeKnown(id, nil, edit)
}

// ChangeKnown is Change for a caller that may have a copy of the delivery, however old.
func (tx *Tx) ChangeKnown(id event.DeliveryID, known *Copy, edit func(*event.Delivery) error) error {
	var old event.Delivery
	t := tx.ticket(id)
	switch {
	case t != nil:
		old = t.delivery()
	case known != nil && tx.store.marks.current(known):
		old = known.Delivery
	default:
		var err error
		if old, err = tx.Delivery(id); err != nil {
			return err
		}
	}
	d := old
	if err := edit(&d); err != nil {
		return err
	}
	return tx.put(&old, &d, t)
}

// SetOutput stores the result of d's transform. Call it inside Change.
func (tx *Tx) SetOutput(d *event.Delivery, contentType string, body []byte) {
	e := tx.encoder()
	e.text(contentType)
	tx.setJoined(outputKey(d.ID), *e, body)
	d.Transformed = true
}

// put replaces old, whose State is zero if there is none, with d. t is old's ticket, if it has one.
func (tx *Tx) put(old, d *event.Delivery, t *Ticket) error {
	if t != nil && BucketOf(d) == BucketOf(old) {
		tx.index(t)
		t = nil
	}
	d.ChangedAt = tx.wall
	if d.State == event.Pending {
		d.Due = d.Due.Truncate(time.Microsecond)
	} else {
		d.Stage, d.Due = 0, time.Time{}
	}
	if old.State == event.Pending && old.OrderKey != "" && old.OrderKey != d.OrderKey { // routed again after damage
		left := *old
		left.State = event.Discarded
		if err := tx.keepOrder(old, &left); err != nil {
			return err
		}
	}
	if d.OrderKey != "" {
		if err := tx.keepOrder(old, d); err != nil {
			return err
		}
	}
	tx.write(old, d, t)
	return nil
}

func (tx *Tx) write(old, d *event.Delivery, t *Ticket) {
	switch from, to := BucketOf(old), BucketOf(d); {
	case old.State == 0:
		tx.enter(to, d.ID)
	case t != nil:
		t.spent.Store(true)
		tx.Add(from, -1)
		tx.enter(to, d.ID)
	case from != to:
		tx.leave(from, d.ID)
		tx.enter(to, d.ID)
	}
	if old.Stage == event.Scheduled {
		tx.delete(dueKey(old.Destination, DueEntryOf(old)))
	}
	if d.Stage == event.Scheduled {
		tx.schedule(d.Destination, DueEntryOf(d))
	}
	tx.countForJob(old, d)
	tx.countBacklog(old, d)
	tx.store.marks.note(d.ID)
	e := tx.encoder()
	encodeDelivery(e, d)
	tx.set(deliveryKey(d.ID), *e)
}
