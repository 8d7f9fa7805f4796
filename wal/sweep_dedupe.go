package wal

import (
	"slices"
	"time"

	"holdfast/internal/event"
)

const (
	eventKeysPerStep = 32 << 10
	eventKeysPerTx   = 256
)

// SweepEventKeys takes one bounded step through the event index, and reports
// whether that ended a round. A key goes once the window of each of its records has ended,
// and neither a request that came with it nor a duplicate of one is left.
func (s *Store) SweepEventKeys(window func(source string, at time.Time) time.Duration) (roundDone bool, err error) {
	w := &s.sweep
	s.engine.Upkeep.Lock()
	defer s.engine.Upkeep.Unlock()
	low, high := w.eventKeys, newKey(spaceEvent).end()
	if low == nil {
		low = newKey(spaceEvent)
	}
	expired, next, err := s.expiredEventKeys(low, high, window)
	if err != nil {
		return false, err
	}
	var size int64
	for keys := range slices.Chunk(expired, eventKeysPerTx) {
		err := s.apply(func(tx *txn) error {
			for _, k := range keys {
				records, err := tx.dedupeRecords(k.key)
				if err != nil {
					return err
				}
				if slices.Equal(records, k.records) { // otherwise seen again just now
					tx.delete(k.key)
					e := tx.encoder()
					e.dedupeRecords(records)
					size += int64(len(k.key) + len(*e))
				}
			}
			return nil
		})
		if err != nil {
			return false, err
		}
	}
	if next != nil {
		high = next
	}
	// A few keys are not worth rewriting their tables for; ordinary compactions will drop them.
	if len(expired) >= eventKeysPerTx {
		w.garbage.addKeys(low, high, size)
	}
	w.eventKeys = next
	return next == nil, nil
}

func (s *Store) expiredEventKeys(
	low, high key, window func(string, time.Time) time.Duration,
) (expired []dedupeList, next key, err error) {
	now := s.Now()
	// Requests that the sweep has yet to reach need no look-up.
	unswept, err := s.firstRequest(s.sweep.frontier, false)
	if err != nil {
		return nil, nil, err
	}
	read := 0
	for row, err := range s.scan(low, high, false) {
		if err != nil {
			return nil, nil, err
		}
		if read++; read > eventKeysPerStep {
			return expired, slices.Clone(row.key), nil
		}
		records, err := decodeDedupeList(row.value)
		if err != nil || len(row.key) < 1+eventHashSize {
			return nil, nil, ErrDamaged
		}
		inWindow := func(c dedupeRecord) bool {
			return s.time.Age(c.id.Time(), now) < window(sourceOfKey(row.key), c.id.Time())
		}
		if !unswept.IsZero() && records[0].id.Compare(unswept) >= 0 || slices.ContainsFunc(records, inWindow) {
			continue
		}
		needed, err := s.anyFindable(records)
		if err != nil {
			return nil, nil, err
		}
		if !needed {
			expired = append(expired, dedupeList{slices.Clone(row.key), records})
		}
	}
	return expired, nil, nil
}

// anyFindable reports whether one of the records still leads to a request.
func (s *Store) anyFindable(records []dedupeRecord) (bool, error) {
	for _, c := range records {
		if there, err := s.has(requestKey(c.id)); there || err != nil {
			return there, err
		}
		if duplicates, err := s.Linked(c.id, event.ID{}, 1); len(duplicates) > 0 || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}
