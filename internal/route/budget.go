package route

import (
	"context"
	"errors"
	"runtime"
	"runtime/metrics"
	"time"
)

const (
	stepsPerSlice = 8
	// minSlices is how many slices it takes, at the least, to spend a budget.
	minSlices = 8
	// weighEvery is how much running time passes between two looks at the heap.
	weighEvery = time.Millisecond
)

var (
	errOutOfTime   = errors.New("out of time")
	errOutOfMemory = errors.New("out of memory")
)

// budget is the time limit, in the form of the context that gojq asks before
// every step. A plain deadline would kill a trivial expression whenever the
// machine stalled or swapped under it. So time is charged in slices of a few
// steps, each at a capped price: a stall costs one slice, and only an expression
// that goes on running spends the budget. It needs no timer, and serves one goroutine.
//
// It also stops an expression under which the heap grows by more than room.
type budget struct {
	context.Context
	limit, spent time.Duration
	sliceStart   time.Time
	steps        int
	stopped      chan struct{} // closed once made
	err          error

	room    int64
	ceiling int64         // of the heap; 0 until the first look
	weighed time.Duration // what was spent at the last look
}

// Done counts one step.
func (b *budget) Done() <-chan struct{} {
	if b.steps++; b.steps%stepsPerSlice == 0 && b.err == nil {
		b.charge()
	}
	return b.stopped
}

func (b *budget) Err() error { return b.err }

func (b *budget) charge() {
	elapsed := time.Since(b.sliceStart)
	b.sliceStart = b.sliceStart.Add(elapsed)
	b.spent += min(elapsed, b.limit/minSlices+1)
	if b.err = b.Context.Err(); b.err == nil && b.spent > b.limit {
		b.err = errOutOfTime
	}
	if b.err == nil && b.spent-b.weighed >= weighEvery && b.overweight() {
		b.err = errOutOfMemory
	}
	if b.err != nil {
		b.stopped = make(chan struct{})
		close(b.stopped)
	}
}

func (b *budget) overweight() bool {
	if b.weighed = b.spent; b.ceiling == 0 {
		b.ceiling = heapSize() + b.room
	}
	if heapSize() <= b.ceiling {
		return false
	}
	runtime.GC() // garbage does not count
	return heapSize() > b.ceiling
}

func heapSize() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
