package replay

import (
	"slices"
	"time"

	"holdfast/wal"
)

// How many finished jobs are kept. They are pruned as others finish, so that an idle runner writes nothing.
const (
	keptFor    = 90 * 24 * time.Hour
	keptJobs   = 1000
	prunedEach = 16
)

// finish makes j's totals final. Nothing of it may be open.
func (r *Runner) finish(j *activeJob, totals wal.JobTotals) error {
	j.addTotals(totals)
	if j.State == Cancelling {
		j.State = Cancelled
	} else {
		j.State = Done
	}
	j.Reason, j.FinishedAt = "", r.o.Clock.Now()
	r.finished++
	err := r.o.Store.FinishJob(j.ID, append(r.prune(), j.write())...)
	others := slices.DeleteFunc(slices.Clone(*r.active.Load()), func(other *activeJob) bool { return other == j })
	r.active.Store(&others)
	for _, other := range others {
		other.hasWorkLeft = false
	}
	r.o.Log.Info("job finished", "job", j.ID, "state", j.State,
		"selected", j.Selected, "delivered", j.Delivered, "failed", j.Failed, "skipped", j.Skipped)
	return err
}

// prune returns the writes that remove a few of the oldest finished jobs, if they are due.
// What cannot be read now is left for the next time.
func (r *Runner) prune() (writes []wal.Write) {
	pruned := 0
	for stored, err := range jobs.Scan(r.o.Store, "", "", false) {
		old := &stored.Value
		if err != nil || !old.State.Finished() {
			continue
		}
		if pruned == prunedEach || r.finished <= keptJobs && r.o.Store.Since(old.FinishedAt) < keptFor {
			break
		}
		writes = append(writes, jobs.Delete(old.ID))
		for _, key := range old.Keys {
			writes = append(writes, jobKeys.Delete(key))
		}
		pruned++
		r.finished--
	}
	return writes
}
