package wal

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"
)

// witnessFile lies beside the store's folder, and says how far the store has got. It is written at
// a start, at a clean stop, after the first fsync of each WAL, and within witnessDelay of an event. It
// speaks only for what is fsynced, so a store that is behind it has lost all or part of a WAL, or has
// been deleted or replaced.
const (
	witnessFile  = "witness"
	witnessDelay = 2 * time.Second // paces real I/O, so on the real clock
)

// witness is that file: a line of JSON, and a line with its checksum.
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
	newLog atomic.Bool // a WAL has been begun that the witness does not speak for
	synced atomic.Pointer[head]
	// now and soon ask for a witness of synced.
	now, soon chan struct{}
	events    uint64                      // of synced; the writer's own
	emptyLog  bool                        // the newest WAL, as the store was found
	shrunk    atomic.Pointer[[]Shrinkage] // nil until the store has been compared with the witness
}

func shrunkKey() key { return metaKey("shrunk") }

// restoredKey marks a store that is meant to be older than any witness.
func restoredKey() key { return metaKey("restored") }

func (s *Store) witnessPath() string { return s.fs.PathJoin(s.dir, witnessFile) }

func (s *Store) name() string {
	sum := sha256.Sum256(s.hashKey)
	return hex.EncodeToString(sum[:8])
}

func withChecksum(line []byte) []byte {
	return fmt.Appendf(nil, "%s\n%08x\n", line, crc32.Checksum(line, castagnoli))
}

// readWitness returns nil if there is none to go by, and an error if there is one that cannot be read.
func (s *Store) readWitness() (*witness, error) {
	encoded, err := readFile(s.fs, s.witnessPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	line, _, _ := bytes.Cut(encoded, []byte("\n"))
	var w witness
	if !bytes.Equal(encoded, withChecksum(line)) || json.Unmarshal(line, &w) != nil {
		return nil, errors.New("it has a bad checksum")
	}
	return &w, nil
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
		err = replaceFile(s.fs, s.witnessPath(), withChecksum(encoded))
	}
	if err != nil {
		s.log.Warn("cannot note how far the store has got", "file", s.witnessPath(), "error", err)
	}
}

// keepWitness writes the witness away from the writer, for as long as that runs.
func (s *Store) keepWitness(ctx context.Context) {
	w := &s.witness
	for {
		select {
		case <-w.now:
		case <-w.soon:
			select {
			case <-time.After(witnessDelay):
			case <-w.now:
			case <-ctx.Done():
				return
			}
		case <-ctx.Done():
			return
		}
		select {
		case <-w.soon: // this write answers it
		default:
		}
		s.writeWitness(*w.synced.Load(), false)
	}
}

// renewWitness is called by the writer after each fsync.
func (s *Store) renewWitness(firstOfLog bool) {
	w := &s.witness
	due := w.soon
	if firstOfLog {
		due = w.now
	} else if s.head.events == w.events {
		return
	}
	w.events = s.head.events
	w.synced.Store(new(s.head))
	select {
	case due <- struct{}{}:
	default:
	}
}

// checkWitness compares the store, as it was found, with its witness, and stores what is missing.
func (tx *Tx) checkWitness(found head) error {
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
	var lost *Shrinkage
	switch w, err := s.readWitness(); {
	case restored:
	case err != nil:
		s.log.Error("cannot check that the store is as it was left", "file", s.witnessPath(), "error", err)
		if !slices.ContainsFunc(all, func(known Shrinkage) bool { return known.Unchecked }) {
			lost = &Shrinkage{Unchecked: true}
		}
	case w != nil:
		lost = tx.shortOf(w, found, all)
	case s.format == 1 && s.witness.emptyLog:
		s.log.Error("the store's newest .log file is empty or missing: it may have lost acknowledged writes")
		lost = &Shrinkage{EmptyLog: true, AtLeast: true, To: tx.wall}
		if !found.last.IsZero() {
			lost.From = s.Wall(found.last.Time())
		}
	}
	if s.witness.events = s.head.events; lost == nil {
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
func (tx *Tx) shortOf(w *witness, found head, known []Shrinkage) *Shrinkage {
	s := tx.store
	damage := s.healing.pending() // which tells of its own cost, and may have taken the head
	if damage != nil && damage.touches(spaceMeta) ||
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
		lost.Events, lost.From = int64(w.Events-found.events), later(s.Wall(found.last.Time()), w.Oldest)
		fallthrough
	default:
		s.head.batches, s.head.events = w.Batches, w.Events
	}
	if lost.AtLeast {
		lost.To = tx.wall
	}
	s.log.Error("the store is not as it was left: it has lost acknowledged writes", "events", lost.Events, "at_least", lost.AtLeast)
	return lost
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
