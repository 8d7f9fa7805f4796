package wal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// A damaged table is healed in four steps, each of which can be repeated after a crash:
//
//  1. What is whole of it is written out as a new table (salvage.go).
//  2. The ranges of keys that were lost go into the rebuild file (loss.go).
//  3. The engine is closed for a moment, and the new table takes the old one's name.
//  4. The indexes and counts are rebuilt (rebuild.go), and the rebuild file is removed.
const (
	// damagedFolder keeps the latest damaged tables as evidence, inside the data folder.
	damagedFolder = "damaged"
	keptTables    = 4
	healedFile    = "HEALED"

	maxHealPause = 10 * time.Minute
	// healPatience is how long a caller waits for the healing of what it could not read.
	healPatience = 3 * time.Second
	// startPatience keeps a start, which no signal interrupts, well within systemd's limit.
	startPatience = 15 * time.Second
)

// ErrHealing is the error of a read that met a damaged table. Unlike ErrDamaged it
// is not final: what was asked for may well be saved, so ask again after AwaitHealing.
var ErrHealing = fmt.Errorf("%w: a damaged part of it is being healed", ErrUnavailable)

// readError gives Pebble's checksum errors their meaning.
func readError(err error) error {
	if err != nil && pebble.IsCorruptionError(err) {
		return ErrHealing
	}
	return err
}

type healing struct {
	mu      sync.Mutex
	tables  map[string]gap // those under suspicion, by name, with their bounds
	damage  *damage        // that the indexes do not yet allow for
	failure error          // of the last try
	losses  []Loss

	ready     chan struct{} // closed once the store has recovered from any crash
	wake      chan struct{}
	replacing atomic.Bool
	met       atomic.Uint64
}

func (h *healing) init() {
	h.tables, h.ready, h.wake = map[string]gap{}, make(chan struct{}), make(chan struct{}, 1)
	h.wake <- struct{}{}
}

// Healing is where the store stands with damage that it has met.
type Healing struct {
	Busy    bool
	Failure error // why the last try failed, if it did; another follows
}

// Healing reports whether damage is being healed.
func (s *Store) Healing() Healing {
	h := &s.healing
	h.mu.Lock()
	defer h.mu.Unlock()
	return Healing{len(h.tables) > 0 || h.damage != nil, h.failure}
}

// AwaitHealing waits a while for the healing under way, and reports whether all can be read again.
// In a large store, the rebuild may still be running then.
func (s *Store) AwaitHealing(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, healPatience)
	defer cancel()
	return s.awaitHealed(ctx) == nil || len(s.healing.suspects()) == 0
}

func (s *Store) awaitHealed(ctx context.Context) error {
	for h := s.Healing(); h.Busy; h = s.Healing() {
		switch {
		case h.Failure != nil:
			return fmt.Errorf("%w, and cannot be healed yet: %w", ErrDamaged, h.Failure)
		case ctx.Err() != nil:
			return ctx.Err()
		case s.closing.Load():
			return errClosed
		}
		time.Sleep(pauseStep / 4)
	}
	return nil
}

// DamageMet counts the reads that have met a damaged table since Open.
func (s *Store) DamageMet() uint64 { return s.healing.met.Load() }

func (s *Store) noteDamage(info pebble.DataCorruptionInfo) {
	s.healing.met.Add(1)
	s.suspect(s.fs.PathBase(info.Path), gap{Low: slices.Clone(info.Bounds.Start), High: keyAfter(info.Bounds.End.Key)})
	s.backoffs.readFailed()
}

func (s *Store) suspect(table string, bounds gap) {
	h := &s.healing
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tables[table] = bounds
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

func (h *healing) suspects() map[string]gap {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.tables)
}

// isReplacing reports whether a table is about to be healed.
func (h *healing) isReplacing(table string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, suspect := h.tables[table]
	return suspect && (h.failure == nil || h.replacing.Load())
}

func (h *healing) pending() *damage {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.damage
}

func (h *healing) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

// healAtStart heals the tables that inspect found damaged, before the engine is opened.
func (s *Store) healAtStart() error {
	if err := s.loadDamage(s.storeDir()); err != nil {
		return err
	}
	return s.healTables(func(f func() error) error { return f() })
}

// start makes the writer's first change, healing what that needs to read. It gives
// a rebuild a head start only if the counts were hit, since everything else goes by them.
func (s *Store) start(first func(*Tx) error) error {
	var retry backoff
	err := s.Update(first)
	for ; errors.Is(err, ErrHealing); err = s.Update(first) {
		if err := s.healTables(s.whileClosed); err != nil {
			return err
		}
		time.Sleep(retry.fail(time.Millisecond, time.Second))
	}
	if err != nil {
		return err
	}
	d := s.healing.pending()
	close(s.healing.ready)
	if d != nil && d.touches(spaceCount) {
		s.log.Warn("rebuilding the indexes and counts after damage; this reads the whole log")
		ctx, cancel := context.WithTimeout(context.Background(), startPatience)
		defer cancel()
		_ = s.awaitHealed(ctx) // it goes on in the background, and a failure is a trouble
	}
	return nil
}

