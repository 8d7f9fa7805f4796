package wal

import (
	"time"

	"holdfast/internal/event"
)

// head is the writer's place in the log, stored with every batch.
type head struct {
	last event.ID // the newest ID made
	// indexedBelow bounds the requests whose queued deliveries may be missing from the index.
	indexedBelow event.ID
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

// storedHead returns the zero head if there is none.
func (r reader) storedHead() (h head, now time.Time, lead time.Duration, err error) {
	err = r.get(headKey(), func(value []byte) error {
		d := decoder{rest: string(value)}
		h.last, now, h.indexedBelow, lead = d.id(), d.time(), d.id(), d.duration()
		if d.rest != "" {
			h.batches, h.events = d.uint(), d.uint()
		}
		return d.err
	})
	return h, now, lead, unlessNotFound(err)
}

func (s *Store) loadHead() error {
	h, now, lead, err := s.storedHead()
	if err != nil {
		return err
	}
	s.head = h
	return s.startClock(now, lead)
}
