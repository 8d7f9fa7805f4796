package replay

import (
	"context"
	"errors"
	"slices"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
	"holdfast/wal/query"
)

// cancelGrace is how long a cancelled job waits for the attempts in flight.
const cancelGrace = 5 * time.Second

// Pause stops a job from starting more deliveries.
func (r *Runner) Pause(id string) (wire.Job, error) {
	return r.control(id, "pause", wire.JobPaused, func(_ *wal.Tx, j *job) { j.Reason = "paused by an operator" })
}

// Resume lets a paused job go on, with a slow start.
func (r *Runner) Resume(id string) (wire.Job, error) {
	return r.control(id, "resume", wire.JobRunning, func(_ *wal.Tx, j *job) { j.Reason, j.flow = "", nil })
}

// Cancel skips what a job has not started. What it has started stays pending.
func (r *Runner) Cancel(id string) (wire.Job, error) {
	return r.control(id, "cancel", wire.JobCancelling, func(tx *wal.Tx, j *job) {
		j.skip("cancelled", j.Selected-j.Done)
		j.Done, j.Reason, j.flow = j.Selected, "", nil
		dropSelection(tx, j.ID)
	})
}

func (r *Runner) control(id, verb string, to wire.JobState, change func(*wal.Tx, *job)) (wire.Job, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, err := r.Job(id)
	if err != nil || now.State == to || now.State == wire.JobCancelled && to == wire.JobCancelling {
		return now, err
	}
	i := slices.IndexFunc(r.active, func(j *job) bool { return j.ID == id })
	if i < 0 || now.State == wire.JobCancelling {
		return wire.Job{}, wire.Errorf(wire.CodeConflict, "cannot %s %s: it is %s", verb, id, now.State)
	}
	j := r.active[i]
	err = r.o.Store.Update(func(tx *wal.Tx) error {
		if err := r.record(tx, wire.Action{Action: "job." + verb, Subject: id, Target: j.Target}); err != nil {
			return err
		}
		j.State = to
		change(tx, j)
		return j.save(tx)
	})
	if err != nil {
		return wire.Job{}, err
	}
	r.stepOrPause(context.Background(), j)
	r.signal()
	return r.Job(id)
}

func (r *Runner) pauseItself(j *job, reason string) error {
	r.o.Log.Warn("job paused itself", "job", j.ID, "reason", reason)
	j.State, j.Reason = wire.JobPaused, reason
	return r.o.Store.Update(j.save)
}

// letGo hands some of a cancelled job's open deliveries over to their lanes, so that its totals can close.
func (r *Runner) letGo(ctx context.Context, j *job) error {
	if j.Following > 0 {
		return r.o.Store.Apply(func(tx *wal.Tx) error {
			dropFollowed(tx, j.ID)
			j.skip("verified before the cancel, and left pending", j.Following)
			j.Following = 0
			return j.save(tx)
		})
	}
	f := j.flow
	if f.leftovers == nil {
		f.leftovers = &query.Search{Filter: query.Filter{Filter: wire.Filter{State: wire.Pending, Job: j.ID}}, Deliveries: true}
	}
	slice, err := f.leftovers.Next(ctx, r.o.Store, batchSize)
	if slice.Complete {
		f.leftovers = nil
	}
	if len(slice.Rows) == 0 {
		return err
	}
	return r.o.Store.Apply(func(tx *wal.Tx) (err error) {
		var n int64
		for _, row := range slice.Rows {
			changeErr := tx.Change(row.Delivery.ID, func(d *event.Delivery) error {
				if d.State != event.Pending || d.Job != j.ID {
					return wal.ErrUnchanged
				}
				d.Job = ""
				n++
				return nil
			})
			if !errors.Is(changeErr, wal.ErrUnchanged) && !errors.Is(changeErr, wal.ErrNotFound) {
				err = errors.Join(err, changeErr)
			}
		}
		// The store has counted them as skipped, without the reason.
		tx.Add(wal.Bucket{Class: wal.JobSkipped, Name: j.ID}, -n)
		j.Handed -= n
		j.skip("started before the cancel, and left pending", n)
		return errors.Join(err, j.save(tx))
	})
}
