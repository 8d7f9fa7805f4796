package wal

import (
	"time"

	"holdfast/internal/event"

	"github.com/cockroachdb/pebble/v2"
)

// Tx is the writer's view of the store while it builds a group. A function
// that is given one has the store to itself, and holds up ingest while it runs:
// it does a bounded amount of work and waits for nothing. Its writes are atomic
// but are not undone if it returns an error, so it checks before it changes.
type Tx struct {
	reader
	store *Store
	batch *pebble.Batch
	now   time.Time // on the store's clock
	wall  time.Time

	durable bool
	after   []func()
	fresh   []freshRequest
	events  eventLookup
	scratch encoder
}

// Now is the time of this group on the store's clock.
func (tx *Tx) Now() time.Time { return tx.now }

// After calls f on the writer once the group is committed, in the order of
// registration and before the next group. f must not block or wait on the store.
func (tx *Tx) After(f func()) { tx.after = append(tx.after, f) }

// Sync makes the group wait for its fsync before anyone is told of it.
func (tx *Tx) Sync() { tx.durable = true }

// NewID returns an ID above all earlier ones.
func (tx *Tx) NewID() event.ID {
	head := &tx.store.head
	head.last = event.NewID(head.last, tx.now, tx.store.boot)
	return head.last
}

// encoder returns an empty encoder that is valid until the next call.
func (tx *Tx) encoder() *encoder {
	tx.scratch = tx.scratch[:0]
	return &tx.scratch
}

// A batch refuses a write only when it has outgrown its 4 GB, which the bounds on a group rule out.
func (tx *Tx) must(err error) {
	if err != nil {
		tx.store.halt(err)
	}
}

func (tx *Tx) set(k key, value []byte)   { tx.must(tx.batch.Set(k, value, nil)) }
func (tx *Tx) delete(k key)              { tx.must(tx.batch.Delete(k, nil)) }
func (tx *Tx) deleteRange(low, high key) { tx.must(tx.batch.DeleteRange(low, high, nil)) }

// setJoined stores first followed by second, without joining them first.
func (tx *Tx) setJoined(k key, first, second []byte) {
	op := tx.batch.SetDeferred(len(k), len(first)+len(second))
	copy(op.Key, k)
	copy(op.Value[copy(op.Value, first):], second)
	tx.must(op.Finish())
}
