// Package replay retries, replays and discards, always as a durable job.
//
// A job's selection is written down when it is submitted, as a list of tasks.
// The job then carries out a batch of them at a time, in the same atomic write that
// moves its cursor, so a crash can neither repeat nor lose one. Lanes do the
// sending, and the store tells the job how each delivery ends.
package replay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/event"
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
	// Audit returns the record of what an operator does to a job, which is stored in one write with that.
	// verb is "start", "pause", "resume" or "cancel".
	Audit func(verb string, j Job) ([]wal.Write, error)
}

// Recovery is the request that a rejected one became, or else why it still does not pass.
type Recovery struct {
	ID     event.ID
	Reason string
}

// Runner owns the jobs. They advance while Run runs.
type Runner struct {
	o        Options
	wake     clock.Signal
	receipts receipts

	mu sync.Mutex // held across every change to a job, which orders their writes
	// active is the unfinished jobs, oldest first. The list is replaced and never altered, so
	// that their IDs can be read without mu, which a job holds while it waits for the disk.
	active   atomic.Pointer[[]*activeJob]
	finished int // how many finished jobs are stored
}

// New picks up the jobs that the store holds.
func New(o Options) (*Runner, error) {
	r := &Runner{o: o, wake: clock.NewSignal()}
	var active []*activeJob
	for stored, err := range jobs.Scan(o.Store, "", "", false) {
		if err != nil {
			return nil, fmt.Errorf("reading the jobs: %w", err)
		}
		if stored.Value.State.Finished() {
			r.finished++
		} else {
			active = append(active, &activeJob{Job: stored.Value})
		}
	}
	r.active.Store(&active)
	o.Store.WatchJobs(r.wake.Send)
	return r, r.dropOrphanedTasks()
}

// find returns an unfinished job, or nil.
func (r *Runner) find(id string) *activeJob {
	for _, j := range *r.active.Load() {
		if j.ID == id {
			return j
		}
	}
	return nil
}

// lookEvery is how often a job looks at what it is not told of: the health of lanes, the end
// of a healing, and the requests that it verified. It paces real work, so it runs on the real clock.
const lookEvery = 100 * time.Millisecond

// Run advances the jobs until ctx ends. It must return before the store closes.
func (r *Runner) Run(ctx context.Context) {
	for ctx.Err() == nil {
		next := r.advance(ctx)
		if next.moved && next.wait == 0 {
			continue
		}
		var look <-chan time.Time
		if len(*r.active.Load()) > 0 {
			look = time.After(lookEvery)
		}
		var timer clock.Timer
		if next.wait > 0 {
			timer = r.o.Clock.AfterFunc(next.wait, r.wake.Send)
		}
		select {
		case <-ctx.Done():
		case <-r.wake:
		case <-look:
		}
		if timer != nil {
			timer.Stop()
		}
	}
}

// advance gives each job one step.
func (r *Runner) advance(ctx context.Context) (next pace) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range *r.active.Load() {
		p := r.stepOrPause(ctx, j)
		next.moved = next.moved || p.moved
		if p.wait > 0 && (next.wait == 0 || p.wait < next.wait) {
			next.wait = p.wait
		}
	}
	return next
}

func (r *Runner) stepOrPause(ctx context.Context, j *activeJob) pace {
	if r.o.Store.Healing().Busy { // records and counts may be wrong meanwhile
		return pace{}
	}
	p, err := r.step(ctx, j)
	if err == nil {
		return p
	}
	if !errors.Is(err, wal.ErrHealing) && ctx.Err() == nil && j.State == Running {
		_ = r.pauseItself(j, err.Error()) // fails only when the store has stopped, which is reported there
	}
	return pace{}
}
