package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"holdfast/internal/wire"
	"holdfast/wal"
)

// shownIDs is how many of a submission's IDs its job keeps.
const shownIDs = 20

// Submit returns once the job and its selection are durable. existing says that
// the submission repeats an earlier job, which is returned in place of a new one.
func (r *Runner) Submit(ctx context.Context, sub Submission) (j Job, existing bool, err error) {
	if len(sub.IdempotencyKey) > maxKeySize {
		return j, false, wire.Errorf(wire.CodeInvalid, "an idempotency key is at most %d bytes", maxKeySize)
	}
	s, err := r.newSelection(sub)
	if err != nil {
		return j, false, err
	}
	fresh := &activeJob{Job: Job{State: Running, CreatedAt: r.o.Clock.Now(), Digest: s.digest, Routing: s.routing}}
	fresh.Target = Target{Filter: sub.Filter, IDCount: len(s.ids)}
	for _, id := range s.ids[:min(len(s.ids), shownIDs)] {
		fresh.IDs = append(fresh.IDs, id.String())
	}

	r.mu.Lock()
	j, existing, err = r.join(s)
	r.mu.Unlock()
	if existing || err != nil {
		return j, existing, err
	}
	end, err := r.o.Store.NewID()
	if err != nil {
		return j, false, err
	}
	fresh.ID = strings.Replace(end.String(), "req_", "job_", 1)
	selectErr := r.writeTasks(ctx, s, fresh.ID, end)
	fresh.Count = s.count

	// Selecting may take long, so it is done unlocked, and the same submission may have got in first.
	r.mu.Lock()
	defer r.mu.Unlock()
	if j, existing, err = r.join(s); !existing && err == nil {
		if err = selectErr; err == nil {
			j, err = r.start(ctx, fresh, sub.hashedKey())
			return j, false, err
		}
	}
	return j, existing, cmp.Or(err, r.o.Store.SaveUnsynced(dropTasks(fresh.ID)))
}

// existing returns the ID of the job that a submission would repeat, or "", and whether its key names that job.
// It needs no lock, so that a preview works while a job waits for a stalled disk.
func (r *Runner) existing(s *selection) (id string, byKey bool, err error) {
	if key := s.hashedKey(); key != "" {
		id, err := jobKeys.Get(r.o.Store, key)
		if !errors.Is(err, wal.ErrNotFound) {
			if first, err := jobs.Get(r.o.Store, string(id)); err == nil && first.Digest != s.digest {
				return "", false,
					wire.Errorf(wire.CodeConflict,
						"this idempotency key was used for %s, which asked for something else", id)
			}
			return string(id), true, err
		}
	}
	for _, active := range *r.active.Load() {
		if active.Digest != s.digest {
			continue
		}
		j, err := jobs.Get(r.o.Store, active.ID)
		// A job that only waits for stragglers must not stand in the way of a new one, which cannot repeat them.
		onlyWaits := j.Cursor == j.Selected && r.o.Store.JobProgress(j.ID).Later+j.Following > 0
		if err != nil || (j.State == Running || j.State == Paused) && !onlyWaits {
			return j.ID, false, err
		}
	}
	return "", false, nil
}

// join returns the job that a submission repeats, if there is one, and makes the submission's key name it.
func (r *Runner) join(s *selection) (j Job, found bool, err error) {
	id, byKey, err := r.existing(s)
	if id == "" || err != nil {
		return j, false, err
	}
	if key := s.hashedKey(); key != "" && !byKey {
		if err := r.o.Store.Save(r.find(id).writeWithKey(key)...); err != nil {
			return j, false, err
		}
	}
	j, err = r.Job(id)
	return j, err == nil, err
}

func (j *Job) writeWithKey(key string) []wal.Write {
	if key == "" {
		return []wal.Write{j.write()}
	}
	j.Keys = append(j.Keys, key)
	return []wal.Write{j.write(), jobKeys.Put(key, []byte(j.ID))}
}

func (r *Runner) start(ctx context.Context, j *activeJob, key string) (Job, error) {
	audit, err := r.o.Audit("start", j.Job)
	if err == nil {
		err = r.o.Store.Save(append(audit, j.writeWithKey(key)...)...)
	}
	if err != nil {
		return Job{}, err
	}
	r.o.Log.Info("job started", "job", j.ID, "kind", j.Kind, "selected", j.Selected, "rate", j.Rate)
	r.active.Store(new(append(slices.Clone(*r.active.Load()), j)))
	return r.stepNow(ctx, j)
}
