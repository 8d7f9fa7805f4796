package wal

import "holdfast/internal/event"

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
