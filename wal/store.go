package wal

import (
	"context"
	"fmt"
	"hash/maphash"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"holdfast/internal/clock"
	"holdfast/internal/event"
	"holdfast/wal/internal/engine"
	"holdfast/wal/internal/timeline"
)

// The engine's errors are the store's.
var (
	// ErrNotFound says that nothing is stored under an ID.
	ErrNotFound = engine.ErrNotFound
	// ErrUnavailable says that a change cannot be made durable now.
	ErrUnavailable = engine.ErrUnavailable
	// ErrDamaged marks stored data that cannot be read.
	ErrDamaged = engine.ErrDamaged
	// ErrHealing is not final, as ErrDamaged is: ask again after AwaitHealing.
	ErrHealing = engine.ErrHealing
)

type (
	// FS is a file system. Tests get theirs from disktest.
	FS = engine.FS
	// Usage is the space that the data folder takes and has.
	Usage = engine.Usage
	// Healing is where the store stands with damage that it has met.
	Healing = engine.Healing
)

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
	// OnFailure is told of a flush or compaction that failed, and is tried again. It must not block.
	OnFailure func(doing string, err error)
	// Redact, if set, may take secrets out of the head of each request that is read from the store.
	Redact func(*event.Request)
	// Identify, if set, gives the DedupeKeys and Event of a stored request whose dedupe records were lost to damage.
	Identify func(*event.Request) Admission

	fromBackup   bool        // whose WAL may well be empty
	witnessClock clock.Clock // in place of the real one
}

func (o Options) newEngine() *engine.Engine {
	return engine.New(engine.Options{
		Dir: o.Dir, FS: o.FS, Clock: o.Clock, Log: o.Log, MaxSize: o.MaxSize, OnSync: o.OnSync, OnFailure: o.OnFailure,
		Layout: layout,
	})
}

// Store is the open log. Its methods are safe for concurrent use.
type Store struct {
	reader
	files
	clocks

	options Options
	engine  *engine.Engine
	time    *timeline.Clock
	hashKey []byte
	format  int // as found on opening

	tallies tallies
	copies  copyTable
	jobs    jobWatch
	intake  intake
	sweep   sweepState
	witness witnessState
	losses  atomic.Pointer[[]Loss]
	// lastListed is the request that ListDeliveries read last.
	lastListed atomic.Pointer[event.Request]
	// listed is the writer's tickets, as of the last committed group.
	listed struct {
		sync.Mutex
		tickets []*ticket
	}

	// The writer's own.
	tx        txn
	head      head
	tickets   []*ticket // in arrival order
	recovered bool      // see recoverFresh
	watcher   Watcher
}

// files is what the store offers of its engine, where each method is described.
type files interface {
	Usage() (Usage, error)
	AfterWriting(bytes int64) <-chan struct{}
	FillBallast(spare int64) error
	Backup(context.Context, io.Writer) error

	Scrub(context.Context) error
	Scrubbed() uint64
	DamageMet() uint64
	Healing() Healing
	AwaitHealing(context.Context) bool

	Failed() <-chan struct{}
	PrepareToClose()
	Close() error
}

// clocks is what the store offers of its own clock; see package timeline.
type clocks interface {
	Now() time.Time
	Running(at time.Time) time.Time
	Wall(at time.Time) time.Time
	Since(reading time.Time) time.Duration
	Restate(reading time.Time) time.Time
}

// Open opens the store in a data folder, creating both if need be, and recovers from any crash.
func Open(o Options) (*Store, error) {
	e := o.newEngine()
	s := &Store{reader: reader{e.Reader(), o.Redact}, files: e, options: o, engine: e}
	s.tx = txn{reader: reader{from: e.Batch().Reader()}, store: s, batch: e.Batch()}
	s.tx.dedupeLists = map[string][]dedupeRecord{}
	s.witness.now, s.witness.soon, s.sweep.seed = clock.NewSignal(), clock.NewSignal(), maphash.MakeSeed()
	s.intake.writing = semaphore.NewWeighted(o.MaxSize / writingPart)
	if err := e.Open(hooks{s}); err != nil {
		return nil, fmt.Errorf("opening the store in %s: %w", o.Dir, err)
	}
	s.awaitCounts()
	return s, nil
}

// HashKey is this store's random key for fingerprints of secrets.
func (s *Store) HashKey() []byte { return s.hashKey }

// Between returns a span that holds every request received from since to
// until; a zero time leaves that end open. It may hold others.
func (s *Store) Between(since, until time.Time) (span Span) {
	low, high := s.time.Between(since, until)
	if !since.IsZero() {
		span.Low.Request = event.FirstID(low)
	}
	if !until.IsZero() {
		span.High.Request = event.FirstID(high).Next()
	}
	return span
}
