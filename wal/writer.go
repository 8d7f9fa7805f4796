package wal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// These pace real I/O, so they run on the real clock.
const (
	// lazyDelay is how long a Post waits for a group to ride with.
	lazyDelay = 5 * time.Millisecond
	// syncDelay bounds the repeats after a crash.
	syncDelay = 80 * time.Millisecond
	// stuckAfter is how long one commit may take before new requests are turned away.
	stuckAfter = 5 * time.Second
	// slowSync is the fsync time above which groups wait for their stragglers.
	slowSync = 8 * time.Millisecond
)

// ErrUnavailable says that a change cannot be made durable now.
var ErrUnavailable = errors.New("storage is unavailable")

var (
	errClosed = fmt.Errorf("%w: shutting down", ErrUnavailable)
	errStuck  = fmt.Errorf("%w: the disk is stalled, and a write has taken over %s", ErrUnavailable, stuckAfter)
)

// Update runs change on the writer and returns once what it wrote is fsynced.
func (s *Store) Update(change func(*Tx) error) error {
	return s.Apply(func(tx *Tx) error {
		tx.Sync()
		return change(tx)
	})
}

// Apply is Update without the wait for an fsync, which follows within syncDelay.
func (s *Store) Apply(change func(*Tx) error) error {
	var changeErr error
	g, err := s.queue.add(func(tx *Tx) { changeErr = change(tx) }, true, true)
	if err != nil {
		return err
	}
	if <-g.done; g.err != nil {
		return g.err
	}
	return changeErr
}

// Barrier returns once every change handed over before it is committed.
func (s *Store) Barrier() error { return s.Apply(func(*Tx) error { return nil }) }

// Sync is Barrier with an fsync.
func (s *Store) Sync() error { return s.Update(func(*Tx) error { return nil }) }

// Post hands change to the writer and does not wait. Unless urgent, it lingers
// for lazyDelay to share a group. It is dropped if the store has stopped.
func (s *Store) Post(urgent bool, change func(*Tx)) {
	_, _ = s.queue.add(change, urgent, false)
}

// write is the writer.
func (s *Store) write() {
	defer close(s.writerDone)
	defer s.helpers.Wait()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	s.ends.start(s.head.last)
	s.helpers.Go(func() { s.settle(ctx) })
	s.helpers.Go(func() { s.heal(ctx) })
	s.helpers.Go(func() { s.keepWitness(ctx) })

	tx := &Tx{store: s, batch: s.db.NewIndexedBatch()}
	tx.reader = reader{from: tx.batch}
	var unsyncedSince time.Time
	for range s.queue.wake {
		g, last := s.queue.take()
		tx.now, tx.wall = s.Now(), s.clock.Now()
		for _, change := range g.changes {
			change(tx)
		}
		tx.finish()

		if unsyncedSince.IsZero() && !tx.batch.Empty() {
			unsyncedSince = time.Now()
		}
		durable := !unsyncedSince.IsZero() && (tx.durable || last || time.Since(unsyncedSince) >= syncDelay)
		firstOfLog := durable && s.witness.newLog.Swap(false)
		took := s.commit(tx.batch, durable)
		if durable {
			unsyncedSince = time.Time{}
			s.queue.syncTimer.Stop()
		} else if !unsyncedSince.IsZero() {
			s.queue.syncTimer.Reset(syncDelay - time.Since(unsyncedSince))
		}

		s.marks.committed.Add(1)
		s.tallies.publish()
		if durable {
			s.renewWitness(firstOfLog)
		}
		tx.announce()
		arrived := s.queue.waiters()
		s.queue.committed(s.tickets)
		if last {
			return
		}
		if durable && took > slowSync {
			s.queue.gather(arrived+g.waiters, took/2)
		}
	}
}

func (s *Store) commit(batch *pebble.Batch, durable bool) (took time.Duration) {
	options := pebble.NoSync
	if durable {
		options = pebble.Sync
		if batch.Empty() {
			_ = batch.LogData(nil, nil) // an empty batch is no barrier; this cannot fail
		}
	}
	if batch.Empty() {
		return 0
	}
	began := time.Now()
	if err := batch.Commit(options); err != nil {
		s.halt(err)
	}
	took = time.Since(began)
	if durable && s.onSync != nil {
		s.onSync(took)
	}
	return took
}

// finish adds the bookkeeping that every batch carries.
func (tx *Tx) finish() {
	tx.writeClaims()
	tx.store.tallies.write(tx)
	tx.writeTimeline()
	if !tx.batch.Empty() {
		tx.trimFresh()
		tx.writeHead()
	}
}

// announce tells everyone of a committed group, and readies tx for the next.
func (tx *Tx) announce() {
	for _, f := range tx.after {
		f()
	}
	tx.offerFresh()
	clear(tx.after)
	tx.after, tx.durable = tx.after[:0], false
	// A batch large enough to become a memtable belongs to Pebble from now on, and Close knows that.
	_ = tx.batch.Close()
	tx.batch = tx.store.db.NewIndexedBatch()
	tx.reader = reader{from: tx.batch}
}

// halt ends all writing after an error that Pebble cannot go on from. It never
// returns: to a caller inside Pebble, returning would report a failed commit as done.
func (s *Store) halt(cause error) {
	s.haltOnce.Do(func() {
		s.gate.final.Store(true) // it may be paused
		s.failure = fmt.Errorf("%w: %w", ErrUnavailable, cause)
		s.queue.mu.Lock()
		defer s.queue.mu.Unlock()
		s.queue.refusal = s.failure
		s.queue.open.end(s.failure)
		if s.queue.committing != nil {
			s.queue.committing.end(s.failure)
		}
		close(s.failed)
	})
	select {}
}

// Failed is closed when the store has stopped after an I/O error. Close then
// returns that error, and the process must exit: only a new one can reopen the store.
func (s *Store) Failed() <-chan struct{} { return s.failed }
