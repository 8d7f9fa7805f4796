package replay

import (
	"context"
	"errors"
	"fmt"

	"holdfast/internal/api"
	"holdfast/wal"
)

// recoveriesEach bounds a step of recoveries, since each waits for an fsync of its own.
const recoveriesEach = 16

// job is an unfinished job.
type job struct {
	record
	flow  *flow  // nil until its next step
	batch []unit // that Done points into, if it has been read
	watchlist
}

// step does the next bounded piece of j's work.
func (r *Runner) step(ctx context.Context, j *job) (pace, error) {
	now, ended := r.o.Clock.Uptime(), r.endings(j.ID)
	open := j.Handed - ended.total()
	if j.Done == j.Selected && open == 0 {
		return pace{}, r.finish(j)
	}
	if j.State == api.JobPaused {
		return pace{}, r.countLingering(j, open)
	}
	if j.flow == nil {
		j.flow = newFlow(now, ended, r.o.Health())
	}
	if j.State == api.JobCancelling {
		if wait := j.flow.began + cancelGrace - now; wait > 0 {
			return pace{wait: wait}, nil
		}
		return pace{released: true, wait: busyPoll}, r.letGo(ctx, j)
	}

	health := r.o.Health()
	j.flow.observe(now, ended, j.Rate)
	if trouble := j.flow.trouble(j, health); trouble != "" {
		return pace{}, r.pauseItself(j, trouble)
	}
	if err := r.countLingering(j, open); err != nil {
		return pace{}, err
	}
	n := min(j.Selected-j.Done, batchSize-j.Done%batchSize)
	if j.Kind != api.Discard {
		n = min(n, j.flow.room(open-j.lingering))
	}
	if n <= 0 {
		return pace{}, r.explainWait(j, health)
	}
	n, wait := j.flow.allow(n, j.Rate)
	if n == 0 {
		return pace{wait: wait}, nil
	}
	before := j.Done
	err := r.release(j, int(n))
	j.flow.tokens -= float64(j.Done - before)
	if err == nil && j.Done == j.Selected && j.Handed == ended.total() {
		err = r.finish(j)
	}
	return pace{released: err == nil, wait: wait}, err
}

// explainWait stores why j cannot go on, when that changes.
func (r *Runner) explainWait(j *job, health map[string]Health) error {
	reason := ""
	if j.lingering > 0 && j.Done == j.Selected {
		reason = "waiting for deliveries that will be tried later"
	}
	for _, name := range j.destinations() {
		if h := health[name]; h.Paused {
			reason = fmt.Sprintf("waiting for %s, which is paused", name)
		} else if h.Down {
			reason = fmt.Sprintf("waiting for %s, which is down", name)
		}
	}
	if reason == j.Reason {
		return nil
	}
	j.Reason = reason
	return r.o.Store.Apply(j.save)
}

// release deals with up to n further units of the current batch.
func (r *Runner) release(j *job, n int) error {
	name, at := batchName(j.ID, j.Done/batchSize), int(j.Done%batchSize)
	if j.batch == nil {
		value, err := r.o.Store.Note(selectionNotes, name)
		if err == nil {
			err = decode(value, &j.batch)
		}
		if err == nil && len(j.batch) < at+n {
			err = wal.ErrDamaged
		}
		if err != nil {
			j.batch = nil
			return fmt.Errorf("reading the job's selection: %w", err)
		}
	}
	units, c := j.batch[at:at+n], r.o.Config()
	var failure error
	recovered := 0
	for ; failure == nil && recovered < min(n, recoveriesEach) && units[recovered].Op == opRecover; recovered++ {
		failure = r.recover(j, units[recovered].ID.Request)
	}
	if recovered > 0 {
		units = nil
	}
	err := r.o.Store.Apply(func(tx *wal.Tx) error {
		for i := 0; failure == nil && i < len(units) && units[i].Op != opRecover; i++ {
			u := &units[i]
			err := u.apply(tx, &j.record, c)
			if late, isLate := errors.AsType[*lateError](err); err == nil || isLate {
				j.Handed++
				j.Done++
				if j.watch(u); isLate {
					failure = late
				}
			} else {
				failure = j.account(u.ID.Request, err)
			}
		}
		if j.Done == j.Selected || name != batchName(j.ID, j.Done/batchSize) {
			tx.DeleteNote(selectionNotes, name)
			j.batch = nil
		}
		j.Reason = ""
		return j.save(tx)
	})
	return errors.Join(failure, err)
}

// account moves the cursor past a unit, unless err is a failure that a later try may get past.
func (j *job) account(id wal.ID, err error) error {
	reason, isSkip := errors.AsType[skipped](err)
	switch {
	case isSkip:
		j.skip(string(reason), 1)
		if reason == skipDiscarded {
			j.Discarded++
		}
	case errors.Is(err, wal.ErrNotFound):
		j.skip(string(skipGone), 1)
	case errors.Is(err, wal.ErrDamaged):
		j.skip("damaged on disk", 1)
	case err != nil:
		return fmt.Errorf("%s: %w", id, err)
	}
	j.Done++
	return nil
}

// recover verifies a rejected request again. That cannot share a write with the
// cursor, so it is the link to the new request that keeps it from happening twice.
func (r *Runner) recover(j *job, id wal.ID) error {
	request, err := r.o.Store.Request(id)
	if err == nil {
		err = r.recoverable(request, r.o.Config())
	}
	var state wal.RequestState
	if err == nil {
		state, err = r.o.Recover(id)
	}
	switch {
	case err != nil:
	case state == wal.Accepted:
		j.Delivered++
	case state == wal.Rejected:
		j.Failed++
	default:
		err = skipped("verified, and is a " + state.String())
	}
	return j.account(id, err)
}
