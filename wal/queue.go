package wal

import (
	"runtime"
	"sync"
	"time"
)

// group is the changes that share one batch and one fsync.
type group struct {
	changes []func(*Tx)
	urgent  bool
	waiters int
	done    chan struct{}
	finish  sync.Once
	err     error
}

func newGroup(size int) *group {
	return &group{changes: make([]func(*Tx), 0, size), done: make(chan struct{})}
}

func (g *group) end(err error) {
	g.finish.Do(func() {
		g.err = err
		close(g.done)
	})
}

// queue hands groups to the writer.
type queue struct {
	mu         sync.Mutex
	open       *group // still taking changes
	committing *group
	began      time.Time // of committing
	refusal    error     // set for good, by Close or a failure
	tickets    []*Ticket // the writer's, as of the last committed group
	wake       chan struct{}
	lazyTimer  *time.Timer
	syncTimer  *time.Timer
}

func (q *queue) init() {
	q.open, q.wake = newGroup(0), make(chan struct{}, 1)
	q.lazyTimer, q.syncTimer = time.AfterFunc(lazyDelay, q.signal), time.AfterFunc(syncDelay, q.signal)
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) add(change func(*Tx), urgent, waits bool) (*group, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.refusal != nil {
		return nil, q.refusal
	}
	g := q.open
	g.changes = append(g.changes, change)
	if waits {
		g.waiters++
	}
	if urgent && !g.urgent {
		g.urgent = true
		q.signal()
	} else if len(g.changes) == 1 {
		q.lazyTimer.Reset(lazyDelay)
	}
	return g, nil
}

// refuse ends the taking of changes; the writer stops after those it has.
func (q *queue) refuse(reason error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.refusal == nil {
		q.refusal = reason
	}
	q.signal()
}

// take closes the open group. last says that no other will follow it.
func (q *queue) take() (g *group, last bool) {
	// The writer is woken ahead of the handlers that are ready to run. Letting them
	// join first halves the fsyncs under load, and costs nothing when there are none.
	runtime.Gosched()
	runtime.Gosched()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lazyTimer.Stop()
	select {
	case <-q.wake: // meant for this group
	default:
	}
	q.committing, q.open, q.began = q.open, newGroup(len(q.open.changes)), time.Now()
	return q.committing, q.refusal != nil
}

func (q *queue) committed(tickets []*Ticket) {
	q.mu.Lock()
	g := q.committing
	q.committing, q.tickets = nil, tickets
	q.mu.Unlock()
	g.end(nil)
}

// idleBefore returns the group that the writer takes next, or nil if it is at work.
func (q *queue) idleBefore() *group {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.committing != nil {
		return nil
	}
	return q.open
}

// gather waits, at most for limit, until the open group has so many waiters. On a slow
// disk, senders would otherwise settle into halves that take turns at the fsync.
func (q *queue) gather(waiters int, limit time.Duration) {
	for end := time.Now().Add(limit); q.waiters() < waiters && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
}

func (q *queue) waiters() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.open.waiters
}
