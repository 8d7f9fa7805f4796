package wal

import (
	"time"
)

// head is the writer's place in the log, stored with every batch.
type head struct {
	last ID        // the newest ID made
	now  time.Time // so that the store's clock never goes back across a restart
	// indexedBelow bounds the requests whose queued deliveries may be missing from the index.
	indexedBelow ID
}

func headKey() key { return metaKey("head") }

func (tx *Tx) writeHead() {
	s, e := tx.store, tx.encoder()
	e.id(s.head.last)
	e.time(tx.now)
	e.id(s.head.indexedBelow)
	e.duration(time.Duration(s.maxLead.Load()))
	tx.set(headKey(), *e)
}

func (s *Store) loadHead() error {
	err := s.get(headKey(), func(value []byte) error {
		d := decoder{rest: string(value)}
		s.head = head{last: d.id(), now: d.time(), indexedBelow: d.id()}
		s.maxLead.Store(int64(d.duration()))
		return d.err
	})
	if !s.head.now.IsZero() {
		s.epoch.Store(s.head.now.UnixNano() - int64(s.clock.Uptime()))
	}
	return unlessNotFound(err)
}
