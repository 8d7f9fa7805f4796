package wal

import (
	"errors"
	"time"

	"holdfast/internal/event"
)

// ErrUnchanged says that a change does not apply to a delivery as it stands.
var ErrUnchanged = errors.New("unchanged")

// transition is one of internal/event's, with its arguments.
type transition func(event.Delivery) (event.Delivery, bool)

// move makes a transition on a stored delivery, or returns ErrUnchanged if that does not apply.
func (tx *txn) move(id event.DeliveryID, t transition) (after event.Delivery, err error) {
	old, fresh, err := tx.current(id)
	if err != nil {
		return old, err
	}
	after, applies := t(old)
	if !applies {
		return old, ErrUnchanged
	}
	err = tx.put(&old, &after, fresh)
	return after, err
}

// current returns a delivery as it stands, and its ticket if it still has one.
func (tx *txn) current(id event.DeliveryID) (event.Delivery, *ticket, error) {
	if t := tx.ticket(id); t != nil {
		return t.delivery(), t, nil
	}
	if known := tx.store.copies.current(id); known != nil {
		return known.Delivery, nil, nil
	}
	d, err := tx.Delivery(id)
	return d, nil, err
}

// put replaces old, whose State is zero if there is none, with d, and brings the counts,
// the indexes, its order key and its job into line. t is old's ticket, if it has one.
func (tx *txn) put(old, d *event.Delivery, t *ticket) error {
	if t != nil && bucketOf(d) == bucketOf(old) {
		tx.index(t)
		t = nil
	}
	d.ChangedAt, d.Due = tx.wall, d.Due.Truncate(time.Microsecond)
	if old.State == event.Pending && old.OrderKey != "" && old.OrderKey != d.OrderKey { // routed again after damage
		left, _ := event.Discard(*old, "") // to its former line, it is as good as gone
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

func (tx *txn) write(old, d *event.Delivery, t *ticket) {
	switch from, to := bucketOf(old), bucketOf(d); {
	case old.State == 0:
		tx.enter(to, d.ID)
	case t != nil:
		t.spent.Store(true)
		tx.add(from, -1)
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
	tx.store.copies.note(d.ID)
	e := tx.encoder()
	encodeDelivery(e, d)
	tx.set(deliveryKey(d.ID), *e)
}
