package wal

import (
	"errors"
	"time"

	"holdfast/internal/event"
	"holdfast/wal/internal/timeline"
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

func (tx *txn) writeHead() {
	h, e := &tx.store.head, tx.encoder()
	h.batches++
	e.id(h.last)
	e.time(tx.now)
	e.id(h.indexedBelow)
	e.duration(0) // format 1's lead; see timeline.Start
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

func timelineKey() key { return metaKey("timeline") }

// writeTimeline stores the timeline if it has changed.
func (tx *txn) writeTimeline() {
	eras := tx.store.time.Unsaved()
	if eras == nil {
		return
	}
	e := tx.encoder()
	e.uint(uint64(len(eras)))
	for _, era := range eras {
		e.time(era.From)
		for _, d := range [...]time.Duration{era.Offset, era.Least, era.Most, era.Gap, era.Skipped} {
			e.duration(d)
		}
		e.flags(era.Doubted)
	}
	tx.set(timelineKey(), *e)
}

// loadHead also starts the store's clock.
func (s *Store) loadHead() error {
	var eras []timeline.Era
	err := s.get(timelineKey(), func(value []byte) error {
		d := decoder{rest: string(value)}
		for range d.count() {
			e := timeline.Era{From: d.time()}
			e.Offset, e.Least, e.Most = d.duration(), d.duration(), d.duration()
			e.Gap, e.Skipped = d.duration(), d.duration()
			d.flags(&e.Doubted)
			eras = append(eras, e)
		}
		return d.err
	})
	h, now, lead, headErr := s.storedHead()
	s.head, s.time = h, timeline.Start(s.engine.Clock, eras, now, lead, func(step time.Duration) {
		s.engine.Wake() // to store the timeline
		s.engine.Log.Warn("the system clock has stepped; nothing expires because of it",
			"by", step.Round(time.Second).String())
	})
	s.clocks = s.time
	return errors.Join(unlessNotFound(err), headErr)
}
