package wal

import (
	"iter"
	"slices"
)

// Notes is a named key space in which another package keeps small records of
// its own, atomically with the deliveries that they describe.
type Notes string

func (n Notes) key(name string) key { return newKey(spaceNote).name(string(n)).text(name) }

// Note is one such record.
type Note struct {
	Name  string
	Value []byte
}

// Note returns one note's value, or ErrNotFound.
func (r reader) Note(space Notes, name string) (value []byte, err error) {
	err = r.get(space.key(name), func(stored []byte) error {
		value = slices.Clone(stored)
		return nil
	})
	return value, err
}

// Notes yields the notes named from low up to but not including high. An empty high is the end.
func (r reader) Notes(space Notes, low, high string, backwards bool) iter.Seq2[Note, error] {
	prefix := space.key("")
	return func(yield func(Note, error) bool) {
		for row, err := range r.scan(space.key(low), space.limit(high), backwards) {
			var note Note
			if err == nil {
				note = Note{string(row.key[len(prefix):]), slices.Clone(row.value)}
			}
			if !yield(note, err) {
				return
			}
		}
	}
}

func (n Notes) limit(high string) key {
	if high == "" {
		return n.key("").end()
	}
	return n.key(high)
}

// SetNote stores a note.
func (tx *txn) SetNote(space Notes, name string, value []byte) { tx.set(space.key(name), value) }

// DeleteNote removes a note, if there is one.
func (tx *txn) DeleteNote(space Notes, name string) { tx.delete(space.key(name)) }

// DeleteNotes removes the notes that Notes would yield.
func (tx *txn) DeleteNotes(space Notes, low, high string) {
	tx.deleteRange(space.key(low), space.limit(high))
}
