package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// These pace real I/O, so they run on the real clock.
const (
	// lazyDelay is how long a Post waits for a group to ride with.
	lazyDelay = 5 * time.Millisecond
	// syncDelay bounds how long a change that nobody syncs can be lost in a crash.
	syncDelay = 80 * time.Millisecond
	// stuckAfter is how long one commit may take before the engine counts as stalled.
	stuckAfter = 5 * time.Second
	// slowSync is the fsync time above which groups wait for their stragglers.
	slowSync = 8 * time.Millisecond
)

// ErrUnavailable says that a change cannot be made durable now.
var ErrUnavailable = errors.New("storage is unavailable")

// ErrClosed is the ErrUnavailable of an engine that is stopping.
var ErrClosed = fmt.Errorf("%w: shutting down", ErrUnavailable)

var errStuck = fmt.Errorf("%w: the disk is stalled, and a write has taken over %s", ErrUnavailable, stuckAfter)

type writer struct {
	batch  Batch
	newLog atomic.Bool // a WAL has been begun since the last fsync

	helpers sync.WaitGroup
	ctx     context.Context // the helpers'
	stop    func()
	done    chan struct{}
}

// Run calls change on the writer, and returns once its group is committed.
// Unless something in the group asks for an fsync, that follows within syncDelay.
func (e *Engine) Run(change func()) error {
	g, err := e.queue.add(change, true, true)
	if err != nil {
		return err
	}
	<-g.done
	return g.err
}

// Post hands change to the writer and does not wait. Unless urgent, it lingers
// for lazyDelay to share a group. It is dropped if the engine has stopped.
func (e *Engine) Post(urgent bool, change func()) { _, _ = e.queue.add(change, urgent, false) }

// Wake has the writer commit a group soon, though nobody has a change for it.
func (e *Engine) Wake() { e.queue.wake.Send() }

// Go runs work beside the writer, which ends ctx and waits for it before the engine closes.
// Only the writer and such work may call it.
func (e *Engine) Go(work func(ctx context.Context)) {
	e.writer.helpers.Go(func() { work(e.writer.ctx) })
}

// write is the writer.
func (e *Engine) write() {
	defer close(e.writer.done)
	defer e.writer.helpers.Wait()
	defer e.writer.stop()
	e.Go(e.moveTablesDown)
	e.Go(e.heal)

	b := e.Batch()
	var unsyncedSince time.Time
	for range e.queue.wake {
		g, last := e.queue.take()
		e.hooks.Begin()
		for _, change := range g.changes {
			change()
		}
		e.hooks.Finish()

		if unsyncedSince.IsZero() && !b.Empty() {
			unsyncedSince = time.Now()
		}
		durable := !unsyncedSince.IsZero() && (b.durable || last || time.Since(unsyncedSince) >= syncDelay)
		firstOfLog := durable && e.writer.newLog.Swap(false)
		took := e.commit(durable)
		if durable {
			unsyncedSince = time.Time{}
			e.queue.syncTimer.Stop()
		} else if !unsyncedSince.IsZero() {
			e.queue.syncTimer.Reset(syncDelay - time.Since(unsyncedSince))
		}

		e.hooks.Committed(durable, firstOfLog)
		for _, f := range b.after {
			f()
		}
		e.hooks.Announce()
		b.reset()
		arrived := e.queue.waiters()
		e.queue.committed()
		if last {
			return
		}
		if durable && took > slowSync {
			e.queue.gather(arrived+g.waiters, took/2)
		}
	}
}

func (e *Engine) commit(durable bool) (took time.Duration) {
	e.Batch().endLookups()
	batch := e.Batch().current()
	if batch.Empty() && !durable {
		return 0
	}
	if batch.Empty() {
		_ = batch.LogData(nil, nil) // an empty batch is no barrier; this cannot fail
	}
	options := pebble.NoSync
	if durable {
		options = pebble.Sync
	}
	began := time.Now()
	e.must(batch.Commit(options))
	took = time.Since(began)
	if durable && e.OnSync != nil {
		e.OnSync(took)
	}
	return took
}

// Healthy returns nil when a change could be made durable now. It does no I/O.
func (e *Engine) Healthy() error {
	stuck, refusal := e.queue.state()
	if refusal == nil && stuck {
		return errStuck
	}
	return refusal
}

// Stalled reports whether a write has been waiting for the disk for too long.
func (e *Engine) Stalled() bool { return errors.Is(e.Healthy(), errStuck) }

func (e *Engine) must(err error) {
	if err != nil {
		e.halt(err)
	}
}

// halt ends all writing after an error that Pebble cannot go on from. It never
// returns: to a caller inside Pebble, returning would report a failed commit as done.
func (e *Engine) halt(cause error) {
	e.haltOnce.Do(func() {
		e.gate.final.Store(true) // it may be paused
		e.failure = fmt.Errorf("%w: %w", ErrUnavailable, cause)
		e.queue.fail(e.failure)
		close(e.failed)
	})
	select {}
}

// Failed is closed when the engine has stopped after an I/O error. Close then
// returns that error, and the process must exit: only a new one can reopen the store.
func (e *Engine) Failed() <-chan struct{} { return e.failed }

// unlessHalted returns f's result, or the failure if halt parks f or what it waits for.
func (e *Engine) unlessHalted(f func() error) error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	select {
	case err := <-result:
		return err
	case <-e.failed:
		return e.failure
	}
}
