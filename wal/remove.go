package wal

import "holdfast/internal/event"

// removeRequest deletes a request and its deliveries, none of which may be
// pending. Its dedupe keys stay until their window ends.
func (tx *txn) removeRequest(r *event.Request, deliveries []event.Delivery) {
	tx.delete(requestKey(r.ID))
	for i := range deliveries {
		tx.delete(deliveryKey(deliveries[i].ID))
	}
	tx.removeDependents(r, deliveries)
}

// removeDependents is removeRequest without the r and d keys, which a run of requests loses together.
func (tx *txn) removeDependents(r *event.Request, deliveries []event.Delivery) {
	if !r.BodyKey.IsZero() {
		tx.rescueBody(r)
		for n := 0; n*chunkSize < r.BodySize; n++ {
			tx.delete(chunksKey(r.BodyKey).number(uint32(n)))
		}
	}
	tx.leave(requestBucket(r), event.DeliveryID{Request: r.ID})
	if r.State == event.Rejected {
		tx.add(bucket{Class: quarantineBytes, Name: r.Source}, -QuarantineCost(r))
	}
	for _, k := range lookupKeys(r) {
		tx.delete(k)
	}
	for i := range deliveries {
		d := &deliveries[i]
		tx.leave(bucketOf(d), d.ID)
		if d.Transformed {
			tx.delete(outputKey(d.ID))
		}
		for number := 1; number < d.Last.Number; number++ {
			tx.delete(attemptKey(d.ID, number))
		}
	}
}

// minRangeRun is the shortest run worth a range tombstone, which every read pays for until it is compacted.
const minRangeRun = 16

// removeRun deletes finished requests that are neighbours in the log, and
// reports whether it did: it does nothing if a delivery has changed since they were read.
func (tx *txn) removeRun(run []*examined) (bool, error) {
	low, high := run[0].ID, run[len(run)-1].ID.Next()
	var then, now uint64
	for _, x := range run {
		then += x.digest
	}
	for row, err := range tx.scan(deliveriesFrom(low), deliveriesFrom(high), false) {
		if err != nil {
			return false, err
		}
		now += tx.store.sweep.hash(row.value)
	}
	if now != then {
		return false, nil
	}
	for _, x := range run {
		if x.State != event.Rejected {
			continue
		}
		// The quarantine may have evicted it meanwhile.
		if there, err := tx.has(requestKey(x.ID)); !there {
			return false, err
		}
	}
	remove := tx.removeRequest
	if len(run) >= minRangeRun {
		remove = tx.removeDependents
		tx.deleteRange(requestKey(low), requestKey(high))
		tx.deleteRange(deliveriesFrom(low), deliveriesFrom(high))
	}
	for _, x := range run {
		remove(x.Request, x.deliveries)
	}
	return true, nil
}

func deliveriesFrom(id event.ID) key { return newKey(spaceDelivery).request(id) }
