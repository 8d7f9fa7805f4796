package replay

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/wire"
	"holdfast/wal"
)

const (
	jobNotes       wal.Notes = "job"       // by ID, a record
	keyNotes       wal.Notes = "job-key"   // by idempotency key, a job's ID
	selectionNotes wal.Notes = "selection" // by job and number, up to batchSize units
	actionNotes    wal.Notes = "action"    // by number, an wire.Action
	followedNotes  wal.Notes = "followed"  // by job and request, nothing; see following
)

// How much history is kept. It is pruned as it grows, so that an idle runner writes nothing.
const (
	keptFor     = 90 * 24 * time.Hour
	keptJobs    = 1000
	keptActions = 10_000
	prunedEach  = 16
)

// record is a job as it is stored. Until it has finished, its totals leave out what the store counts.
type record struct {
	wire.Job
	Done    int64    `json:"done"`   // units dealt with; the cursor
	Handed  int64    `json:"handed"` // of those, made pending
	Digest  string   `json:"digest"` // of the submission
	Routing string   `json:"routing,omitempty"`
	Keys    []string `json:"keys,omitempty"`
	// Following counts the requests that it verified whose deliveries have not ended.
	Following int64 `json:"following,omitempty"`
}

func decode[T any](value []byte, into *T) error {
	if json.Unmarshal(value, into) != nil {
		return wal.ErrDamaged
	}
	return nil
}

func setNote[T any](tx *wal.Tx, space wal.Notes, name string, value T) error {
	encoded, err := json.Marshal(value)
	if err == nil {
		tx.SetNote(space, name, encoded)
	}
	return err
}

func (rec *record) save(tx *wal.Tx) error { return setNote(tx, jobNotes, rec.ID, rec) }

// added never writes to the old map, which a view may share.
func added(old map[string]int64, reason string, n int64) map[string]int64 {
	sums := map[string]int64{}
	maps.Copy(sums, old)
	sums[reason] += n
	return sums
}

func (rec *record) skip(reason string, n int64) {
	if n > 0 {
		rec.Skips, rec.Skipped = added(rec.Skips, reason, n), rec.Skipped+n
	}
}

func (rec *record) fail(reason string) {
	rec.Failures, rec.Failed = added(rec.Failures, reason, 1), rec.Failed+1
}

// endings are the store's counts for one job.
type endings struct{ delivered, failed, skipped int64 }

func (e endings) total() int64 { return e.delivered + e.failed + e.skipped }

func (r *Runner) endings(id string) endings {
	count := func(c wal.Class) int64 { return r.o.Store.Count(wal.Bucket{Class: c, Name: id}) }
	return endings{count(wal.JobDelivered), count(wal.JobFailed), count(wal.JobSkipped)}
}

// view adds e, which must have been read before rec, to rec's totals.
func (rec record) view(e endings) wire.Job {
	if !rec.State.Finished() {
		rec.Delivered += e.delivered
		rec.Failed += e.failed
		rec.skip("filtered out by its connection, or taken over by another job", e.skipped)
		rec.Open, rec.Remaining = rec.Handed-e.total()+rec.Following, rec.Selected-rec.Done
	}
	return rec.Job
}

func (r *Runner) load(id string) (rec record, err error) {
	value, err := r.o.Store.Note(jobNotes, id)
	if errors.Is(err, wal.ErrNotFound) {
		return rec, wire.Errorf(wire.CodeNotFound, "there is no job %.64q", id)
	}
	if err == nil {
		err = decode(value, &rec)
	}
	return rec, err
}

// Job returns a job as it stands.
func (r *Runner) Job(id string) (wire.Job, error) {
	e := r.endings(id)
	rec, err := r.load(id)
	return rec.view(e), err
}

// Unfinished returns the jobs that have not finished, oldest first.
func (r *Runner) Unfinished() ([]wire.Job, error) {
	jobs := []wire.Job{}
	for _, id := range *r.activeIDs.Load() {
		j, err := r.Job(id)
		if err != nil {
			return nil, err
		}
		if !j.State.Finished() {
			jobs = append(jobs, j)
		}
	}
	return jobs, nil
}

// Jobs returns a page of jobs, newest first.
func (r *Runner) Jobs(cursor string, limit int) (wire.Page[wire.Job], error) {
	return page(r.o.Store, jobNotes, "job_", cursor, limit, func(note wal.Note) (wire.Job, error) { return r.Job(note.Name) })
}

func page[T any](store *wal.Store, space wal.Notes, prefix, cursor string, limit int, item func(wal.Note) (T, error)) (wire.Page[T], error) {
	p := wire.Page[T]{Items: []T{}}
	if cursor != "" && !strings.HasPrefix(cursor, prefix) {
		return p, wire.Errorf(wire.CodeInvalid, "cursor: %.64q is not the next of a page of this list", cursor)
	}
	for note, err := range store.Notes(space, "", cursor, true) {
		if err != nil || len(p.Items) == limit {
			return p, err
		}
		it, err := item(note)
		if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.CodeNotFound {
			continue // just pruned
		} else if err != nil {
			return p, err
		}
		p.Items, p.Next = append(p.Items, it), note.Name
	}
	p.Next, p.Complete = "", true
	return p, nil
}

// finish makes j's totals final. Nothing of it may be open.
func (r *Runner) finish(j *job) error {
	rec, e := j.record, r.endings(j.ID)
	rec.Job = rec.view(e)
	rec.State, rec.Reason, rec.FinishedAt = wire.JobDone, "", r.o.Clock.Now()
	if j.State == wire.JobCancelling {
		rec.State = wire.JobCancelled
	}
	err := r.o.Store.Update(func(tx *wal.Tx) error {
		for _, class := range [...]wal.Class{wal.JobDelivered, wal.JobFailed, wal.JobSkipped} {
			b := wal.Bucket{Class: class, Name: j.ID}
			tx.Add(b, -tx.Count(b))
		}
		r.finished++
		return errors.Join(r.pruneJobs(tx), rec.save(tx))
	})
	j.record = rec
	r.setActive(slices.DeleteFunc(r.active, func(other *job) bool { return other == j }))
	for _, other := range r.active {
		other.nextIsWanted = false
	}
	r.o.Log.Info("job finished", "job", j.ID, "state", j.State, "selected", j.Selected, "delivered", j.Delivered, "failed", j.Failed, "skipped", j.Skipped)
	return err
}

func (r *Runner) setActive(jobs []*job) {
	ids := make([]string, len(jobs))
	for i, j := range jobs {
		ids[i] = j.ID
	}
	r.active = jobs
	r.activeIDs.Store(&ids)
}

func (r *Runner) pruneJobs(tx *wal.Tx) error {
	pruned := 0
	for note, err := range tx.Notes(jobNotes, "", "", false) {
		var rec record
		if err == nil {
			err = decode(note.Value, &rec)
		}
		if err != nil {
			return fmt.Errorf("pruning jobs: %w", err)
		}
		if !rec.State.Finished() {
			continue
		}
		if pruned == prunedEach || r.finished <= keptJobs && r.o.Store.Since(rec.FinishedAt) < keptFor {
			break
		}
		tx.DeleteNote(jobNotes, rec.ID)
		for _, key := range rec.Keys {
			tx.DeleteNote(keyNotes, key)
		}
		pruned++
		r.finished--
	}
	return nil
}
