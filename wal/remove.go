package wal

// removeRequest deletes a request and its deliveries, none of which may be
// pending. Its dedupe keys stay until their window ends.
func (tx *Tx) removeRequest(r *Request, deliveries []Delivery) {
	tx.delete(requestKey(r.ID))
	if !r.bodyKey.IsZero() {
		for n := 0; n*chunkSize < r.BodySize; n++ {
			tx.delete(chunksKey(r.bodyKey).number(uint32(n)))
		}
	}
	tx.leave(r.bucket(), DeliveryID{Request: r.ID})
	if r.State == Rejected {
		tx.Add(Bucket{Class: QuarantineBytes, Name: r.Source}, -r.quarantineCost())
	}
	for _, from := range [...]ID{r.Original, r.RecoveredFrom} {
		if !from.IsZero() {
			tx.delete(linkKey(from, r.ID))
		}
	}
	for i := range deliveries {
		d := &deliveries[i]
		tx.leave(d.Bucket(), d.ID)
		tx.delete(deliveryKey(d.ID))
		if d.Transformed {
			tx.delete(outputKey(d.ID))
		}
		for number := 1; number < d.Last.Number; number++ {
			tx.delete(attemptKey(d.ID, number))
		}
	}
}
