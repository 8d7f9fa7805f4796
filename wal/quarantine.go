package wal

import (
	"math"
	"slices"

	"holdfast/internal/event"
)

// QuarantineCost is what a rejected request counts against its source's limit.
// One that is not stored yet needs its BodySize.
func QuarantineCost(r *event.Request) int64 {
	cost := keysAndEnvelope + r.HeadSize() + len(r.EventID) + len(r.EventType)
	if !r.BodyDropped {
		cost += r.BodySize
	}
	return int64(cost)
}

// quarantine counts r, and removes the oldest rejected requests of its source while they exceed limit.
func (tx *txn) quarantine(r *event.Request, limit int64) error {
	used := bucket{Class: quarantineBytes, Name: r.Source}
	tx.add(used, QuarantineCost(r))
	// The bound spreads the work over several appends when the limit has been lowered.
	for range 1024 {
		if tx.count(used) <= limit {
			break
		}
		oldest, err := tx.oldest(requestBucket(r))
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

// RemoveRejected removes rejected requests, and passes over those that have gone already.
func (s *Store) RemoveRejected(ids []event.ID) error {
	for group := range slices.Chunk(ids, 1024) {
		err := s.apply(func(tx *txn) error {
			for _, id := range group {
				if r, err := tx.Request(id); err == nil && r.State == event.Rejected {
					tx.removeRequest(r, nil)
				} else if unlessNotFound(err) != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// A rejected request's event ID is only its sender's word, so it is indexed apart from the dedupe keys.
func rejectedPrefix(eventID string) key {
	k := eventPrefix(eventID)
	k[0] = spaceRejected
	return k
}

// RejectedByEventID returns the rejected requests that name a provider's event ID, on any source, oldest first.
func (r reader) RejectedByEventID(eventID string) ([]event.ID, error) {
	return requestsIn(r.under(rejectedPrefix(eventID)), math.MaxInt)
}
