package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"holdfast/internal/clock"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// A damaged table is healed in four steps, each of which can be repeated after a crash:
//
//  1. What is whole of it is written out as a new table (salvage.go).
//  2. The ranges of keys that were lost go into the rebuild file (damage.go).
//  3. The engine is closed for a moment, and the new table takes the old one's name.
//  4. The owner rebuilds what depended on those keys, and the rebuild file is removed.
const (
	// damagedFolder keeps the latest damaged tables as evidence, inside the data folder.
	damagedFolder = "damaged"
	keptTables    = 4
	healedFile    = "HEALED"

	maxHealPause = 10 * time.Minute
	// healPatience is how long a caller waits for the healing of what it could not read.
	healPatience = 3 * time.Second
)

// ErrHealing is the error of a read that met a damaged table. Unlike ErrDamaged it
// is not final: what was asked for may well be saved, so ask again after AwaitHealing.
var ErrHealing = fmt.Errorf("%w: a damaged part of it is being healed", ErrUnavailable)

// suspect is a table that is to be healed, if it is really damaged.
type suspect struct {
	bounds Gap        // of its keys, if they are known
	file   patchyFile // if it cannot simply be read
}

type healing struct {
	mu      sync.Mutex
	tables  map[string]suspect // by name
	failure error              // of the last try

	ready         chan struct{} // closed once the store has recovered from any crash
	wake          clock.Signal
	unreadable    chan string            // tables in which a read has failed
	damage        atomic.Pointer[Damage] // that no rebuild has allowed for yet
	replacing     atomic.Bool
	met, scrubbed atomic.Uint64
}

func (h *healing) init() {
	h.tables, h.ready, h.wake = map[string]suspect{}, make(chan struct{}), clock.NewSignal()
	h.unreadable = make(chan string, 4)
	h.wake.Send()
}

// Healing is where the store stands with damage that it has met.
type Healing struct {
	Busy    bool
	Failure error // why the last try failed, if it did; another follows
}

// Healing reports whether damage is being healed.
func (e *Engine) Healing() Healing {
	h := &e.healing
	h.mu.Lock()
	defer h.mu.Unlock()
	return Healing{len(h.tables) > 0 || h.damage.Load() != nil, h.failure}
}

// AwaitHealing waits a while for the healing under way, and reports whether all can be read again.
// In a large store, the rebuild may still be running then.
func (e *Engine) AwaitHealing(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, healPatience)
	defer cancel()
	return e.AwaitHealed(ctx) == nil || len(e.healing.suspects()) == 0
}

// AwaitHealed waits until the rebuild, too, has ended.
func (e *Engine) AwaitHealed(ctx context.Context) error {
	for h := e.Healing(); h.Busy; h = e.Healing() {
		switch {
		case h.Failure != nil:
			return fmt.Errorf("%w, and cannot be healed yet: %w", ErrDamaged, h.Failure)
		case ctx.Err() != nil:
			return ctx.Err()
		case e.closing.Load():
			return ErrClosed
		}
		time.Sleep(pauseStep / 4)
	}
	return nil
}

// DamageMet counts the reads that have met a damaged table since Open.
func (e *Engine) DamageMet() uint64 { return e.healing.met.Load() }

func (e *Engine) noteDamage(info pebble.DataCorruptionInfo) {
	e.healing.met.Add(1)
	bounds := Gap{Low: slices.Clone(info.Bounds.Start), High: keyAfter(info.Bounds.End.Key)}
	e.suspect(e.FS.PathBase(info.Path), suspect{bounds: bounds})
	e.backoffs.readFailed()
}

func (e *Engine) suspect(table string, s suspect) {
	h := &e.healing
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tables[table] = s
	h.wake.Send()
}