// heal runs for as long as the writer does.
func (s *Store) heal(ctx context.Context) {
	select {
	case <-s.healing.ready:
	case <-ctx.Done():
	}
	var retry backoff
	for {
		select {
		case <-s.healing.wake:
		case <-ctx.Done():
			return
		}
		for s.Healing().Busy && ctx.Err() == nil {
			err := s.healTables(s.whileClosed)
			if err == nil {
				if err = s.rebuild(); errors.Is(err, ErrHealing) { // it has come upon more
					time.Sleep(retry.fail(time.Millisecond, time.Second))
					continue
				}
			}
			if s.closing.Load() {
				return
			}
			if s.healing.update(func() { s.healing.failure = err }); err == nil {
				continue
			}
			s.log.Error("the store could not be healed, and will be tried again", "error", err)
			select {
			case <-time.After(retry.fail(5*pauseStep, maxHealPause)):
			case <-ctx.Done():
				return
			}
		}
	}
}

// healTables replaces each suspect table that is really damaged. closed runs a function while the engine is closed.
func (s *Store) healTables(closed func(func() error) error) error {
	for name, bounds := range s.healing.suspects() {
		if err := s.healTable(name, bounds, closed); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		s.healing.update(func() { delete(s.healing.tables, name) })
	}
	return nil
}

func (s *Store) healTable(name string, bounds gap, closed func(func() error) error) error {
	path, healed := s.fs.PathJoin(s.storeDir(), name), s.fs.PathJoin(s.storeDir(), healedFile)
	old, err := readFile(s.fs, path)
	if err == nil && bounds.High == nil { // as from a backup
		t, err := s.table(name)
		if bounds = t.bounds; err != nil {
			return unlessNotFound(err)
		}
	}
	if errors.Is(err, fs.ErrNotExist) && s.db != nil { // compacted away meanwhile, or missing, which only a repair can settle
		return s.unlisted(name)
	}
	if err != nil || tableIsWhole(old, s.engine) {
		return err
	}
	s.log.Error("a table is damaged, and is being healed", "file", path)
	rest := salvage(old, bounds, s.engine)
	table, err := rest.table(len(old), s.engine)
	if err != nil {
		return err
	}
	if err := writeFile(s.fs, healed, table); err != nil {
		return err
	}
	return closed(func() error {
		if _, err := s.fs.Stat(path); errors.Is(err, fs.ErrNotExist) { // a compaction has dropped it unread
			return s.fs.Remove(healed)
		}
		if err := s.recordDamage(damage{Files: []string{name}, Gaps: rest.gaps}); err != nil {
			return err
		}
		if err := s.keepAside(path); err != nil {
			s.log.Warn("the damaged table could not be kept", "error", err)
		}
		if err := errors.Join(s.fs.Rename(healed, path), syncDir(s.fs, s.storeDir())); err != nil {
			return err
		}
		s.healing.update(func() { delete(s.healing.tables, name) }) // before anyone reads it
		return nil
	})
}

// unlisted returns an error if the engine counts on a table.
func (s *Store) unlisted(name string) error {
	_, err := s.table(name)
	if err == nil {
		return fmt.Errorf("%s is missing. Stop Holdfast and run `holdfast repair`", name)
	}
	return unlessNotFound(err)
}

func (s *Store) keepAside(path string) error {
	dir := s.fs.PathJoin(s.dir, damagedFolder)
	if err := s.fs.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	kept, err := s.fs.List(dir)
	slices.Sort(kept)
	for _, name := range kept[:max(0, len(kept)-keptTables+1)] {
		err = errors.Join(err, s.fs.Remove(s.fs.PathJoin(dir, name)))
	}
	return errors.Join(err, vfs.LinkOrCopy(s.fs, path, s.fs.PathJoin(dir, s.stamp()+"-"+s.fs.PathBase(path))))
}

// stamp is the time, for the name of a file.
func (s *Store) stamp() string { return s.clock.Now().UTC().Format("20060102T150405Z") }

// whileClosed closes the engine between two groups, calls f, and opens it again. Reads and writes wait meanwhile.
// Pebble caches a table's blocks and index by its name, and has no other way to forget them.
func (s *Store) whileClosed(f func() error) (err error) {
	s.healing.replacing.Store(true)
	defer s.healing.replacing.Store(false)
	s.sweep.mu.Lock()
	defer s.sweep.mu.Unlock()
	reopen := func() error {
		if !s.gate.pause() {
			return errors.New("the store is being read without a break")
		}
		defer s.gate.resume()
		if err := s.db.Close(); err != nil {
			s.halt(err)
		}
		result := f()
		s.backoffs.compaction.reset()
		defer s.started.Store(s.started.Swap(false))
		db, err := pebble.Open(s.storeDir(), s.engine)
		if err != nil {
			s.halt(err)
		}
		s.db = db
		return result
	}
	if stopped := s.Update(func(tx *Tx) error {
		tx.indexAllFresh()
		tx.After(func() { err = reopen() })
		tx.tellRebuilt() // what a lane has in memory may be older than a record that is lost now
		return nil
	}); stopped != nil {
		return stopped
	}
	return err
}

// current reads whichever engine is open. Its users are inside the gate.
type current struct{ store *Store }

func (c current) Get(k []byte) ([]byte, io.Closer, error) { return c.store.db.Get(k) }
func (c current) NewIter(o *pebble.IterOptions) (*pebble.Iterator, error) {
	return c.store.db.NewIter(o)
}
