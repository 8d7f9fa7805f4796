// Package replay retries, replays and discards, always as a durable job, and
// keeps the record of what operators did.
//
// A job's selection is written down when it is submitted, as a list of units.
// The job then changes a batch of them at a time, in the same atomic write that
// moves its cursor, so a crash can neither repeat nor lose one. Lanes do the
// sending, and the store counts how each delivery ends.
package replay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// Health is what a job needs to know of a destination's lane.
type Health struct {
	Paused   bool
	Down     bool // its breaker is open
	InFlight int
	Failing  int // attempts that have failed since the last success
	Cause    string
}

// Options are a Runner's parts. All are required.
type Options struct {
	Store  *wal.Store
	Clock  clock.Clock
	Log    *slog.Logger
	Config func() *config.Config
	Health func() map[string]Health // by destination
	// Recover verifies a rejected request again.
	Recover func(event.ID) (Recovery, error)
}

// Recovery is the request that a rejected one became, or else why it still does not pass.
type Recovery struct {
	ID     event.ID
	Reason string
}

// Runner owns the jobs. They advance while Run runs.
type Runner struct {
	o    Options
	wake chan struct{}
	// activeIDs lets status go on while a job waits for the disk.
	activeIDs atomic.Pointer[[]string]
	counts    counts

	mu       sync.Mutex // held across every change to a job, which orders their writes
	active   []*job     // unfinished, oldest first
	finished int        // how many of those are stored
}

// New picks up the jobs that the store holds.
func New(o Options) (*Runner, error) {
	r := &Runner{o: o, wake: make(chan struct{}, 1)}
	for note, err := range o.Store.Notes(jobNotes, "", "", false) {
		var rec record
		if err == nil {
			err = decode(note.Value, &rec)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the jobs: %w", err)
		}
		if rec.State.Finished() {
			r.finished++
		} else {
			r.active = append(r.active, &job{record: rec})
		}
	}
	r.setActive(r.active)
	return r, r.sweepSelections()
}

// A job learns of its deliveries' endings by looking at their counts. That
// paces real work, so it runs on the real clock; rates follow the injected one.
const (
	busyPoll = 2 * time.Millisecond
	idlePoll = 100 * time.Millisecond
)

// Run advances the jobs until ctx ends. It must return before the store closes.
func (r *Runner) Run(ctx context.Context) {
	poll := busyPoll
	for ctx.Err() == nil {
		jobs, next := r.advance(ctx)
		if next.released {
			poll = busyPoll
			if next.wait == 0 {
				continue
			}
		}
		var again <-chan time.Time
		if jobs > 0 {
			again, poll = time.After(poll), min(poll+poll/2, idlePoll)
		}
		var timer clock.Timer
		if next.wait > 0 {
			timer = r.o.Clock.AfterFunc(next.wait, r.signal)
		}
		select {
		case <-ctx.Done():
		case <-r.wake:
		case <-again:
		}
		if timer != nil {
			timer.Stop()
		}
	}
}

func (r *Runner) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// advance gives each job one step.
func (r *Runner) advance(ctx context.Context) (jobs int, next pace) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range slices.Clone(r.active) {
		p := r.stepOrPause(ctx, j)
		next.released = next.released || p.released
		if p.wait > 0 && (next.wait == 0 || p.wait < next.wait) {
			next.wait = p.wait
		}
	}
	return len(r.active), next
}

func (r *Runner) stepOrPause(ctx context.Context, j *job) pace {
	if r.o.Store.Healing().Busy { // records and counts may be wrong meanwhile
		return pace{}
	}
	p, err := r.step(ctx, j)
	if err != nil && !errors.Is(err, wal.ErrHealing) && ctx.Err() == nil && j.State == wire.JobRunning {
		_ = r.pauseItself(j, err.Error()) // fails only when the store has stopped, which is reported there
	}
	return p
}
