// Package engine keeps keys and values on a disk that may fill, stall, rot or lose power.
// It knows nothing of what they mean: its owner describes them in a Layout, and is called through Hooks.
//
// One goroutine, the writer, makes every change, in groups that share a batch and an fsync (writer.go).
// An error that Pebble cannot go on from halts all writing. A full disk delays writes (ballast.go), and
// other failures are tried again after a pause (backoff.go). A damaged table is healed while the engine
// runs (heal.go); a store that does not open (inspect.go) is merged into a new one (repair.go).
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/time/rate"

	"holdfast/internal/clock"
)

// storeFolder holds Pebble's files, inside the data folder.
const storeFolder = "store"

// FS is a file system.
type FS = vfs.FS

// Options say where and how to open an engine. Only Dir is required.
type Options struct {
	Dir   string // the data folder
	FS    FS
	Clock clock.Clock
	Log   *slog.Logger
	// MaxSize is the limit on the data folder, if there is one. A small one makes the working files smaller.
	MaxSize int64
	// OnSync is told how long each fsynced commit took.
	OnSync func(time.Duration)
	// OnFailure is told of a flush or compaction that failed, and is tried again. It must not block.
	OnFailure func(doing string, err error)
	Layout    Layout
}

// Layout describes the owner's key spaces. A key's first byte names its space, and is below 0xfe.
type Layout struct {
	// Edges are the spaces at which a table always ends, in order.
	Edges []byte
	// Vital spaces are read at every start, so their tables are checked and healed before that.
	Vital []byte
}

// Hooks are the owner's part in the engine's work, in the order in which they first come.
type Hooks interface {
	// Check may refuse a store before anything is written to it, with ErrNewerFormat or as damaged.
	Check(Reader) error
	// Load comes before the writer starts.
	Load() error
	// Recover is the writer's first change. It is repeated if it meets a damaged table.
	Recover() error

	// Begin and Finish come before and after each group's changes. Committed
	// comes before the functions given to Batch.After, and Announce after them.
	Begin()
	Finish()
	Committed(synced, firstOfLog bool)
	Announce()

	// Replacing is the last change before a damaged table is replaced.
	Replacing()
	// Rebuild brings the rest into line with what was lost. It runs beside the writer, and may be repeated.
	Rebuild(*Damage) error

	// Closing is the last change. Stopped follows the writer's end, unless the start had failed.
	Closing()
	Stopped()
}

// Engine is a store's files and its writer. Its methods are safe for concurrent use.
type Engine struct {
	Options
	// Upkeep is locked for as long as someone is making room. No table is replaced meanwhile.
	Upkeep sync.Mutex

	hooks  Hooks
	pebble *pebble.Options
	lock   *pebble.Lock
	gate   gate
	db     *pebble.DB // replaced by a healing, behind the gate

	queue    queue
	writer   writer
	healing  healing
	backoffs backoffs
	cuts     tableCuts
	sizes    tableSizes
	growth   growth

	doing            atomic.Value // a string: how far Open has got
	emptyLog         bool         // see FoundEmptyLog
	fullDiskLog      rate.Sometimes
	started, closing atomic.Bool
	close            func() error
	haltOnce         sync.Once
	failed           chan struct{}
	failure          error
}

