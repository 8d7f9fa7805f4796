package wal

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/time/rate"

	"holdfast/internal/clock"
	"holdfast/internal/event"
)

// FormatVersion is the newest layout that this binary reads, and the one it writes.
const FormatVersion = 2

var errNewerFormat = errors.New("a newer Holdfast wrote it; run that version, or restore a backup from before the upgrade")

// FS is a file system. Tests get theirs from disktest.
type FS = vfs.FS

// Options say where and how to open a store. Only Dir is required.
type Options struct {
	Dir   string // the data folder
	FS    FS
	Clock clock.Clock
	Log   *slog.Logger
	// MaxSize is the limit on the data folder, if there is one. A small one makes the store's working files smaller.
	MaxSize int64
	// OnSync is told how long each fsynced commit took.
	OnSync func(time.Duration)
	// Redact, if set, may take secrets out of the head of each request that is read from the store.
	Redact func(*event.Request)
	// OnFailure is told of a flush or compaction that failed, and is tried again. It must not block.
	OnFailure func(doing string, err error)
	// Identify, if set, gives the DedupeKeys and Event of a stored request whose claims were lost to damage.
	Identify func(*event.Request) Admission

	fromBackup bool // whose WAL may well be empty
}

// Store is the open log. Its methods are safe for concurrent use.
type Store struct {
	reader
	db      *pebble.DB
	clock   clock.Clock
	log     *slog.Logger
	onSync  func(time.Duration)
	boot    uint32
	hashKey []byte
	format  int // as found on opening

	dir          string
	fs           FS
	lock         *pebble.Lock
	memTableSize int64
	engine       *pebble.Options
	sweep        sweepState
	sizes        tableSizes
	growth       growth
	fullDiskLog  rate.Sometimes
	stage        atomic.Value // a string: what Open is doing
	started      atomic.Bool
	closing      atomic.Bool

	time    storeClock
	witness witnessState
	tallies tallies
	marks   changeMarks

	healing   healing
	backoffs  backoffs
	scrubbed  atomic.Uint64
	onFailure func(doing string, err error)
	identify  func(*event.Request) Admission

	largeComparison sync.Mutex

	ends      logEnds
	unsettled chan pebble.KeyRange // tables just flushed

	queue         queue
	intakeStopped error // guarded by queue.mu

	// The writer's own.
	head      head
	tickets   []*Ticket // in arrival order
	recovered bool      // see recoverFresh
	watcher   Watcher
	filters   eventFilters
	helpers   sync.WaitGroup // goroutines that it waits for as it ends

	writerDone chan struct{}
	closeOnce  sync.Once
	closeErr   error
	haltOnce   sync.Once
	failed     chan struct{}
	failure    error
}

// Open opens the store in a data folder, creating both if need be, and recovers from any crash.
func Open(o Options) (*Store, error) {
	s := newStore(o)
	if o.FS == nil {
		makePrivate(s.dir)
	}
	defer s.tellOfSlowStart()()
	if err := s.unlessHalted(func() error { return s.open(o) }); err != nil {
		return nil, fmt.Errorf("opening the store in %s: %w", o.Dir, err)
	}
	return s, nil
}

// tellOfSlowStart logs every few seconds what Open is doing, until stop is called.
func (s *Store) tellOfSlowStart() (stop func()) {
	s.stage.Store("checking its files")
	began, done := time.Now(), make(chan struct{})
	go func() {
		for wait := 2 * time.Second; ; wait = 10 * time.Second {
			select {
			case <-time.After(wait):
				s.log.Info("still opening the store", "doing", s.stage.Load(), "for", time.Since(began).Round(time.Second))
			case <-done:
				return
			}
		}
	}()
	return func() { close(done) }
}

