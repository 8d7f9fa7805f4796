package replay

import (
	"context"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
	"holdfast/wal/query"
)

// cancelGrace is how long a cancelled job waits for the attempts in flight.
const cancelGrace = 5 * time.Second

// Pause stops a job from starting more deliveries.
func (r *Runner) Pause(id string) (Job, error) { return r.control(id, "pause", Paused) }

// Resume lets a paused job go on, with a slow start.
func (r *Runner) Resume(id string) (Job, error) { return r.control(id, "resume", Running) }

// Cancel skips what a job has not started. What it has started stays pending.
func (r *Runner) Cancel(id string) (Job, error) { return r.control(id, "cancel", Cancelling) }

func (r *Runner) control(id, verb string, to State) (Job, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, err := r.Job(id)
	if err != nil || now.State == to || now.State == Cancelled && to == Cancelling {
		return now, err
	}
	j := r.find(id)
	if j == nil || now.State == Cancelling {
		return Job{}, wire.Errorf(wire.CodeConflict, "cannot %s %s: it is %s", verb, id, now.State)
	}
	writes, err := r.o.Audit(verb, j.Job)
	if err != nil {
		return Job{}, err
	}
	j.State, j.Reason, j.flow = to, "", nil
	switch to {
	case Paused:
		j.Reason = "paused by an operator"
	case Cancelling:
		j.skip("cancelled", j.Selected-j.Cursor)
		j.Cursor = j.Selected
		writes = append(writes, dropTasks(id))
	}
	if err := r.o.Store.Save(append(writes, j.write())...); err != nil {
		return Job{}, err
	}
	if to != Running {
		r.o.Store.Checkpoint()
	}
	return r.stepNow(context.Background(), j)
}

// stepNow gives j a step at once, so that a small job has taken effect when the operator looks.
func (r *Runner) stepNow(ctx context.Context, j *activeJob) (Job, error) {
	r.stepOrPause(ctx, j)
	r.wake.Send()
	return r.Job(j.ID)
}

func (r *Runner) pauseItself(j *activeJob, reason string) error {
	r.o.Log.Warn("job paused itself", "job", j.ID, "reason", reason)
	j.State, j.Reason = Paused, reason
	return r.o.Store.Save(j.write())
}

// leaveOpen lets some of a cancelled job's open deliveries go on without it, so that its totals can close.
func (r *Runner) leaveOpen(ctx context.Context, j *activeJob) (moved bool, err error) {
	if j.Following > 0 {
		j.skip("verified before the cancel, and left pending", j.Following)
		j.Following = 0
		return true, r.o.Store.SaveUnsynced(j.write(), verified.DeleteRange(keysOf(j.ID)))
	}
	if j.leftovers == nil {
		j.leftovers = &query.Search{Deliveries: true}
		j.leftovers.Filter.State, j.leftovers.Filter.Job = event.Pending.String(), j.ID
	}
	slice, err := j.leftovers.Next(ctx, r.o.Store, batchSize)
	if slice.Complete {
		j.leftovers = nil
	}
	if len(slice.Rows) == 0 {
		return !slice.Complete, err
	}
	step := wal.JobStep{Job: j.ID, Record: func(outcomes []event.Skip) []wal.Write {
		for _, skip := range outcomes {
			if skip == "" {
				j.Started--
				j.skip("started before the cancel, and left pending", 1)
			}
		}
		return []wal.Write{j.write()}
	}}
	for _, row := range slice.Rows {
		step.Tasks = append(step.Tasks, event.TaskFor(event.OpLeave, row.Delivery))
	}
	return !slice.Complete, r.o.Store.StepJob(step)
}
