package wal

import (
	"time"

	"holdfast/internal/event"
	"holdfast/wal/internal/engine"
)

// txn is the writer's view of the store while it builds a group. A function
// that is given one has the store to itself, and holds up ingest while it runs:
// it does a bounded amount of work and waits for nothing. Its writes are atomic
// but are not undone if it returns an error, so it checks before it changes.
type txn struct {
	reader
	store *Store
	batch *engine.Batch
	boot  uint32    // tells the IDs of this run from those of others
	now   time.Time // on the store's clock
	wall  time.Time

	fresh       []freshDelivery
	dedupeLists map[string][]dedupeRecord // in this group, and so not yet in its batch
	filters     dedupeFilters
	scratch     encoder
}

// update runs change on the writer and returns once what it wrote is fsynced. The witness follows at once.
func (s *Store) update(change func(*txn) error) error {
	return s.apply(func(tx *txn) error {
		tx.sync()
		s.witness.urgent = true
		return change(tx)
	})
}

// apply is update without the wait for an fsync, which follows within 80 ms.
func (s *Store) apply(change func(*txn) error) error {
	var changeErr error
	if err := s.engine.Run(func() { changeErr = change(&s.tx) }); err != nil {
		return err
	}
	return changeErr
}

// post hands change to the writer and does not wait. Unless urgent, it lingers
// for a moment to share a group. It is dropped if the store has stopped.
func (s *Store) post(urgent bool, change func(*txn)) { s.engine.Post(urgent, func() { change(&s.tx) }) }

// Barrier returns once every change handed over before it is committed.
func (s *Store) Barrier() error { return s.engine.Run(func() {}) }

// Sync is Barrier with an fsync.
func (s *Store) Sync() error { return s.engine.Run(s.tx.batch.Sync) }

// after calls f on the writer once the group is committed, in the order of
// registration and before the next group. f must not block or wait on the store.
func (tx *txn) after(f func()) { tx.batch.After(f) }

// sync makes the group wait for its fsync before anyone is told of it.
func (tx *txn) sync() { tx.batch.Sync() }

// newID returns an ID above all earlier ones.
func (tx *txn) newID() event.ID {
	head := &tx.store.head
	head.last = event.NewID(head.last, tx.now, tx.boot)
	return head.last
}

// encoder returns an empty encoder that is valid until the next call.
func (tx *txn) encoder() *encoder {
	tx.scratch = tx.scratch[:0]
	return &tx.scratch
}

func (tx *txn) set(k key, value []byte)               { tx.batch.Set(k, value, nil) }
func (tx *txn) setJoined(k key, first, second []byte) { tx.batch.Set(k, first, second) }
func (tx *txn) delete(k key)                          { tx.batch.Delete(k) }
func (tx *txn) deleteRange(low, high key)             { tx.batch.DeleteRange(low, high) }
