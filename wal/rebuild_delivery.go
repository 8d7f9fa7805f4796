package wal

import (
	"bytes"
	"errors"
	"strings"

	"holdfast/internal/event"
)

// A delivery's record and its entry in a bucket's index are written together, and never share a
// table. So where the record is in doubt, the index still says whether the delivery is pending,
// dead or finished. That is what keeps a discarded event from being sent. Where both are
// in doubt, the delivery becomes a dead letter that says so.

func parseMember(k key) (bucket, event.DeliveryID) {
	name, cause, _ := strings.Cut(string(k[2:len(k)-event.IDSize-5]), "\x00")
	return bucket{bucketClass(k[1]), name, cause}, lastDelivery(k)
}

// putRecord stores d without regard to indexes and counts.
func (tx *txn) putRecord(d *event.Delivery) {
	tx.store.copies.note(d.ID)
	e := tx.encoder()
	encodeDelivery(e, d)
	tx.set(deliveryKey(d.ID), *e)
}

// restore stores a record that was made again, with the latest attempt that is still known.
func (tx *txn) restore(d *event.Delivery) error {
	attempts := newKey(spaceAttempt).delivery(d.ID)
	for row, err := range tx.scan(attempts, attempts.end(), true) {
		if err != nil {
			return err
		}
		in := decoder{rest: string(row.value)}
		if a := decodeAttempt(&in); in.err == nil && a.Number > d.Last.Number {
			d.Last = a
		}
		break
	}
	d.ChangedAt = tx.wall
	tx.putRecord(d)
	return nil
}

// checkMember deletes an index entry that is stale, or else brings a doubtful record into line with it.
func (b *rebuilding) checkMember(tx *txn, k key, _ []byte) error {
	bucket, id := parseMember(k)
	r, err := tx.Request(id.Request)
	if errors.Is(err, ErrNotFound) {
		tx.delete(k)
		return b.noteUndelivered(tx, bucket, id.Request)
	} else if err != nil {
		return err
	}
	if bucket.Class.deliveryState() == 0 {
		if bucket != requestBucket(r) && bucket != unroutedBucket(r) {
			tx.delete(k)
		}
		return nil
	}
	d, err := tx.DeliveryOf(r, id)
	old := d
	inDoubt := mayHaveFinished(b.Damage, id, bucket.Class == deliveriesQueued || bucket.Class == deliveriesHeld)
	switch {
	case unlessNotFound(err) != nil, err == nil && bucketOf(&d) == bucket && (!inDoubt || d.InDoubt()):
		return err
	case !b.doubts(id):
		tx.delete(k)
		return nil
	case err != nil: // a replay, of which nothing else is left
		d = event.Delivery{ID: id, Source: r.Source, Destination: bucket.Name, Replay: true}
		d, _ = event.RestoreDead(d, event.CauseRecordLost)
		for _, route := range r.Routes {
			if route.Destination == bucket.Name {
				d.Connection = route.Connection
			}
		}
	case bucket.Class == deliveriesDead && !inDoubt:
		d, _ = event.RestoreDead(d, bucket.Cause)
	case inDoubt, d.State == event.Discarded, b.Unbounded: // the entry may be the stale one
		d, _ = event.RestoreDead(d, event.CauseRecordLost)
	case bucket.Class == deliveriesHeld:
		d, _ = event.RestorePending(d, event.Held, tx.now)
	case d.Routed:
		d, _ = event.RestorePending(d, event.Scheduled, tx.now)
	default: // it passes the router again, in the order of arrival
		d, _ = event.RestorePending(d, event.Queued, tx.now)
	}
	if err := tx.restore(&d); err != nil {
		return err
	}
	if !d.InDoubt() {
		b.loss.Restored++
	} else if !old.InDoubt() {
		b.loss.Doubted++
	}
	if tx.delete(k); old.Unfinished() { // it may have had two entries
		tx.delete(bucketOf(&old).member(id))
	}
	tx.set(bucketOf(&d).member(id), nil)
	return nil
}

// noteUndelivered counts a lost request that still had something to be done, once.
func (b *rebuilding) noteUndelivered(tx *txn, bucket bucket, id event.ID) error {
	if bucket.Class == requestsRejected || !b.loss.holds(id) {
		return nil
	}
	counted, err := tx.has(countedKey(id))
	if !counted && err == nil {
		tx.set(countedKey(id), nil)
		b.loss.Undelivered++
	}
	return err
}

// countedKey marks a lost request, until the end of the rebuild.
func countedKey(id event.ID) key { return metaKey("counted").request(id) }

func (b *rebuilding) indexDelivery(tx *txn, d *event.Delivery) error {
	if d.Transformed && d.State != event.Delivered {
		if there, err := tx.has(outputKey(d.ID)); err != nil {
			return err
		} else if !there { // the transform runs again; the delivery keeps its place under its order key
			d.Routed, d.Transformed = false, false
			if tx.putRecord(d); d.Stage == event.Scheduled {
				tx.schedule(d.Destination, DueEntryOf(d))
			}
		}
	}
	if !d.Unfinished() || tx.ticket(d.ID) != nil {
		return nil
	}
	listed, err := tx.has(bucketOf(d).member(d.ID))
	if err != nil {
		return err
	}
	if !listed && b.doubts(d.ID) {
		count := &b.loss.Outcomes
		if b.Touches(spaceMember) {
			*d, _ = event.RestoreDead(*d, event.CauseRecordLost)
			count = &b.loss.Doubted
		} else {
			*d, _ = event.RestoreFinished(*d)
		}
		if err := tx.restore(d); err != nil {
			return err
		}
		*count++
	}
	if b.Unbounded && d.Unfinished() && d.Safety != event.MaybeProcessed { // a lost write may have held an attempt
		*d, _ = event.Doubt(*d)
		tx.putRecord(d)
	}
	if !listed && d.State != event.Discarded {
		tx.set(bucketOf(d).member(d.ID), nil)
	}
	if d.State == event.Pending && d.OrderKey != "" {
		return tx.ensure(orderKeysOf(d).member(d.ID)) // checkLine decides whether it is due
	}
	return tx.ensureDue(d)
}

func (tx *txn) ensureDue(d *event.Delivery) error {
	if d.Stage != event.Scheduled {
		return nil
	}
	// The same key may have been written before with other flags, and that version have come back.
	e, same := DueEntryOf(d), false
	err := tx.get(dueKey(d.Destination, e), func(value []byte) error {
		var unrouted, untried bool
		(&decoder{rest: string(value)}).flags(&unrouted, &untried)
		same = unrouted != e.Routed && untried == e.Untried
		return nil
	})
	if err = unlessNotFound(err); !same && err == nil {
		tx.schedule(d.Destination, e)
	}
	return err
}

func (b *rebuilding) checkDue(tx *txn, k key, _ []byte) error {
	d, err := tx.surviving(lastDelivery(k))
	if err == nil && (d.Stage != event.Scheduled || !bytes.Equal(k, dueKey(d.Destination, DueEntryOf(&d)))) {
		tx.delete(k)
	}
	return err
}

// surviving returns a delivery, or the zero Delivery if it or its request is gone.
func (tx *txn) surviving(id event.DeliveryID) (d event.Delivery, err error) {
	r, err := tx.Request(id.Request)
	if err == nil {
		d, err = tx.DeliveryOf(r, id)
	}
	return d, unlessNotFound(err)
}
