package wal

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"
)

// witnessFile lies beside the store's folder, and says how far the store has got. It is written at
// a start, at a clean stop, and after the first fsync of each WAL, so it never says more than is on
// the disk. A store that is behind it has lost a WAL, or has been deleted or replaced.
const witnessFile = "witness"

// witness is that file, as JSON.
type witness struct {
	Store           string // tells one store from another
	Batches, Events uint64 // as in head
	// Stored is how many events the store held. They arrived from Oldest to Newest.
	Stored         int64
	Oldest, Newest time.Time
	Written        time.Time
	Stopped        bool // so nothing came after it
}

// Shrinkage is what a store was found to have lost while Holdfast was stopped. It is stored as JSON.
type Shrinkage struct {
	Found time.Time
	// Whole says that the store was gone, or was another one.
	Whole bool
	// Events arrived from From to To. AtLeast says that the stop was not clean, so that there may have been more.
	Events   int64
	AtLeast  bool
	From, To time.Time
	// Written is that of the witness, which may be read again after a crash.
	Written time.Time
}

type witnessState struct {
	newLog atomic.Bool // a WAL has been begun that the witness does not speak for
	due    chan head
	shrunk atomic.Pointer[[]Shrinkage] // nil until the store has been compared with the witness
}

func shrunkKey() key { return metaKey("shrunk") }

// restoredKey marks a store that is meant to be older than any witness.
func restoredKey() key { return metaKey("restored") }

func (s *Store) witnessPath() string { return s.fs.PathJoin(s.dir, witnessFile) }

func (s *Store) name() string {
	sum := sha256.Sum256(s.hashKey)
	return hex.EncodeToString(sum[:8])
}

// readWitness returns nil if there is none to go by.
func (s *Store) readWitness() (w *witness) {
	encoded, err := readFile(s.fs, s.witnessPath())
	if err == nil {
		err = json.Unmarshal(encoded, &w)
	}
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			s.log.Warn("cannot check that the store is as it was left", "file", s.witnessPath(), "error", err)
		}
		return nil
	}
	return w
}

// writeWitness speaks for h, which is fsynced. A failure leaves the earlier witness, which is still true.
func (s *Store) writeWitness(h head, stopped bool) {
	w := witness{
		Store: s.name(), Batches: h.batches, Events: h.events, Newest: s.Wall(h.last.Time()), Written: s.clock.Now(), Stopped: stopped,
	}
	for b, n := range s.Counts() {
		if b.Class == RequestsAccepted || b.Class == RequestsConflicting {
			w.Stored += n
		}
	}
	w.Oldest = w.Written
	for row, err := range s.under(newKey(spaceRequest)) {
		if err == nil {
			w.Oldest = s.Wall(lastRequest(row.key).Time())
		}
		break
	}
	encoded, err := json.Marshal(w)
	if err == nil {
		err = replaceFile(s.fs, s.witnessPath(), encoded)
	}
	if err != nil {
		s.log.Warn("cannot note how far the store has got", "file", s.witnessPath(), "error", err)
	}
}

// keepWitness writes the witness away from the writer, for as long as that runs.
func (s *Store) keepWitness(ctx context.Context) {
	for {
		select {
		case h := <-s.witness.due:
			s.writeWitness(h, false)
		case <-ctx.Done():
			return
		}
	}
}

// renewWitness is called by the writer after the first fsync of a WAL.
func (s *Store) renewWitness() {
	select {
	case s.witness.due <- s.head:
	default:
		s.witness.newLog.Store(true) // after the next, then
	}
}

// checkWitness compares the store, as it was found, with w, and stores what is missing.
func (tx *Tx) checkWitness(w *witness, found head) error {
	s := tx.store
	var all []Shrinkage
	err := tx.get(shrunkKey(), func(value []byte) error { return json.Unmarshal(value, &all) })
	restored, restoredErr := tx.has(restoredKey())
	if err := errors.Join(unlessNotFound(err), restoredErr); err != nil {
		return err
	}
	tx.writeHead() // so that the new WAL holds something to be missed
	tx.After(func() {
		s.writeWitness(s.head, false)
		s.witness.shrunk.Store(&all)
	})
	if restored {
		tx.delete(restoredKey())
	}
	damage := s.healing.pending() // which tells of its own cost, and may have taken the head
	if w == nil || restored || damage != nil && damage.touches(spaceMeta) ||
		slices.ContainsFunc(all, func(known Shrinkage) bool { return known.Written.Equal(w.Written) && known.Whole }) {
		return nil
	}
	lost := Shrinkage{Found: tx.wall, AtLeast: !w.Stopped, From: w.Written, To: w.Newest, Written: w.Written}
	switch {
	case w.Store != s.name():
		if lost.Whole, lost.Events, lost.From = true, w.Stored, w.Oldest; w.Stopped && w.Stored == 0 {
			return nil
		}
	case found.batches >= w.Batches:
		return nil
	case found.events < w.Events:
		lost.Events, lost.From = int64(w.Events-found.events), later(s.Wall(found.last.Time()), w.Oldest)
		fallthrough
	default:
		s.head.batches, s.head.events = w.Batches, w.Events
	}
	if lost.AtLeast {
		lost.To = tx.wall
	}
	s.log.Error("the store is not as it was left: it has lost acknowledged writes", "events", lost.Events, "at_least", lost.AtLeast)
	all = append(all, lost)
	encoded, err := json.Marshal(all)
	if err == nil {
		tx.set(shrunkKey(), encoded)
	}
	return err
}

// Shrinkages returns what the store has been found to have lost, until that is dismissed. It does no I/O.
func (s *Store) Shrinkages() []Shrinkage { return *s.witness.shrunk.Load() }

// DismissShrinkages forgets them.
func (s *Store) DismissShrinkages() error {
	return s.Update(func(tx *Tx) error {
		tx.delete(shrunkKey())
		tx.After(func() { s.witness.shrunk.Store(new([]Shrinkage)) })
		return nil
	})
}

// leaveWitness writes the witness of a clean stop, once the writer has ended.
func (s *Store) leaveWitness() {
	if s.started.Load() {
		s.writeWitness(s.head, true)
	}
}