func (h *healing) suspects() map[string]suspect {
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

func (h *healing) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

// healAtStart heals the tables that inspect found damaged, before the engine is opened.
func (e *Engine) healAtStart() error {
	if err := e.loadDamage(); err != nil {
		return err
	}
	return e.healTables(func(f func() error) error { return f() })
}

// recover makes the writer's first change, healing what that needs to read.
func (e *Engine) recover() error {
	var retry backoff
	for {
		var err error
		if stopped := e.Run(func() { e.Batch().Sync(); err = e.hooks.Recover() }); stopped != nil {
			return stopped
		}
		if err == nil {
			close(e.healing.ready)
		}
		if errors.Is(err, syscall.EIO) && e.checkAllSectors() == nil && e.Healing().Busy {
			err = ErrHealing
		}
		if !errors.Is(err, ErrHealing) {
			return err
		}
		if err := e.healTables(e.whileClosed); err != nil {
			return err
		}
		time.Sleep(retry.fail(time.Millisecond, time.Second))
	}
}

// heal runs for as long as the writer does.
func (e *Engine) heal(ctx context.Context) {
	select {
	case <-e.healing.ready:
	case <-ctx.Done():
	}
	e.Go(e.watchSectors)
	var retry backoff
	for {
		select {
		case <-e.healing.wake:
		case <-ctx.Done():
			return
		}
		for e.Healing().Busy && ctx.Err() == nil {
			err := e.healTables(e.whileClosed)
			if err == nil {
				if err = e.rebuild(); errors.Is(err, ErrHealing) { // it has come upon more
					time.Sleep(retry.fail(time.Millisecond, time.Second))
					continue
				}
			}
			if e.closing.Load() {
				return
			}
			if e.healing.update(func() { e.healing.failure = err }); err == nil {
				continue
			}
			e.Log.Error("the store could not be healed, and will be tried again", "error", err)
			_ = sleep(ctx, retry.fail(5*pauseStep, maxHealPause)) // the loop looks at ctx
		}
	}
}

// healTables replaces each suspect table that is really damaged. closed runs a function while the engine is closed.
func (e *Engine) healTables(closed func(func() error) error) error {
	for name, s := range e.healing.suspects() {
		if err := e.healTable(name, s, closed); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		e.healing.update(func() { delete(e.healing.tables, name) })
	}
	return nil
}

func (e *Engine) healTable(name string, s suspect, closed func(func() error) error) (err error) {
	path, healed, old, bounds := e.path(storeFolder, name), e.path(storeFolder, healedFile), s.file, s.bounds
	if old.data == nil {
		old.data, err = readFile(e.FS, path)
		e.noteReadError(name, err)
	}
	if err == nil && bounds.High == nil {
		t, err := e.table(name)
		if bounds = t.bounds; err != nil {
			return UnlessNotFound(err)
		}
	}
	if errors.Is(err, fs.ErrNotExist) && e.db != nil { // compacted away meanwhile, or else it needs a repair
		return e.unlisted(name)
	}
	if err != nil || len(old.bad) == 0 && tableIsWhole(old.data, e.pebble) {
		return err
	}
	e.Log.Error("a table is damaged, and is being healed", "file", path)
	rest := salvage(old.data, bounds, e.pebble)
	table, err := rest.table(len(old.data), e.pebble)
	if err != nil {
		return err
	}
	if err := writeFile(e.FS, healed, table); err != nil {
		return err
	}
	if len(old.bad) > 0 { // the disk has just taken a write, so it is not the whole of it that fails
		if now, err := e.readAgain(name, old); err != nil || len(now.bad) < len(old.bad) {
			e.noteReadError(name, syscall.EIO) // from the beginning
			return e.FS.Remove(healed)
		}
	}
	return closed(func() error {
		if _, err := e.FS.Stat(path); errors.Is(err, fs.ErrNotExist) { // a compaction has dropped it unread
			return e.FS.Remove(healed)
		}
		if err := e.recordDamage(Damage{Files: []string{name}, Gaps: rest.gaps}); err != nil {
			return err
		}
		if err := e.keepAside(path); err != nil {
			e.Log.Warn("the damaged table could not be kept", "error", err)
		}
		if err := errors.Join(e.FS.Rename(healed, path), syncDir(e.FS, e.storeDir())); err != nil {
			return err
		}
		e.healing.update(func() { delete(e.healing.tables, name) }) // before anyone reads it
		return nil
	})
}

// unlisted returns an error if the engine counts on a table.
func (e *Engine) unlisted(name string) error {
	_, err := e.table(name)
	if err == nil {
		return fmt.Errorf("%s is missing. Stop Holdfast and run `holdfast repair`", name)
	}
	return UnlessNotFound(err)
}

func (e *Engine) keepAside(path string) error {
	dir := e.path(damagedFolder)
	if err := e.FS.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	kept, err := e.FS.List(dir)
	slices.Sort(kept)
	for _, name := range kept[:max(0, len(kept)-keptTables+1)] {
		err = errors.Join(err, e.FS.Remove(e.FS.PathJoin(dir, name)))
	}
	return errors.Join(err, vfs.LinkOrCopy(e.FS, path, e.FS.PathJoin(dir, e.stamp()+"-"+e.FS.PathBase(path))))
}

// stamp is the time, for the name of a file.
func (e *Engine) stamp() string { return e.Clock.Now().UTC().Format("20060102T150405Z") }

// whileClosed closes the engine between two groups, calls f, and opens it again. Reads and writes wait meanwhile.
// Pebble caches a table's blocks and index by its name, and has no other way to forget them.
func (e *Engine) whileClosed(f func() error) (err error) {
	e.healing.replacing.Store(true)
	defer e.healing.replacing.Store(false)
	e.Upkeep.Lock()
	defer e.Upkeep.Unlock()
	stopped := e.Run(func() {
		e.Batch().Sync()
		e.Batch().After(func() {
			if !e.gate.pause() {
				err = errors.New("the store is being read without a break")
				return
			}
			defer e.gate.resume()
			err = e.reopen(f)
		})
		e.hooks.Replacing()
	})
	if stopped != nil {
		return stopped
	}
	return err
}
