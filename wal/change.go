package wal

import (
	"errors"
	"time"

	"holdfast/internal/event"
)

// ErrUnchanged is returned by a function given to Change that wants nothing written.
var ErrUnchanged = errors.New("unchanged")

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
	if t != nil && BucketOf(&d) == BucketOf(&old) {
		tx.index(t)
		t = nil
	}
	return tx.put(&old, &d, t)
}

// AddReplay stores d as a further delivery of r, pending and due now, and sets
// its ID. d needs its Connection and Destination, and may name a Job or the delivery it Replaces.
// r and earlier, which is all its deliveries, must have been read in this same change.
func (tx *Tx) AddReplay(r *event.Request, earlier []event.Delivery, d *event.Delivery) error {
	d.ID = event.DeliveryID{Request: r.ID}
	if len(earlier) > 0 {
		d.ID = earlier[len(earlier)-1].ID.Next()
	}
	d.Source, d.Replay, d.Size = r.Source, true, r.Size
	*d, _ = event.Retry(*d, d.Job, tx.now)
	tx.Sync()
	return tx.put(&event.Delivery{}, d, nil)
}

// Release ends a request's wait as unrouted or conflicting, and reports whether it was waiting. A conflicting
// one is accepted from then on if it has a delivery, and otherwise a duplicate. r must have been read in this same change.
func (tx *Tx) Release(r *event.Request) (bool, error) {
	if r.State == event.Conflicting {
		deliveries, err := tx.Deliveries(r)
		if err != nil {
			return false, err
		}
		state := event.Duplicate
		if len(deliveries) > 0 {
			state = event.Accepted
		}
		if err = tx.endConflict(r, state); err == nil {
			tx.Add(backlogBucket(r.Source, ""), -r.Size)
		}
		return true, err
	}
	unrouted, err := tx.Unrouted(r)
	if unrouted {
		tx.leave(unroutedBucket(r), event.DeliveryID{Request: r.ID})
		tx.Add(backlogBucket(r.Source, ""), -r.Size)
	}
	return unrouted, err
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

func (tx *Tx) countForJob(old, d *event.Delivery) {
	wasOpen, isOpen := old.State == event.Pending && old.Job != "", d.State == event.Pending && d.Job != ""
	if wasOpen && isOpen && old.Job == d.Job {
		return
	}
	if wasOpen {
		ending := JobSkipped
		switch d.State {
		case event.Delivered:
			ending = JobDelivered
		case event.Dead:
			ending = JobFailed
		}
		tx.Add(Bucket{Class: JobOpen, Name: old.Job}, -1)
		tx.Add(Bucket{Class: ending, Name: old.Job}, 1)
	}
	if isOpen {
		tx.Add(Bucket{Class: JobOpen, Name: d.Job}, 1)
	}
}
