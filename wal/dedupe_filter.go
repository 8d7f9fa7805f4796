package wal

import (
	"context"
	"encoding/binary"
	"errors"
	"sync/atomic"

	"holdfast/wal/internal/engine"
)

const (
	// filterWords makes 4 MiB, which stops 99 in 100 look-ups among two million keys and 94 among five.
	filterWords = 1 << 19
	// refillFilterAfter is how many records pass before the filter is rebuilt, to forget expired keys.
	refillFilterAfter = 2_000_000
	filterScanSlice   = 20_000
)

// dedupeFilter is a Bloom filter over the event index. Nearly every event is
// new, and this says so with one read of memory, where Pebble would search each
// memtable and level. Its size is fixed: with more keys it only spares fewer look-ups.
type dedupeFilter [filterWords]atomic.Uint64

// place returns the word and bits of a key, whose start is a hash already.
func (f *dedupeFilter) place(k []byte) (*atomic.Uint64, uint64) {
	hash := binary.BigEndian.Uint64(k[1:])
	return &f[hash>>32%filterWords], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

func (f *dedupeFilter) add(k []byte) {
	word, bits := f.place(k)
	word.Or(bits)
}

// dedupeFilters belong to the writer.
type dedupeFilters struct {
	complete *dedupeFilter // nil until the first scan has ended
	filling  *dedupeFilter
	records  int // since the last scan began
}

func (f *dedupeFilters) rulesOut(k key) bool {
	if f.complete == nil {
		return false
	}
	word, bits := f.complete.place(k)
	return word.Load()&bits != bits
}

// addToFilters adds a key that this group stores. The first record starts a scan, so an idle store pays nothing.
func (tx *txn) addToFilters(k key) {
	s, f := tx.store, &tx.filters
	if f.records%refillFilterAfter == 0 && f.filling == nil {
		filling := new(dedupeFilter)
		f.filling, f.records = filling, 0
		// Once this group is committed, every key is in the store or has been added below.
		tx.after(func() { s.engine.Go(func(context.Context) { s.fillFilter(filling) }) })
	}
	f.records++
	for _, filter := range [...]*dedupeFilter{f.complete, f.filling} {
		if filter != nil {
			filter.add(k)
		}
	}
}

func (s *Store) fillFilter(filter *dedupeFilter) {
	var err error
	for from := newKey(spaceEvent); from != nil && err == nil; {
		from, err = s.fillFilterSlice(filter, from)
	}
	if err != nil && !errors.Is(err, engine.ErrClosed) {
		s.engine.Log.Warn("cannot scan the event index, so deduplication is slower", "error", err)
	}
	s.post(false, func(tx *txn) {
		if tx.filters.filling = nil; err == nil {
			tx.filters.complete = filter
		}
	})
}

// fillFilterSlice returns where to go on, or nil at the end.
func (s *Store) fillFilterSlice(filter *dedupeFilter, from key) (key, error) {
	if s.engine.Closing() {
		return nil, engine.ErrClosed
	}
	n := 0
	for row, err := range s.scan(from, newKey(spaceEvent).end(), false) {
		if err != nil {
			return nil, err
		}
		if n++; n > filterScanSlice {
			return append(key(nil), row.key...), nil
		}
		filter.add(row.key)
	}
	return nil, nil
}
