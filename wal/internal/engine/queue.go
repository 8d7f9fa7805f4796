package engine

import (
	"runtime"
	"sync"
	"time"

	"holdfast/internal/clock"
)

// group is the changes that share one batch and one fsync.
type group struct {
	changes []func()
	urgent  bool
	waiters int
	done    chan struct{}
	finish  sync.Once
	err     error
}

func newGroup(size int) *group {
	return &group{changes: make([]func(), 0, size), done: make(chan struct{})}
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
	taken      uint64    // groups
	wake       clock.Signal
	lazyTimer  *time.Timer
	syncTimer  *time.Timer
}

func (q *queue) init() {
	q.open, q.wake = newGroup(0), clock.NewSignal()
	q.lazyTimer, q.syncTimer = time.AfterFunc(lazyDelay, q.wake.Send), time.AfterFunc(syncDelay, q.wake.Send)
}

func (q *queue) add(change func(), urgent, waits bool) (*group, error) {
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
		q.wake.Send()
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
	q.wake.Send()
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
	q.wake.Clear() // it was meant for this group
	q.taken++
	q.committing, q.open, q.began = q.open, newGroup(len(q.open.changes)), time.Now()
	return q.committing, q.refusal != nil
}

func (q *queue) committed() {
	q.mu.Lock()
	g := q.committing
	q.committing = nil
	q.mu.Unlock()
	g.end(nil)
}

// fail ends all groups, and the taking of changes.
func (q *queue) fail(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.refusal = err
	q.open.end(err)
	if q.committing != nil {
		q.committing.end(err)
	}
}

func (q *queue) state() (stuck bool, refusal error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.committing != nil && time.Since(q.began) > stuckAfter, q.refusal
}

// IdleBefore returns the number of the group that the writer takes next, or 0 if it is at work.
// Between two calls that return the same number, it has done nothing.
func (e *Engine) IdleBefore() uint64 {
	q := &e.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.committing != nil {
		return 0
	}
	return q.taken + 1
}

// gather waits, at most for limit, until the open group has so many waiters. On a slow
// disk, senders would otherwise fall into halves that take turns at the fsync.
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
