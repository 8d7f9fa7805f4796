package engine

import (
	"errors"
	"io"

	"github.com/cockroachdb/pebble/v2"
)

// ErrNotFound says that nothing is stored under a key.
var ErrNotFound = errors.New("not found")

// UnlessNotFound returns any other error.
func UnlessNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// source is a database, a snapshot or a batch.
type source interface {
	Get(key []byte) ([]byte, io.Closer, error)
	NewIter(*pebble.IterOptions) (*pebble.Iterator, error)
}

// Reader reads an engine, a snapshot or a batch. Reads may nest.
type Reader struct {
	from source
	gate *gate // nil where something else keeps the engine open
}

// Reader sees what is committed, fsynced or not.
func (e *Engine) Reader() Reader { return Reader{openDB{e}, &e.gate} }

// openDB reads whichever database is open. Its users are inside the gate.
type openDB struct{ engine *Engine }

func (o openDB) Get(k []byte) ([]byte, io.Closer, error) { return o.engine.db.Get(k) }
func (o openDB) NewIter(options *pebble.IterOptions) (*pebble.Iterator, error) {
	return o.engine.db.NewIter(options)
}

// Snapshot sees the store as it is now. The engine can neither heal nor close until release is called.
func (e *Engine) Snapshot() (r Reader, release func(), err error) {
	if err := e.gate.enter(); err != nil {
		return Reader{}, nil, err
	}
	snapshot := e.db.NewSnapshot()
	return Reader{from: snapshot}, func() {
		_ = snapshot.Close() // cannot fail
		e.gate.leave()
	}, nil
}

// Get lends the value under k to use.
func (r Reader) Get(k []byte, use func(value []byte) error) error {
	if err := r.gate.enter(); err != nil {
		return err
	}
	defer r.gate.leave()
	value, closer, err := r.from.Get(k)
	if errors.Is(err, pebble.ErrNotFound) {
		return ErrNotFound
	}
	if err != nil {
		return readError(err)
	}
	return errors.Join(use(value), closer.Close())
}

// Scan lends each key from low up to but not including high to use, with its value, until that returns false.
func (r Reader) Scan(low, high []byte, backwards bool, use func(key, value []byte) bool) error {
	if string(low) >= string(high) {
		return nil
	}
	if err := r.gate.enter(); err != nil {
		return err
	}
	defer r.gate.leave()
	it, err := r.from.NewIter(&pebble.IterOptions{LowerBound: low, UpperBound: high})
	if err != nil {
		return readError(err)
	}
	defer func() { _ = it.Close() }() // Close repeats it.Error
	first, next := it.First, it.Next
	if backwards {
		first, next = it.Last, it.Prev
	}
	for ok := first(); ok; ok = next() {
		if value, err := it.ValueAndErr(); err != nil || !use(it.Key(), value) {
			return readError(err)
		}
	}
	return readError(it.Error())
}

// readError gives Pebble's checksum errors their meaning.
func readError(err error) error {
	if err != nil && pebble.IsCorruptionError(err) {
		return ErrHealing
	}
	return err
}
