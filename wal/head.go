package wal

import "time"

// head is the writer's place in the log, stored with every batch.
type head struct {
	last ID // the newest ID made
	// indexedBelow bounds the requests whose queued deliveries may be missing from the index.
	indexedBelow ID
	// These count all that there have been, for the witness.
	batches, events uint64
}

func headKey() key { return metaKey("head") }

func (tx *Tx) writeHead() {
	h, e := &tx.store.head, tx.encoder()
	h.batches++
	e.id(h.last)
	e.time(tx.now)
	e.id(h.indexedBelow)
	e.duration(0) // format 1's lead; see startClock
	e.uint(h.batches)
	e.uint(h.events)
	tx.set(headKey(), *e)
}

func (s *Store) loadHead() error {
	var now time.Time
	var lead time.Duration
	err := s.get(headKey(), func(value []byte) error {
		d, h := decoder{rest: string(value)}, &s.head
		h.last, now, h.indexedBelow, lead = d.id(), d.time(), d.id(), d.duration()
		if d.rest != "" {
			h.batches, h.events = d.uint(), d.uint()
		}
		return d.err
	})
	if unlessNotFound(err) != nil {
		return err
	}
	return s.startClock(now, lead)
}
