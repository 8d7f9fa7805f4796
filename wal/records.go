package wal

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
)

// Records is a named key space in which another package keeps small values of
// its own. They are stored as JSON, except that a []byte is stored as it is.
type Records[T any] string

// Record is one such value with its key.
type Record[T any] struct {
	Key   string
	Value T
}

func (r Records[T]) key(name string) key { return newKey(spaceNote).name(string(r)).text(name) }

func (r Records[T]) limit(high string) key {
	if high == "" {
		return r.key("").end()
	}
	return r.key(high)
}

func (r Records[T]) decode(name string, stored []byte) (value T, err error) {
	if raw, ok := any(&value).(*[]byte); ok {
		*raw = slices.Clone(stored)
	} else if err = json.Unmarshal(stored, &value); err != nil {
		err = fmt.Errorf("the %s record %q: %w: %w", string(r), name, ErrDamaged, err)
	}
	return value, err
}

// Get returns the value under a key, or ErrNotFound.
func (r Records[T]) Get(s *Store, name string) (value T, err error) {
	err = s.get(r.key(name), func(stored []byte) (err error) {
		value, err = r.decode(name, stored)
		return err
	})
	return value, err
}

// Scan yields the records from low up to but not including high. An empty high is the end.
func (r Records[T]) Scan(s *Store, low, high string, backwards bool) iter.Seq2[Record[T], error] {
	prefix := len(r.key(""))
	return func(yield func(Record[T], error) bool) {
		for row, err := range s.scan(r.key(low), r.limit(high), backwards) {
			var record Record[T]
			if err == nil {
				record.Key = string(row.key[prefix:])
				record.Value, err = r.decode(record.Key, row.value)
			}
			if !yield(record, err) {
				return
			}
		}
	}
}

// Write is a change to Records. It takes effect when it is given to Save, or to a command that it belongs with.
type Write struct {
	apply func(*txn)
	err   error // the value could not be encoded
}

// Put stores value, as it is now, under a key.
func (r Records[T]) Put(name string, value T) Write {
	var err error
	stored, raw := any(value).([]byte)
	if !raw {
		stored, err = json.Marshal(&value)
	}
	return Write{func(tx *txn) { tx.set(r.key(name), stored) }, err}
}

// Delete removes a record, if there is one.
func (r Records[T]) Delete(name string) Write {
	return Write{apply: func(tx *txn) { tx.delete(r.key(name)) }}
}

// DeleteRange removes the records that Scan would yield.
func (r Records[T]) DeleteRange(low, high string) Write {
	return Write{apply: func(tx *txn) { tx.deleteRange(r.key(low), r.limit(high)) }}
}

// Save makes all the writes or none, and returns once they are fsynced.
func (s *Store) Save(writes ...Write) error {
	return s.update(func(tx *txn) error { return tx.save(writes) })
}

// Checkpoint moves all that is stored out of the WAL, unless the disk is too full or too slow. It follows
// a decision not to send something, which the loss of a part of the WAL would otherwise undo.
func (s *Store) Checkpoint() { s.engine.TryFlush() }

// SaveUnsynced is Save without the wait for the fsync, which follows shortly.
func (s *Store) SaveUnsynced(writes ...Write) error {
	return s.apply(func(tx *txn) error { return tx.save(writes) })
}

// save makes all the writes or, after an error, none.
func (tx *txn) save(writes []Write) error {
	for _, w := range writes {
		if w.err != nil {
			return w.err
		}
	}
	for _, w := range writes {
		w.apply(tx)
	}
	return nil
}