// New returns an engine that is not open yet.
func New(o Options) *Engine {
	if o.FS == nil {
		o.FS = vfs.Default
	}
	if o.Clock == nil {
		o.Clock = clock.System{}
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	e := &Engine{Options: o, failed: make(chan struct{})}
	e.writer.batch.engine = e
	e.queue.init()
	e.healing.init()
	e.writer.done = make(chan struct{})
	e.writer.ctx, e.writer.stop = context.WithCancel(context.Background())
	e.cuts.flushed = make(chan pebble.KeyRange, maxWaitingTables)
	e.growth.reached, e.fullDiskLog.Interval = clock.NewSignal(), time.Minute
	e.close = sync.OnceValue(e.shutDown)
	e.pebble = e.pebbleOptions()
	return e
}

// Open opens the store in the data folder, creating both if need be, and recovers from any crash.
func (e *Engine) Open(hooks Hooks) error {
	e.hooks = hooks
	// A folder that holds other things keeps its mode; the store's own folder within it is private regardless.
	if entries, err := os.ReadDir(e.Dir); e.FS == vfs.Default && err == nil && len(entries) == 0 {
		_ = os.Chmod(e.Dir, 0o700) // fails on a mount point that another user owns
	}
	defer e.tellOfSlowStart()()
	return e.unlessHalted(e.open)
}

// Doing says what a slow Open is busy with, for the log.
func (e *Engine) Doing(what string) { e.doing.Store(what) }

// tellOfSlowStart logs every few seconds what Open is doing, until stop is called.
func (e *Engine) tellOfSlowStart() (stop func()) {
	e.Doing("checking its files")
	ctx, stop := context.WithCancel(context.Background())
	began := time.Now()
	go func() {
		for wait := 2 * time.Second; sleep(ctx, wait) == nil; wait = 10 * time.Second {
			e.Log.Info("still opening the store", "doing", e.doing.Load(), "for", time.Since(began).Round(time.Second))
		}
	}()
	return stop
}

func (e *Engine) open() (err error) {
	if err := e.makeFolders(); err != nil {
		return err
	}
	if e.lock, err = lockFolder(e.FS, e.storeDir()); err != nil {
		return err
	}
	e.fitToSpace()
	e.pebble.Lock = e.lock
	if err := e.openFiles(); err != nil {
		return errors.Join(err, e.lock.Close())
	}
	if err := e.hooks.Load(); err != nil {
		return errors.Join(diagnose(err), e.db.Close(), e.lock.Close())
	}
	go e.write()
	if err := e.recover(); err != nil {
		return errors.Join(err, e.Close())
	}
	e.started.Store(true)
	return nil
}

func (e *Engine) openFiles() (err error) {
	if err := e.inspect(); err != nil {
		return err
	}
	e.Doing("healing its tables")
	if err := e.healAtStart(); err != nil {
		return err
	}
	if err := e.FS.RemoveAll(e.path(backupFolder)); err != nil { // left by a crash
		return err
	}
	e.Doing("reading its .log files")
	e.db, err = pebble.Open(e.storeDir(), e.pebble)
	return err
}

// Seed stores a store's first keys. It is for Hooks.Load.
func (e *Engine) Seed(values map[string][]byte) (err error) {
	for k, value := range values {
		e.must(e.Batch().current().Set([]byte(k), value, nil))
	}
	e.commit(true)
	e.Batch().reset()
	// Pebble reports damage in every WAL but a new store's first, so that one must hold nothing else.
	return e.reopen(func() error { return nil })
}

// reopen closes Pebble, calls f, and opens it again. Nobody may be reading.
func (e *Engine) reopen(f func() error) error {
	e.must(e.db.Close())
	result := f()
	e.backoffs.compaction.reset()
	defer e.started.Store(e.started.Swap(false))
	db, err := pebble.Open(e.storeDir(), e.pebble)
	e.must(err)
	e.db = db
	return result
}

// path names something in the data folder.
func (e *Engine) path(parts ...string) string {
	return e.FS.PathJoin(append([]string{e.Dir}, parts...)...)
}

func (e *Engine) storeDir() string { return e.path(storeFolder) }

func (e *Engine) exists(parts ...string) bool {
	_, err := e.FS.Stat(e.path(parts...))
	return err == nil
}

func (e *Engine) makeFolders() error {
	switch {
	case e.exists(storeFolder):
	case e.exists(restoreFolder):
		return fmt.Errorf("a restore is running or was interrupted: "+
			"let it finish, run it again, or delete %s to start empty", restoreFolder)
	case e.exists(repairFolder):
		return errors.New("a repair is running or was interrupted: let it finish, or run `holdfast repair` again")
	}
	if err := e.FS.MkdirAll(e.storeDir(), 0o700); err != nil {
		return err
	}
	// Pebble syncs only the folders that it makes, and the store's parent.
	for dir := e.Dir; dir != e.FS.PathDir(dir); dir = e.FS.PathDir(dir) {
		_ = syncDir(e.FS, e.FS.PathDir(dir)) // one that we may not read or sync is not one that we wrote to
	}
	return nil
}

// PrepareToClose makes a write that waits for space fail the store, so that its users can stop.
func (e *Engine) PrepareToClose() {
	if !e.closing.Swap(true) {
		go e.haltIfStalled()
	}
}

// Closing reports whether long work should end.
func (e *Engine) Closing() bool { return e.closing.Load() }

// Close commits what is waiting, moves it out of the WAL, and closes the store once the reads
// in progress have ended. Later reads and writes fail. Whoever was making room must have returned.
func (e *Engine) Close() error { return e.close() }

func (e *Engine) shutDown() error {
	e.PrepareToClose()
	e.Post(true, e.hooks.Closing)
	e.queue.refuse(ErrClosed)
	return e.unlessHalted(func() (err error) {
		<-e.writer.done
		started := e.started.Load()
		if started {
			e.hooks.Stopped()
		}
		e.gate.shut()
		if started && e.hasRoomToFlush() {
			err = e.db.Flush()
		}
		return errors.Join(err, e.db.Close(), e.lock.Close())
	})
}

// RandomBytes returns n bytes that nobody can guess.
func RandomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // never fails
	return b
}
