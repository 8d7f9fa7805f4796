package route

import (
	"context"
	"errors"
	"time"
)

const (
	stepsPerSlice = 8
	// minSlices is how many slices it takes, at the least, to spend a budget.
	minSlices = 8
)

var errOutOfTime = errors.New("out of time")

// budget is the time limit, in the form of the context that gojq asks before
// every step. A plain deadline would kill a trivial expression whenever the
// machine stalled or swapped under it. So time is charged in slices of a few
// steps, each at a capped price: a stall costs one slice, and only an expression
// that goes on running spends the budget. It needs no timer, and serves one goroutine.
type budget struct {
	context.Context
	limit, spent time.Duration
	sliceStart   time.Time
	steps        int
	stopped      chan struct{} // closed once made
	err          error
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
	if b.err != nil {
		b.stopped = make(chan struct{})
		close(b.stopped)
	}
}
