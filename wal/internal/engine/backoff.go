package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"holdfast/internal/clock"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble repeats a failed flush, compaction or reading of statistics at once, and
// reports the failure under its lock. So the pauses are made in its calls to the
// file system. They pace real I/O, and run on the real clock.
const (
	maxReadPause       = 250 * time.Millisecond
	maxFullDiskPause   = 2 * time.Second
	maxFlushPause      = 10 * time.Second
	maxCompactionPause = 2 * time.Minute
	pauseStep          = 20 * time.Millisecond

	flushCategory      vfs.DiskWriteCategory = "pebble-memtable-flush"
	compactionCategory vfs.DiskWriteCategory = "pebble-compaction"
)

var errGivenUp = errors.New("the compaction was given up")

func sleep(ctx context.Context, d time.Duration) error { return clock.Sleep(ctx, clock.System{}, d) }

// backoff doubles its pause with each failure, and starts over after a long calm.
type backoff struct {
	mu    sync.Mutex
	pause time.Duration
	until time.Time
}

func (b *backoff) fail(least, most time.Duration) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.until) > 4*most {
		b.pause = 0
	}
	b.pause = min(max(2*b.pause, least), most)
	b.until = time.Now().Add(b.pause)
	return b.pause
}

// left is negative once the pause is over.
func (b *backoff) left() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Until(b.until)
}

func (b *backoff) reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pause, b.until = 0, time.Time{}
}

// backoffs are those of the engine's own work.
type backoffs struct {
	read, flush, compaction backoff
	flushFails              atomic.Bool
}

func (b *backoffs) readFailed() { time.Sleep(b.read.fail(time.Millisecond, maxReadPause)) }

func (b *backoffs) flushEnded(err error) {
	failed := err != nil && err.Error() != "pebble: empty table" // nothing was left to write
	if b.flushFails.Store(failed); failed {
		b.flush.fail(pauseStep, maxFlushPause)
	}
}

func (b *backoffs) compactionEnded(info pebble.CompactionInfo) {
	switch {
	case info.Err == nil, errors.Is(info.Err, pebble.ErrCancelledCompaction), errors.Is(info.Err, errGivenUp):
	case diskIsFull(info.Err): // making room takes a compaction too
		b.compaction.fail(pauseStep, maxFullDiskPause)
	default:
		b.compaction.fail(10*pauseStep, maxCompactionPause)
	}
}

// awaitTurn holds back a new table after a failure. A compaction is given up when the engine is to close.
func (e *Engine) awaitTurn(category vfs.DiskWriteCategory) error {
	for category == flushCategory && e.backoffs.flush.left() > 0 {
		time.Sleep(pauseStep)
	}
	for category == compactionCategory && e.backoffs.compaction.left() > 0 {
		if time.Sleep(pauseStep); e.closing.Load() || e.healing.replacing.Load() {
			return errGivenUp
		}
	}
	select {
	case <-e.failed: // or Pebble would go on trying
		e.halt(e.failure)
	default:
	}
	return nil
}

// haltIfStalled ends a stop that would wait for ever on flushes or compactions that keep failing.
func (e *Engine) haltIfStalled() {
	for began := time.Now(); !e.gate.final.Load() || e.backoffs.flushFails.Load(); time.Sleep(5 * pauseStep) {
		stuck, _ := e.queue.state()
		compactionsFail := e.backoffs.compaction.left() > -5*maxCompactionPause
		if e.backoffs.flushFails.Load() && time.Since(began) > stuckAfter || stuck && compactionsFail {
			e.halt(fmt.Errorf("tables cannot be written in %s; nothing that was acknowledged is lost", e.storeDir()))
		}
	}
}