func newStore(o Options) *Store {
	s := &Store{clock: o.Clock, log: o.Log, onSync: o.OnSync, writerDone: make(chan struct{}), failed: make(chan struct{})}
	if s.clock == nil {
		s.clock = clock.System{}
	}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	s.boot = binary.BigEndian.Uint32(randomBytes(4))
	s.queue.init()
	s.unsettled = make(chan pebble.KeyRange, maxUnsettled)
	s.dir, s.fs, s.identify, s.onFailure = o.Dir, o.FS, o.Identify, o.OnFailure
	s.gate = new(gate)
	s.healing.init()
	s.witness.now, s.witness.soon = make(chan struct{}, 1), make(chan struct{}, 1)
	s.sweep.seed, s.growth.signal, s.fullDiskLog.Interval = maphash.MakeSeed(), make(chan struct{}, 1), time.Minute
	if s.fs == nil {
		s.fs = vfs.Default
	}
	return s
}

func (s *Store) open(o Options) (err error) {
	if err := s.makeFolders(); err != nil {
		return err
	}
	if s.lock, err = lockFolder(s.fs, s.storeDir()); err != nil {
		return err
	}
	s.engine = s.options(o.MaxSize)
	if err := s.openEngine(s.engine); err != nil {
		return errors.Join(err, s.lock.Close())
	}
	s.redact = o.Redact
	if err := errors.Join(s.loadHead(), s.tallies.load(s.reader), s.loadLosses()); err != nil {
		return errors.Join(diagnose(err), s.db.Close(), s.lock.Close())
	}
	found := s.head
	s.witness.events, s.witness.emptyLog = found.events, s.witness.emptyLog && !o.fromBackup
	if s.stage.Store("recovering unfinished deliveries"); s.format != 0 && s.format < FormatVersion {
		s.log.Info("raising the store's format, which reads each unfinished request", "from", s.format, "to", FormatVersion)
		s.stage.Store("raising its format")
	}
	go s.write()
	err = s.start(func(tx *Tx) error {
		err := errors.Join(tx.recoverHead(), tx.recoverFresh(), tx.sweepStagedBodies())
		// Older records are read as they are; this keeps older programs from the new ones.
		if s.format < FormatVersion && s.recovered { // in one batch with the backlogs that were counted
			tx.set(formatKey(), []byte(strconv.Itoa(FormatVersion)))
		}
		if err != nil {
			return err
		}
		return tx.checkWitness(found)
	})
	if err != nil {
		return errors.Join(err, s.Close())
	}
	s.started.Store(true)
	return nil
}

// storeFolder holds Pebble's files, inside the data folder.
const storeFolder = "store"

func (s *Store) storeDir() string { return s.fs.PathJoin(s.dir, storeFolder) }

// makePrivate keeps an empty data folder for its owner alone. A folder that holds
// other things keeps its mode; the store's own folder within it is private regardless.
func makePrivate(dir string) {
	if entries, err := os.ReadDir(dir); err == nil && len(entries) == 0 {
		_ = os.Chmod(dir, 0o700) // fails on a mount point that another user owns
	}
}

func (s *Store) makeFolders() error {
	if _, err := s.fs.Stat(s.storeDir()); err != nil {
		if _, err := s.fs.Stat(s.fs.PathJoin(s.dir, restoreFolder)); err == nil {
			return fmt.Errorf("a restore is running or was interrupted: let it finish, run it again, or delete %s to start empty", restoreFolder)
		}
		if _, err := s.fs.Stat(s.fs.PathJoin(s.dir, repairFolder)); err == nil {
			return errors.New("a repair is running or was interrupted: let it finish, or run `holdfast repair` again")
		}
	}
	if err := s.fs.MkdirAll(s.storeDir(), 0o700); err != nil {
		return err
	}
	// Pebble syncs only the folders that it makes, and the store's parent. One
	// that we may not read or sync is not one that we wrote to.
	for dir := s.dir; dir != s.fs.PathDir(dir); dir = s.fs.PathDir(dir) {
		if parent, err := s.fs.OpenDir(s.fs.PathDir(dir)); err == nil {
			_, _ = parent.Sync(), parent.Close()
		}
	}
	return nil
}

func (s *Store) options(maxSize int64) *pebble.Options {
	options := s.engineOptions(roomyFS{s.fs, s})
	s.fitToSpace(options, maxSize)
	options.Lock = s.lock
	options.EventListener.DataCorruption, options.EventListener.FlushEnd = s.noteDamage, s.noteFlush
	options.EventListener.CompactionEnd = s.backoffs.compactionEnded
	options.EventListener.WALCreated = func(pebble.WALCreateInfo) { s.witness.newLog.Store(s.witness.shrunk.Load() != nil) }
	options.EnsureDefaults()
	return options
}

