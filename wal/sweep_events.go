package wal

import (
	"bytes"
	"slices"
	"time"
)

const (
	eventKeysPerStep = 32 << 10
	eventKeysPerTx   = 256
)

type eventKey struct{ key, claims key }

// SweepEventKeys takes one bounded step through the event index, and reports
// whether that ended a round. A key goes once its source's window has ended,
// and neither a request that claimed it nor a duplicate of one is left.
func (s *Store) SweepEventKeys(window func(source string) time.Duration) (roundDone bool, err error) {
	w := &s.sweep
	w.mu.Lock()
	defer w.mu.Unlock()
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
		err := s.Apply(func(tx *Tx) error {
			for _, k := range keys {
				claims, err := tx.claims(k.key)
				if err != nil {
					return err
				}
				if bytes.Equal(claims, k.claims) { // otherwise claimed again just now
					tx.delete(k.key)
					size += int64(len(k.key) + len(claims))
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

func (s *Store) expiredEventKeys(low, high key, window func(string) time.Duration) (expired []eventKey, next key, err error) {
	now := s.Now()
	// Requests that the sweep has yet to reach need no look-up.
	var unswept ID
	for row, err := range s.scan(requestKey(s.sweep.frontier), newKey(spaceRequest).end(), false) {
		if err != nil {
			return nil, nil, err
		}
		unswept = lastRequest(row.key)
		break
	}
	read := 0
	for row, err := range s.scan(low, high, false) {
		if err != nil {
			return nil, nil, err
		}
		if read++; read > eventKeysPerStep {
			return expired, slices.Clone(row.key), nil
		}
		if len(row.key) < 1+eventHashSize || len(row.value) == 0 || len(row.value)%idSize != 0 {
			return nil, nil, ErrDamaged
		}
		newest := lastRequest(row.value[:idSize])
		if !unswept.IsZero() && newest.Compare(unswept) >= 0 || now.Sub(newest.Time()) < window(string(row.key[1+eventHashSize:])) {
			continue
		}
		needed, err := s.anyFindable(row.value)
		if err != nil {
			return nil, nil, err
		}
		if !needed {
			expired = append(expired, eventKey{slices.Clone(row.key), slices.Clone(row.value)})
		}
	}
	return expired, nil, nil
}

// anyFindable reports whether one of the joined IDs still leads to a request.
func (s *Store) anyFindable(ids []byte) (bool, error) {
	for raw := range slices.Chunk(ids, idSize) {
		id := lastRequest(raw)
		if there, err := s.has(requestKey(id)); there || err != nil {
			return there, err
		}
		if duplicates, err := s.Linked(id, ID{}, 1); len(duplicates) > 0 || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}
