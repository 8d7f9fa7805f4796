package replay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
	"holdfast/wal/query"
)

// activeJob is an unfinished job. Runner.mu guards all but its ID and Digest, which never change.
// A change is made here first and then stored, which fails only once the store has stopped for good.
type activeJob struct {
	Job
	flow  *flow        // nil until its next step
	tasks []event.Task // from the cursor to the end of their batch, once they have been read
	// hasWorkLeft says that, while paused, it found its next task still to do, and no job has finished since.
	hasWorkLeft bool
	leftovers   *query.Search // for the open deliveries of a cancelled job

	followFrom string           // the key in verified to look at next
	awaited    map[string]int64 // how often a verified request was seen to wait for each destination

	held map[string]heldCheck // by destination; see hasHeld
}

// heldCheck is whether a job had held deliveries at a destination, and the counts at the time.
type heldCheck struct {
	held, later int64
	found       bool
}

// pace says when a job wants its next step, unless it is told of progress before.
type pace struct {
	moved bool
	wait  time.Duration // on the injected clock; 0 when its rate does not hold it back
}

// step does the next bounded piece of j's work.
func (r *Runner) step(ctx context.Context, j *activeJob) (pace, error) {
	if err := r.follow(j); err != nil {
		return pace{}, err
	}
	now, progress := r.o.Clock.Uptime(), r.o.Store.JobProgress(j.ID)
	if lost := j.unended(progress.JobTotals); lost != 0 && progress.Open == 0 {
		// Damage took them. The job could not finish if it went on waiting.
		j.Started -= lost
		j.skip(event.SkipDamaged, lost)
		return pace{moved: true}, r.o.Store.SaveUnsynced(j.write())
	}
	if j.isOver(progress.JobTotals) {
		return pace{moved: true}, r.finish(j, progress.JobTotals)
	}
	if j.State == Paused {
		moved, err := r.skipOvertaken(j)
		return pace{moved: moved}, err
	}
	if j.flow == nil {
		j.flow = newFlow(now, progress.JobTotals, j.Destinations.Tasks, r.o.Health())
	}
	if j.State == Cancelling {
		if wait := j.flow.began + cancelGrace - now; wait > 0 {
			return pace{wait: wait}, nil
		}
		moved, err := r.leaveOpen(ctx, j)
		return pace{moved: moved}, err
	}
	j.flow.observe(now, progress.JobTotals, j.Rate)
	return r.goOn(j, progress)
}

func (j *Job) isOver(t wal.JobTotals) bool {
	return j.Cursor == j.Selected && j.unended(t) == 0 && j.Following == 0
}

// goOn carries out as many tasks as the job's lanes and its rate allow.
func (r *Runner) goOn(j *activeJob, progress wal.JobProgress) (pace, error) {
	n := j.leftInBatch()
	if j.Kind != Discard { // which sends nothing
		health := r.o.Health()
		if trouble, lasting := j.flow.trouble(&j.Job, health); lasting {
			return pace{}, r.pauseItself(j, trouble)
		} else if trouble != "" {
			return pace{}, nil
		}
		if n = min(n, j.flow.room(progress.Open-progress.Later)); n == 0 {
			return pace{}, r.explainWait(j, progress, health)
		}
	}
	n, wait := j.flow.allow(n, j.Rate)
	if n == 0 {
		return pace{wait: wait}, nil
	}
	before := j.Cursor
	err := r.carryOut(j, int(n))
	j.flow.tokens -= float64(j.Cursor - before)
	if err == nil && j.isOver(progress.JobTotals) {
		err = r.finish(j, progress.JobTotals)
	}
	return pace{moved: true, wait: wait}, err
}

// explainWait stores why j cannot go on, when that changes.
func (r *Runner) explainWait(j *activeJob, progress wal.JobProgress, health map[string]Health) error {
	reason, awaited := "", slices.Sorted(maps.Keys(j.awaited))
	if progress.Later > 0 && j.Cursor == j.Selected {
		reason = "waiting for deliveries that will be tried later"
	}
	for _, name := range awaited {
		if h := health[name]; h.Failing > 0 {
			reason = fmt.Sprintf("waiting for %s, which is failing: %s", name, h.Cause)
		}
	}
	for _, name := range slices.Concat(j.flow.destinations, awaited) {
		if h := health[name]; h.Paused {
			reason = fmt.Sprintf("waiting for %s, which is paused", name)
		} else if h.Down {
			reason = fmt.Sprintf("waiting for %s, which is down", name)
		}
	}
	for _, name := range slices.Concat(j.flow.destinations, awaited) {
		if r.hasHeld(j, name, progress) {
			reason = fmt.Sprintf("waiting for deliveries to %s that are held, since the configuration has no way "+
				"to send them: restore it, replay or discard them, or cancel the job", name)
		}
	}
	if reason == j.Reason {
		return nil
	}
	j.Reason = reason
	return r.o.Store.SaveUnsynced(j.write())
}

// hasHeld reports whether j waits for held deliveries to a destination.
// It reads the earliest of those, and only when the counts have changed.
func (r *Runner) hasHeld(j *activeJob, destination string, progress wal.JobProgress) bool {
	const limit = 1024
	totals := r.o.Store.DestinationTotals(destination)
	switch {
	case totals.Held == 0:
		return false
	case j.awaited[destination] > 0: // the deliveries of verified requests do not name the job
		return totals.Held == totals.Pending()
	}
	check := j.held[destination]
	if check.held == totals.Held && check.later == progress.Later {
		return check.found
	}
	check = heldCheck{totals.Held, progress.Later, totals.Held > limit && totals.Held == totals.Pending()}
	q := wal.DeliveryQuery{Destination: destination, Stage: event.Held}
	for d, err := range r.o.Store.ListDeliveries(q, limit) {
		if check.found = check.found || err == nil && d.Job == j.ID; check.found {
			break
		}
	}
	if j.held == nil {
		j.held = map[string]heldCheck{}
	}
	j.held[destination] = check
	return check.found
}

// carryOut deals with up to n further tasks of the current batch.
func (r *Runner) carryOut(j *activeJob, n int) error {
	tasks, err := r.nextTasks(j)
	if len(tasks) == 0 {
		return err
	}
	j.Reason, tasks = "", tasks[:n]
	if i := slices.IndexFunc(tasks, func(t event.Task) bool { return t.Op == event.OpVerify }); i == 0 {
		return r.verify(j, tasks)
	} else if i > 0 {
		tasks = tasks[:i]
	}
	record := func(outcomes []event.Skip) []wal.Write {
		for _, skip := range outcomes {
			switch {
			case skip != "":
				j.skip(skip, 1)
			case j.Kind == Discard:
				j.skip(skipDiscarded, 1)
				j.Discarded++
			default:
				j.Started++
			}
		}
		return j.moveCursor(int64(len(outcomes)))
	}
	return r.o.Store.StepJob(wal.JobStep{Job: j.ID, Tasks: tasks, Routing: routing{r.o.Config()}, Record: record})
}