func (s *Store) openEngine(options *pebble.Options) (err error) {
	if err := s.inspect(options); err != nil {
		return err
	}
	s.stage.Store("healing its tables")
	if err := s.healAtStart(); err != nil {
		return err
	}
	if err := s.fs.RemoveAll(s.fs.PathJoin(s.dir, backupFolder)); err != nil { // left by a crash
		return err
	}
	s.stage.Store("reading its .log files")
	if s.db, err = pebble.Open(s.storeDir(), options); err != nil {
		return err
	}
	s.from = current{s}
	err = s.checkFormat()
	if !errors.Is(err, ErrNotFound) {
		if err != nil {
			err = errors.Join(err, s.db.Close())
		}
		return err
	}
	// Pebble reports damage in every WAL but a new store's first, so that one holds no requests.
	if err := errors.Join(s.create(), s.db.Close()); err != nil {
		return err
	}
	return s.openEngine(options)
}

func formatKey() key  { return metaKey("format") }
func hashKeyKey() key { return metaKey("key") }

func (s *Store) checkFormat() error {
	err := s.get(formatKey(), func(value []byte) error {
		version, err := strconv.Atoi(string(value))
		if err != nil {
			return fmt.Errorf("%w: its format version is unreadable", ErrDamaged)
		}
		if version > FormatVersion {
			return fmt.Errorf("%w: it has format %d, and this version knows only up to %d", errNewerFormat, version, FormatVersion)
		}
		s.format = version
		return nil
	})
	if err != nil {
		return err
	}
	return s.get(hashKeyKey(), func(value []byte) error {
		s.hashKey = slices.Clone(value)
		return nil
	})
}

// create gives a new store its format version and hash key, and a damaged one whichever it has lost.
func (s *Store) create() error {
	if d := s.healing.pending(); d == nil || !d.touches(spaceMeta) {
		for _, err := range s.scan(key{0}, key{0xff}, false) {
			return errors.Join(err, damaged(errors.New("it holds data but no format version")))
		}
	}
	hasKey, err := s.has(hashKeyKey())
	if err != nil {
		return err
	}
	batch := s.db.NewBatch()
	if !hasKey {
		err = batch.Set(hashKeyKey(), randomBytes(32), nil)
	}
	return errors.Join(err, batch.Set(formatKey(), []byte(strconv.Itoa(FormatVersion)), nil), batch.Commit(pebble.Sync))
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // never fails
	return b
}

// HashKey is this store's random key for fingerprints of secrets.
func (s *Store) HashKey() []byte { return s.hashKey }

// PrepareToClose makes a write that waits for space fail the store, so that its users can stop.
func (s *Store) PrepareToClose() {
	if !s.closing.Swap(true) {
		go s.haltIfStalled()
	}
}

// Close commits what is waiting, moves it out of the WAL, and closes the store once the reads
// in progress have ended. Later reads and writes fail. Sweeps and Reclaim must have returned.
func (s *Store) Close() error {
	s.closeOnce.Do(func() {
		s.PrepareToClose()
		s.Post(true, (*Tx).indexAllFresh)
		s.Post(true, (*Tx).writeHead) // with the time
		s.queue.refuse(errClosed)
		s.closeErr = s.unlessHalted(func() error {
			<-s.writerDone
			s.leaveWitness()
			s.gate.shut()
			return errors.Join(s.flush(), s.db.Close(), s.lock.Close())
		})
	})
	return s.closeErr
}

// flush moves what only the WAL holds into tables, unless the disk has no room for them.
func (s *Store) flush() error {
	disk, err := s.fs.GetDiskUsage(s.dir)
	if !s.started.Load() || err == nil && disk.TotalBytes > 0 && disk.AvailBytes < memTables*uint64(s.memTableSize) {
		return nil
	}
	return s.db.Flush()
}

// unlessHalted returns f's result, or the failure if halt parks f or what it waits for.
func (s *Store) unlessHalted(f func() error) error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	select {
	case err := <-result:
		return err
	case <-s.failed:
		return s.failure
	}
}
