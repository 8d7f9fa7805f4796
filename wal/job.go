package wal

import (
	"errors"
	"fmt"

	"holdfast/internal/event"
)

// JobStep is a piece of a job's work. It holds up ingest while it runs, so it has a few hundred tasks at most.
type JobStep struct {
	Job     string
	Tasks   []event.Task // in their requests' order of arrival; none is OpVerify
	Routing event.Routing
	// Record is told how the first tasks came out, each as "" or as why it was skipped, and
	// returns the job's own records as they then stand. It runs on the writer and must not wait.
	Record func(outcomes []event.Skip) []Write
}

// StepJob carries out each task whose preconditions still hold, in one atomic write with the job's records.
// A step that adds or discards anything is fsynced. An error ends it early; what was done by then is recorded.
func (s *Store) StepJob(step JobStep) error {
	return s.apply(func(tx *txn) error {
		run := stepRun{tx: tx, JobStep: step}
		outcomes, err := run.all()
		return errors.Join(err, tx.save(step.Record(outcomes)))
	})
}

// FinishJob drops a job's totals in one fsynced write with its final records. Nothing of it may be open.
func (s *Store) FinishJob(job string, records ...Write) error {
	if s.jobs.discarded.Swap(false) {
		s.Checkpoint()
	}
	return s.update(func(tx *txn) error {
		if err := tx.save(records); err != nil {
			return err
		}
		for _, class := range [...]bucketClass{jobDelivered, jobFailed, jobSkipped} {
			b := bucket{Class: class, Name: job}
			tx.add(b, -tx.count(b))
		}
		s.jobs.open.Delete(job)
		return nil
	})
}

// NewID returns an ID above that of every request so far, and below that of every later one.
func (s *Store) NewID() (event.ID, error) {
	var id event.ID
	if err := s.apply(func(tx *txn) error { id = tx.newID(); return nil }); err != nil {
		return event.ID{}, err
	}
	return id, nil
}

// stepRun is a JobStep on the writer.
type stepRun struct {
	JobStep
	tx        *txn
	histories *Histories // kept in line with what the step changes
	// late is an error that came after a task had made its delivery. That task counts as done, and must not run again.
	late error
}

func (s *stepRun) all() (outcomes []event.Skip, err error) {
	if len(s.Tasks) == 0 {
		return nil, nil
	}
	s.histories = s.tx.Histories(s.Tasks[len(s.Tasks)-1].ID.Request)
	for i := 0; i < len(s.Tasks) && s.late == nil; i++ {
		skip, err := s.one(&s.Tasks[i])
		if skip, err = SkipFor(skip, err); err != nil {
			return outcomes, fmt.Errorf("%s: %w", s.Tasks[i].ID.Request, err)
		}
		outcomes = append(outcomes, skip)
	}
	return outcomes, s.late
}

// SkipFor turns an error that no later try would get past into a reason to skip a task.
func SkipFor(skip event.Skip, err error) (event.Skip, error) {
	switch {
	case errors.Is(err, ErrNotFound):
		return event.SkipGone, nil
	case errors.Is(err, ErrDamaged):
		return event.SkipDamaged, nil
	}
	return skip, err
}

func (s *stepRun) one(t *event.Task) (skip event.Skip, err error) {
	var h *event.History
	if t.Op == event.OpRetry || t.Op == event.OpReplay {
		if h, err = s.histories.ByID(t.ID.Request); err != nil {
			return "", err
		}
	}
	switch t.Op {
	case event.OpReplay:
		return s.replay(t, h)
	case event.OpDiscardRequest:
		return s.discardRequest(t)
	}
	err = s.move(h, t.ID, func(d event.Delivery) (event.Delivery, bool) {
		switch t.Op {
		case event.OpRetry:
			d, skip = t.Retry(d, h, s.Job, s.Routing, s.tx.now)
		case event.OpDiscard:
			d, skip = t.Discard(d, s.Job)
		case event.OpLeave:
			d, skip = t.Leave(d, s.Job)
		default:
			skip = event.SkipDamaged
		}
		return d, skip == ""
	})
	switch {
	case skip != "":
		return skip, nil
	case err == nil && t.Op == event.OpDiscard:
		s.noteDiscard()
	case err == nil && t.Op == event.OpLeave: // the job counts it itself, with the reason
		s.tx.add(bucket{Class: jobSkipped, Name: s.Job}, -1)
	}
	return "", err
}

// move is txn.move for a delivery whose history, unless h is nil, has been read and must be kept in line.
func (s *stepRun) move(h *event.History, id event.DeliveryID, t transition) (err error) {
	if h == nil {
		_, err = s.tx.move(id, t)
		return err
	}
	var after event.Delivery
	// Only a pending delivery can have changed behind h, as its order key passed on. The rest need no second read.
	if old := h.Find(id); old == nil || old.State == event.Pending {
		after, err = s.tx.move(id, t)
	} else if changed, applies := t(*old); applies {
		err = s.tx.put(old, &changed, nil)
		after = changed
	} else {
		err = ErrUnchanged
	}
	if err == nil {
		h.Put(after)
	}
	return err
}

func (s *stepRun) discardRequest(t *event.Task) (event.Skip, error) {
	request, err := s.tx.Request(t.ID.Request)
	if err != nil {
		return "", err
	}
	if waited, err := s.tx.endWait(request); !waited || err != nil {
		return event.SkipChanged, err
	}
	s.noteDiscard()
	return "", nil
}

func (s *stepRun) noteDiscard() {
	s.tx.sync()
	s.tx.store.jobs.discarded.Store(true)
}

func (s *stepRun) replay(t *event.Task, h *event.History) (event.Skip, error) {
	plan, skip := t.PlanReplay(h, s.Job, s.Routing, s.tx.now)
	if skip != "" {
		return skip, nil
	}
	s.tx.sync()
	if err := s.tx.put(&event.Delivery{}, &plan.New, nil); err != nil {
		return "", err
	}
	h.Put(plan.New)
	_, s.late = s.tx.endWait(h.Request)
	for _, id := range plan.Replaces {
		replace := func(d event.Delivery) (event.Delivery, bool) { return event.Replace(d, plan.New.ID) }
		s.late = errors.Join(s.late, s.move(h, id, replace))
	}
	if plan.Filtered {
		filter := func(d event.Delivery) (event.Delivery, bool) { return event.Filter(d, event.CauseEventType) }
		s.late = errors.Join(s.late, s.move(h, plan.New.ID, filter))
	}
	return "", nil
}

// endWait ends a request's wait as unrouted or conflicting, and reports whether it was waiting.
// r must have been read in this same change.
func (tx *txn) endWait(r *event.Request) (bool, error) {
	if r.State == event.Conflicting {
		deliveries, err := tx.Deliveries(r)
		if err != nil {
			return false, err
		}
		if err = tx.endConflict(r, len(deliveries) > 0); err == nil {
			tx.add(backlogBucket(r.Source, ""), -r.Size)
		}
		return true, err
	}
	unrouted, err := tx.Unrouted(r)
	if unrouted {
		tx.leave(unroutedBucket(r), event.DeliveryID{Request: r.ID})
		tx.add(backlogBucket(r.Source, ""), -r.Size)
	}
	return unrouted, err
}
