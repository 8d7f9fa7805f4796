package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"holdfast/internal/event"
	"holdfast/wal"
)

// batchSize is how many tasks are stored together, and the most that one write carries out.
const batchSize = 256

// batchKey names the batch that holds a job's nth task.
func batchKey(job string, n int64) string { return fmt.Sprintf("%s/%012d", job, n/batchSize) }

// keysOf bounds the keys that start with a job's ID and a slash.
func keysOf(job string) (low, high string) { return job + "/", job + "0" }

func dropTasks(job string) wal.Write { return batches.DeleteRange(keysOf(job)) }

// writeTasks runs a selection among the requests below end, and stores its tasks a batch at a time.
func (r *Runner) writeTasks(ctx context.Context, s *selection, job string, end event.ID) error {
	var batch []event.Task
	flush := func() error {
		write := batches.Put(batchKey(job, s.count.Selected-1), batch)
		batch = batch[:0]
		return r.o.Store.SaveUnsynced(write)
	}
	err := s.run(ctx, end, func(_ *event.Request, c choice) error {
		if batch = append(batch, c.Task); len(batch) < batchSize {
			return nil
		}
		return flush()
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	return flush()
}

// dropOrphanedTasks removes those of submissions that a crash cut short.
func (r *Runner) dropOrphanedTasks() error {
	for from := ""; ; {
		job := ""
		for stored, err := range wal.Records[[]byte](batches).Scan(r.o.Store, from, "", false) {
			if err != nil {
				return err
			}
			job, _, _ = strings.Cut(stored.Key, "/")
			break
		}
		if job == "" {
			return nil
		}
		if _, from = keysOf(job); r.find(job) == nil {
			if err := r.o.Store.SaveUnsynced(dropTasks(job)); err != nil {
				return err
			}
		}
	}
}

// leftInBatch is how many tasks there are from the cursor to the end of its batch.
func (j *Job) leftInBatch() int64 { return min(j.Selected-j.Cursor, batchSize-j.Cursor%batchSize) }

// nextTasks returns the tasks from the cursor to the end of their batch.
// If those are lost to damage, it moves the cursor past them and returns none.
func (r *Runner) nextTasks(j *activeJob) ([]event.Task, error) {
	if len(j.tasks) > 0 {
		return j.tasks, nil
	}
	batch, err := batches.Get(r.o.Store, batchKey(j.ID, j.Cursor))
	if err != nil && !errors.Is(err, wal.ErrNotFound) && !errors.Is(err, wal.ErrDamaged) {
		return nil, fmt.Errorf("reading the job's selection: %w", err)
	}
	at, n := j.Cursor%batchSize, j.leftInBatch()
	if err != nil || int64(len(batch)) < at+n {
		j.skip(event.SkipDamaged, n)
		return nil, r.o.Store.SaveUnsynced(j.moveCursor(n)...)
	}
	j.tasks = batch[at : at+n]
	for i := range j.tasks { // format 1 stored no destination with a task, but the job's filter may name it
		j.tasks[i].Destination = cmp.Or(j.tasks[i].Destination, strings.TrimSpace(j.Filter.Destination))
	}
	return j.tasks, nil
}

// moveCursor moves past n tasks of the current batch, and returns the writes that store the job so.
func (j *activeJob) moveCursor(n int64) (writes []wal.Write) {
	if n == j.leftInBatch() {
		writes = append(writes, batches.Delete(batchKey(j.ID, j.Cursor)))
	}
	j.Cursor, j.tasks = j.Cursor+n, j.tasks[min(n, int64(len(j.tasks))):]
	return append(writes, j.write())
}

// skipOvertaken moves a paused job past the tasks that others have dealt with, so that it ends if nothing is left.
func (r *Runner) skipOvertaken(j *activeJob) (moved bool, err error) {
	if j.hasWorkLeft || j.Cursor == j.Selected {
		return false, nil
	}
	j.hasWorkLeft = true // also after an error, which a resume reports
	tasks, err := r.nextTasks(j)
	if len(tasks) == 0 {
		return false, err
	}
	histories := r.o.Store.Histories(tasks[len(tasks)-1].ID.Request)
	var n int64
	for ; n < int64(len(tasks)); n++ {
		h, err := histories.ByID(tasks[n].ID.Request)
		if !errors.Is(err, wal.ErrNotFound) && (err != nil || !tasks[n].Overtaken(h)) {
			break
		}
	}
	if n == 0 {
		return false, nil
	}
	j.hasWorkLeft = false
	j.skip(event.SkipChanged, n)
	return true, r.o.Store.SaveUnsynced(j.moveCursor(n)...)
}
