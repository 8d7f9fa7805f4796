package wal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/event"
	"holdfast/wal/internal/engine"
	"holdfast/wal/internal/timeline"
)

const witnessDelay = 2 * time.Second // paces real I/O, so on the real clock

// witness says, beside the store's folder, how far the store has got. It is written at a start, at a clean
// stop, after the first fsync of each WAL and after each update, and within witnessDelay of any other change.
// It speaks only for what is fsynced, so a store that is behind it has lost all or part of a WAL, or has been
// deleted or replaced.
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
	// Unchecked says that the witness could not be read, so that a loss would have gone unnoticed.
	Unchecked bool
	// EmptyLog says that a store of format 1, which has no witness, had nothing in its newest WAL.
	// Either that was emptied or deleted, or the last run was killed before its first write.
	EmptyLog bool
	// Events arrived from From to To. AtLeast says that the stop was not clean, so that there may have been more.
	Events   int64
	AtLeast  bool
	From, To time.Time
	// Written is that of the witness, which may be read again after a crash.
	Written time.Time
}

type witnessState struct {
	found  head // at the start
	synced atomic.Pointer[head]
	// now and soon ask for a witness of synced.
	now, soon clock.Signal
	shrunk    atomic.Pointer[[]Shrinkage] // nil until the store has been compared with the witness

	// The writer's own.
	batches uint64 // of synced
	urgent  bool   // the group holds an update
}

func shrunkKey() key { return metaKey("shrunk") }

// restoredKey marks a store that is meant to be older than any witness.
func restoredKey() key { return metaKey("restored") }

func (s *Store) name() string {
	sum := sha256.Sum256(s.hashKey)
	return hex.EncodeToString(sum[:8])
}

// writeWitness speaks for h, which is fsynced. A failure leaves the earlier witness, which is still true.
func (s *Store) writeWitness(h head, stopped bool) {
	w := witness{
		Store: s.name(), Batches: h.batches, Events: h.events,
		Newest: s.Wall(h.last.Time()), Written: s.engine.Clock.Now(), Stopped: stopped,
	}
	for b, n := range s.counts() {
		if b.Class == requestsAccepted || b.Class == requestsConflicting {
			w.Stored += n
		}
	}
	w.Oldest = w.Written
	if oldest, _ := s.firstRequest(event.ID{}, false); !oldest.IsZero() { // it is only for the text
		w.Oldest = s.Wall(oldest.Time())
	}
	if err := engine.WriteWitness(s.engine, w); err != nil {
		s.engine.Log.Warn("cannot note how far the store has got", "error", err)
	}
}

// keepWitness writes the witness away from the writer, for as long as that runs.
func (s *Store) keepWitness(ctx context.Context) {
	w, pace := &s.witness, cmp.Or[clock.Clock](s.options.witnessClock, clock.System{})
	for {
		select {
		case <-w.now:
		case <-w.soon:
			due := clock.NewSignal()
			pace.AfterFunc(witnessDelay, due.Send)
			select {
			case <-due:
			case <-w.now:
			case <-ctx.Done():
				return
			}
		case <-ctx.Done():
			return
		}
		w.soon.Clear() // this write answers it
		s.writeWitness(*w.synced.Load(), false)
	}
}

// renewWitness is called by the writer after each fsync.
func (s *Store) renewWitness(firstOfLog bool) {
	w := &s.witness
	due := w.soon
	if firstOfLog || w.urgent {
		due = w.now
	}
	if w.urgent = false; w.shrunk.Load() == nil || s.head.batches == w.batches {
		return
	}
	w.batches = s.head.batches
	w.synced.Store(new(s.head))
	due.Send()
}

// checkWitness compares the store, as it was found, with its witness, and stores what is missing.
func (tx *txn) checkWitness() error {
	s, found := tx.store, tx.store.witness.found
	var all []Shrinkage
	err := tx.get(shrunkKey(), func(value []byte) error { return json.Unmarshal(value, &all) })
	restored, restoredErr := tx.has(restoredKey())
	if err := errors.Join(unlessNotFound(err), restoredErr); err != nil {
		return err
	}
	tx.writeHead() // so that the new WAL holds something to be missed
	tx.after(func() {
		s.writeWitness(s.head, false)
		s.witness.batches = s.head.batches
		s.witness.shrunk.Store(&all)
		s.engine.Go(s.keepWitness)
	})
	if restored {
		tx.delete(restoredKey())
	}
	var lost *Shrinkage
	switch w, err := engine.ReadWitness[witness](s.engine); {
	case restored:
	case err != nil:
		s.engine.Log.Error("cannot check that the store is as it was left", "error", err)
		if !slices.ContainsFunc(all, func(known Shrinkage) bool { return known.Unchecked }) {
			lost = &Shrinkage{Unchecked: true}
		}
	case w != nil:
		lost = tx.shortOf(w, found, all)
	case s.format == 1 && s.engine.FoundEmptyLog() && !s.options.fromBackup:
		s.engine.Log.Error("the store's newest .log file is empty or missing: it may have lost acknowledged writes")
		lost = &Shrinkage{EmptyLog: true, AtLeast: true, To: tx.wall}
		if !found.last.IsZero() {
			lost.From = s.Wall(found.last.Time())
		}
	}
	if lost == nil {
		return nil
	}
	lost.Found = tx.wall
	all = append(all, *lost)
	encoded, err := json.Marshal(all)
	if err == nil {
		tx.set(shrunkKey(), encoded)
	}
	return err
}

// shortOf returns by how much the store falls short of w, unless that is known already, and moves the head up to w.
func (tx *txn) shortOf(w *witness, found head, known []Shrinkage) *Shrinkage {
	s := tx.store
	// Damage tells of its own cost, and may have taken the head.
	if s.engine.Damage().Touches(spaceMeta) ||
		slices.ContainsFunc(known, func(k Shrinkage) bool { return k.Written.Equal(w.Written) && k.Whole }) {
		return nil
	}
	lost := &Shrinkage{AtLeast: !w.Stopped, From: w.Written, To: w.Newest, Written: w.Written}
	switch {
	case w.Store != s.name():
		if lost.Whole, lost.Events, lost.From = true, w.Stored, w.Oldest; w.Stopped && w.Stored == 0 {
			return nil
		}
	case found.batches >= w.Batches:
		return nil
	case found.events < w.Events:
		lost.Events, lost.From = int64(w.Events-found.events), timeline.Later(s.Wall(found.last.Time()), w.Oldest)
		fallthrough
	default:
		s.head.batches, s.head.events = w.Batches, w.Events
	}
	if lost.AtLeast {
		lost.To = tx.wall
	}
	s.engine.Log.Error("the store is not as it was left: it has lost acknowledged writes",
		"events", lost.Events, "at_least", lost.AtLeast)
	return lost
}

// Shrinkages returns what the store has been found to have lost, until that is dismissed. It does no I/O.
func (s *Store) Shrinkages() []Shrinkage { return *s.witness.shrunk.Load() }

// DismissShrinkages forgets them.
func (s *Store) DismissShrinkages() error {
	return s.update(func(tx *txn) error {
		tx.delete(shrunkKey())
		tx.after(func() { s.witness.shrunk.Store(new([]Shrinkage)) })
		return nil
	})
}
