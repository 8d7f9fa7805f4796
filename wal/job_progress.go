package wal

import (
	"strings"
	"sync"
	"sync/atomic"

	"holdfast/internal/event"
)

// JobProgress is where the deliveries stand that a job made pending.
type JobProgress struct {
	JobTotals
	// Later is the part of Open that waits for a later try or for an order key, and so takes
	// no room in a lane. It includes all that were open when the store was opened, until they change.
	Later int64
}

// jobWatch follows the open deliveries of jobs, in memory.
type jobWatch struct {
	open    sync.Map // by job, an *openDeliveries
	watcher atomic.Pointer[func()]
	// discarded says that a job has discarded something since the last one finished.
	discarded atomic.Bool
}

type openDeliveries struct {
	later atomic.Int64 // as of the last committed group

	// The writer's own.
	due     map[event.DeliveryID]struct{} // those that were due when they last changed
	changed bool                          // in this group
}

// WatchJobs has changed called after each committed group that changes a JobProgress. It must not block.
func (s *Store) WatchJobs(changed func()) { s.jobs.watcher.Store(&changed) }

// JobProgress returns the progress of a job that has not finished.
func (s *Store) JobProgress(job string) JobProgress {
	totals := s.totals(job).Jobs[job]
	if open, ok := s.jobs.open.Load(job); ok {
		return JobProgress{totals, min(open.(*openDeliveries).later.Load(), totals.Open)}
	}
	return JobProgress{totals, totals.Open}
}

// countForJob brings the progress of a delivery's job, and of its former one, into line with a change.
func (tx *txn) countForJob(old, d *event.Delivery) {
	wasOpen, isOpen := old.State == event.Pending && old.Job != "", d.State == event.Pending && d.Job != ""
	staysOpen := wasOpen && isOpen && old.Job == d.Job
	if wasOpen {
		delete(tx.changeOpen(old.Job).due, d.ID)
	}
	if isOpen {
		if open := tx.changeOpen(d.Job); d.Stage == event.Scheduled && !d.Due.After(tx.now) {
			open.due[d.ID] = struct{}{}
		}
	}
	if wasOpen && !staysOpen {
		ending := jobSkipped
		switch d.State {
		case event.Delivered:
			ending = jobDelivered
		case event.Dead:
			ending = jobFailed
		}
		tx.add(bucket{Class: jobOpen, Name: old.Job}, -1)
		tx.add(bucket{Class: ending, Name: old.Job}, 1)
	}
	if isOpen && !staysOpen {
		tx.add(bucket{Class: jobOpen, Name: d.Job}, 1)
	}
}

// changeOpen returns a job's open deliveries for the writer to alter, and has the watcher told once that is committed.
func (tx *txn) changeOpen(job string) *openDeliveries {
	watch := &tx.store.jobs
	known, ok := watch.open.Load(job)
	if !ok {
		known = &openDeliveries{due: map[event.DeliveryID]struct{}{}}
		watch.open.Store(strings.Clone(job), known)
	}
	open := known.(*openDeliveries)
	if open.changed {
		return open
	}
	open.changed = true
	if tx.jobTotals(job).Open == 0 {
		clear(open.due) // of any that damage took
	}
	tx.after(func() {
		open.changed = false
		open.later.Store(max(tx.jobTotals(job).Open-int64(len(open.due)), 0))
		if changed := watch.watcher.Load(); changed != nil {
			(*changed)()
		}
	})
	return open
}
