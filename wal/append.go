package wal

import "time"

// Admission is how a source takes requests in.
type Admission struct {
	// DedupeKeys make an accepted request a duplicate if one was claimed within
	// DedupeWindow. They are tried in order, and those before the first match are
	// claimed: a token that was seen before can claim no event ID.
	DedupeKeys   []string
	DedupeWindow time.Duration
	// Quarantine is how many bytes the source's rejected requests may take; the oldest make room.
	Quarantine int64
}

// Append stores r with its dedupe keys and the deliveries on its routes, all or
// none. It sets r's ID, and turns an accepted request into a duplicate where it
// is one. It returns after the fsync, which then covers a duplicate's original
// too; only a rejected request does not wait for it. r and its body belong to
// the store from here on, and may only be read. After an error, not even that.
func (s *Store) Append(r *Request, admission Admission) error {
	return s.AppendAll([]Entry{{r, admission}})
}

// Entry is a request with the terms on which it is taken in.
type Entry struct {
	Request   *Request
	Admission Admission
}

// AppendAll is Append for several requests, which get their IDs in the given order
// and share one fsync. After an error, only some first ones may have been stored.
func (s *Store) AppendAll(entries []Entry) error {
	for _, e := range entries {
		if err := s.Admits(e.Request); err != nil {
			return err
		}
	}
	lastChunks := make([]*[]byte, len(entries))
	for i, e := range entries {
		r := e.Request
		if !r.BodyDropped {
			r.BodySize = len(r.Body)
		}
		r.bodyKey, lastChunks[i] = ID{}, compressBuffers.Get().(*[]byte)
		if err := s.stageBody(r, lastChunks[i]); err != nil {
			return err
		}
	}
	err := s.Apply(func(tx *Tx) error {
		for i, e := range entries {
			if err := tx.append(e.Request, *lastChunks[i], e.Admission); err != nil {
				for _, unstored := range entries[i+1:] {
					tx.dropStaged(unstored.Request.bodyKey)
				}
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err // a failed writer may still hold the buffers
	}
	for _, buffer := range lastChunks {
		compressBuffers.Put(buffer)
	}
	return nil
}

func (tx *Tx) append(r *Request, lastChunk []byte, admission Admission) error {
	r.ID = tx.NewID()
	if r.State == Accepted {
		if err := tx.claimEvent(r, admission); err != nil {
			tx.dropStaged(r.bodyKey)
			return err
		}
	}
	inline := tx.finishBody(r, lastChunk)
	envelope := tx.encoder()
	r.encodeEnvelope(envelope)
	tx.setJoined(requestKey(r.ID), *envelope, inline)
	tx.store.noteLead(r)

	member := DeliveryID{Request: r.ID}
	tx.enter(r.bucket(), member)
	if r.NeedsRoute {
		tx.enter(unroutedBucket(r), member)
	}
	for _, from := range [...]ID{r.Original, r.RecoveredFrom} {
		if !from.IsZero() {
			tx.set(linkKey(from, r.ID), nil)
		}
	}
	if r.State == Rejected {
		return tx.quarantine(r, admission.Quarantine)
	}
	tx.Sync()
	tx.queueDeliveries(r)
	return nil
}

// quarantineCost is what a rejected request counts against its source's limit.
func (r *Request) quarantineCost() int64 {
	const keysAndEnvelope = 256
	cost := keysAndEnvelope + r.HeadSize()
	if !r.BodyDropped {
		cost += r.BodySize
	}
	return int64(cost)
}

func (tx *Tx) quarantine(r *Request, limit int64) error {
	used := Bucket{Class: QuarantineBytes, Name: r.Source}
	tx.Add(used, r.quarantineCost())
	// The bound spreads the work over several appends when the limit has been lowered.
	for range 1024 {
		if tx.Count(used) <= limit {
			break
		}
		oldest, err := tx.Oldest(r.bucket())
		if err != nil || oldest.Request == r.ID {
			return err
		}
		evicted, err := tx.Request(oldest.Request)
		if err != nil {
			return err
		}
		tx.removeRequest(evicted, nil)
	}
	return nil
}
