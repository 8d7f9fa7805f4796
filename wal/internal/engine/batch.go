package engine

import (
	"cmp"
	"io"

	"github.com/cockroachdb/pebble/v2"
)

// Batch collects what the current group writes. Only the writer uses it.
//
// Pebble refuses a write only to a batch that has outgrown 4 GB, so that halts the engine.
type Batch struct {
	engine  *Engine
	open    *pebble.Batch    // nil until it is needed
	lookups *pebble.Iterator // likewise
	durable bool
	after   []func()
}

// Batch returns the one that serves each group in turn.
func (e *Engine) Batch() *Batch { return &e.writer.batch }

func (b *Batch) current() *pebble.Batch {
	if b.open == nil {
		b.open = b.engine.db.NewIndexedBatch()
	}
	return b.open
}

func (b *Batch) reset() {
	// A batch large enough to become a memtable belongs to Pebble from now on, and Close knows that.
	_ = b.open.Close()
	clear(b.after)
	b.open, b.after, b.durable = nil, b.after[:0], false
}

// Reader sees the store with the group's own writes.
func (b *Batch) Reader() Reader { return Reader{from: batchSource{b}} }

type batchSource struct{ *Batch }

func (b batchSource) Get(k []byte) ([]byte, io.Closer, error) { return b.current().Get(k) }
func (b batchSource) NewIter(o *pebble.IterOptions) (*pebble.Iterator, error) {
	return b.current().NewIter(o)
}

// Empty reports whether the group has written nothing so far.
func (b *Batch) Empty() bool { return b.current().Empty() }

// Sync makes the group wait for its fsync before anyone is told of it.
func (b *Batch) Sync() { b.durable = true }

// After calls f on the writer once the group is committed, in the order of
// registration and before the next group. f must not block or wait on the store.
func (b *Batch) After(f func()) { b.after = append(b.after, f) }

// Set stores first followed by second, without joining them first.
func (b *Batch) Set(k, first, second []byte) {
	op := b.current().SetDeferred(len(k), len(first)+len(second))
	copy(op.Key, k)
	copy(op.Value[copy(op.Value, first):], second)
	b.engine.must(op.Finish())
}

// Delete removes a key, if it is there.
func (b *Batch) Delete(k []byte) { b.engine.must(b.current().Delete(k, nil)) }

// DeleteRange removes the keys from low up to but not including high.
func (b *Batch) DeleteRange(low, high []byte) { b.engine.must(b.current().DeleteRange(low, high, nil)) }

// Lookup is a Get for keys that are mostly not there. It sees only earlier groups, and is for one key space.
// The value is valid until the next call.
func (b *Batch) Lookup(k []byte) (value []byte, err error) {
	if b.lookups == nil {
		// Only an iterator consults the last level's filters.
		space := pebble.IterOptions{LowerBound: []byte{k[0]}, UpperBound: []byte{k[0] + 1}, UseL6Filters: true}
		if b.lookups, err = b.engine.db.NewIter(&space); err != nil {
			return nil, err
		}
	}
	if !b.lookups.SeekPrefixGE(k) {
		return nil, cmp.Or(readError(b.lookups.Error()), ErrNotFound)
	}
	return b.lookups.ValueAndErr()
}

func (b *Batch) endLookups() {
	if b.lookups != nil {
		_ = b.lookups.Close() // its errors went to the look-ups
		b.lookups = nil
	}
}
