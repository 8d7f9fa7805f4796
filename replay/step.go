package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// job is an unfinished job.
type job struct {
	record
	flow  *flow  // nil until its next step
	batch []unit // that Done points into, if it has been read
	// nextIsWanted says that, while paused, it has found work left and no job has finished since.
	nextIsWanted bool
	watchlist
	following
}

// step does the next bounded piece of j's work.
func (r *Runner) step(ctx context.Context, j *job) (pace, error) {
	if j.Following > 0 {
		if err := r.follow(j); err != nil {
			return pace{}, err
		}
	}
	now, ended := r.o.Clock.Uptime(), r.endings(j.ID)
	open := j.Handed - ended.total()
	if open != 0 && r.o.Store.Count(wal.Bucket{Class: wal.JobOpen, Name: j.ID}) == 0 {
		if err := r.writeOff(j); err != nil {
			return pace{}, err
		}
	}
	if j.Done == j.Selected && open == 0 && j.Following == 0 {
		return pace{}, r.finish(j)
	}
	if j.State == wire.JobPaused {
		moved, err := r.passOvertaken(j)
		return pace{released: moved}, errors.Join(err, r.countLingering(j, open))
	}
	if j.flow == nil {
		j.flow = newFlow(now, ended, r.o.Health())
	}
	if j.State == wire.JobCancelling {
		if wait := j.flow.began + cancelGrace - now; wait > 0 {
			return pace{wait: wait}, nil
		}
		return pace{released: true, wait: busyPoll}, r.letGo(ctx, j)
	}

	j.flow.observe(now, ended, j.Rate)
	var health map[string]Health
	if j.Kind != wire.Discard { // which sends nothing
		health = r.o.Health()
		if trouble, lasting := j.flow.trouble(j, health); lasting {
			return pace{}, r.pauseItself(j, trouble)
		} else if trouble != "" {
			return pace{}, nil
		}
	}
	if err := r.countLingering(j, open); err != nil {
		return pace{}, err
	}
	n := min(j.Selected-j.Done, batchSize-j.Done%batchSize)
	if j.Kind != wire.Discard {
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
	if err == nil && j.Done == j.Selected && j.Handed == ended.total() && j.Following == 0 {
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
	for _, name := range slices.Sorted(maps.Keys(j.awaited)) {
		if h := health[name]; h.Failing > 0 {
			reason = fmt.Sprintf("waiting for %s, which is failing: %s", name, h.Cause)
		}
	}
	for _, name := range append(j.destinations(), slices.Sorted(maps.Keys(j.awaited))...) {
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

// readBatch makes j.batch the one that the cursor points into. It leaves it nil after passing over a damaged one.
func (r *Runner) readBatch(j *job) error {
	if j.batch != nil {
		return nil
	}
	value, err := r.o.Store.Note(selectionNotes, batchName(j.ID, j.Done/batchSize))
	if err == nil {
		err = decode(value, &j.batch)
	}
	if err == nil && int64(len(j.batch)) < min(batchSize, j.Selected-j.Done/batchSize*batchSize) {
		err = wal.ErrDamaged
	}
	if err == nil {
		return nil
	}
	if j.batch = nil; errors.Is(err, wal.ErrNotFound) || errors.Is(err, wal.ErrDamaged) {
		return r.skipBatch(j)
	}
	return fmt.Errorf("reading the job's selection: %w", err)
}

// saveCursor saves j, and drops the batch of this name once the cursor has left it.
func (j *job) saveCursor(tx *wal.Tx, name string) error {
	if j.Done == j.Selected || name != batchName(j.ID, j.Done/batchSize) {
		tx.DeleteNote(selectionNotes, name)
		j.batch = nil
	}
	return j.save(tx)
}

// release deals with up to n further units of the current batch.
func (r *Runner) release(j *job, n int) error {
	if err := r.readBatch(j); j.batch == nil {
		return err
	}
	name, at := batchName(j.ID, j.Done/batchSize), int(j.Done%batchSize)
	units, c := j.batch[at:at+n], r.o.Config()
	var failure error
	var recovered []event.ID
	for i := 0; failure == nil && i < min(n, recoveriesEach) && units[i].Op == opRecover; i++ {
		var id event.ID
		if id, failure = r.recover(j, units[i].ID.Request); !id.IsZero() {
			recovered = append(recovered, id)
		}
	}
	err := r.o.Store.Apply(func(tx *wal.Tx) error {
		for _, id := range recovered {
			tx.SetNote(followedNotes, j.ID+"/"+id.String(), nil)
		}
		var known reads
		for i := 0; failure == nil && i < len(units) && units[i].Op != opRecover; i++ {
			u := &units[i]
			err := u.apply(tx, &j.record, c, &known)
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
		j.Reason = ""
		return j.saveCursor(tx, name)
	})
	return errors.Join(failure, err)
}

// account moves the cursor past a unit, unless err is a failure that a later try may get past.
func (j *job) account(id event.ID, err error) error {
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
		j.skip(string(skipDamaged), 1)
	case err != nil:
		return fmt.Errorf("%s: %w", id, err)
	}
	j.Done++
	return nil
}
