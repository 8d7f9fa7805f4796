package replay

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
)

const (
	shownIDs   = 20
	maxKeySize = 255

	// How many requests a preview names.
	namedByID     = 100
	namedByFilter = 5
)

// Preview counts what Submit would select, and changes nothing. It remembers what it counted under its AsOf.
func (r *Runner) Preview(ctx context.Context, sub wire.Submission) (wire.Preview, error) {
	s, err := r.newSelection(sub)
	if err != nil {
		return wire.Preview{}, err
	}
	if s.namedLimit = namedByFilter; len(sub.IDs) > 0 {
		s.namedLimit = namedByID
	}
	c := &count{digest: s.digest(), asOf: s.preview.AsOf, leads: map[string]string{}}
	if s.preview.ExistingJob, err = r.previewTwin(c.digest, hashedKeys(sub)); err != nil {
		return wire.Preview{}, err
	}
	s.keep = func(u unit) error {
		c.add(&u)
		return nil
	}
	err = s.run(ctx, event.ID{})
	if _, refused := errors.AsType[*wire.Error](err); refused && s.preview.ExistingJob != "" {
		return s.preview, nil // as Submit would answer with that job
	}
	if err != nil {
		return s.preview, err
	}
	c.counted = s.tally.String()
	if s.preview.Counted = c.counted; sub.AsOf.IsZero() {
		s.preview.AsOf = r.counts.add(c)
	}
	s.preview.PausedJobs, err = r.pausedFor(s.preview)
	return s.preview, err
}

// Obstacles says why a job of this kind could do nothing with one ID. It is empty if it could.
func (r *Runner) Obstacles(ctx context.Context, kind wire.Kind, id string) ([]string, error) {
	s, err := r.newSelection(wire.Submission{Kind: kind, IDs: []string{id}})
	if err != nil {
		return nil, err
	}
	s.keep = func(unit) error { return nil }
	err = s.run(ctx, event.ID{})
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.CodeNothingToDo {
		return slices.Sorted(maps.Keys(s.preview.LeftOut)), nil
	}
	return nil, err
}

func hashedKeys(sub wire.Submission) []string {
	if sub.IdempotencyKey == "" {
		return nil
	}
	return []string{fmt.Sprintf("%x", sha256.Sum256([]byte(sub.IdempotencyKey)))}
}

// Submit returns once the job and its selection are durable.
func (r *Runner) Submit(ctx context.Context, sub wire.Submission) (wire.Job, error) {
	if len(sub.IdempotencyKey) > maxKeySize {
		return wire.Job{}, invalid("an idempotency key is at most %d bytes", maxKeySize)
	}
	s, err := r.newSelection(sub)
	if err != nil {
		return wire.Job{}, err
	}
	rec := record{Digest: s.digest(), Routing: s.routing, Keys: hashedKeys(sub)}
	rec.State, rec.CreatedAt = wire.JobRunning, r.o.Clock.Now()
	rec.Target = wire.Target{Filter: sub.Filter, IDCount: len(s.ids)}
	for _, id := range s.ids[:min(len(s.ids), shownIDs)] {
		rec.IDs = append(rec.IDs, id.String())
	}

	r.mu.Lock()
	earlier, err := r.earlier(&rec)
	r.mu.Unlock()
	if earlier.Existing || err != nil {
		return earlier, err
	}
	selectErr := r.writeSelection(ctx, s, &rec)

	// Selecting may take long, so it is done unlocked, and a twin may have got in first.
	r.mu.Lock()
	defer r.mu.Unlock()
	if earlier, err = r.earlier(&rec); earlier.Existing || err != nil || selectErr != nil {
		r.o.Store.Post(false, func(tx *wal.Tx) { dropSelection(tx, rec.ID) })
		if earlier.Existing {
			return earlier, nil
		}
		return wire.Job{}, cmp.Or(err, selectErr)
	}
	return r.start(ctx, rec)
}

// digest is the same for submissions that ask the same, whatever their rate.
func (s *selection) digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %q %v %t %t", s.Kind, s.filter.Filter, s.ids, s.Duplicates, s.Again)))
}

// previewTwin is twin for a preview. It does without an answer while a job holds
// the lock and waits for a stalled disk, since a submission asks again.
func (r *Runner) previewTwin(digest string, keys []string) (string, error) {
	for ; !r.mu.TryLock(); time.Sleep(100 * time.Microsecond) {
		if r.o.Store.Stalled() {
			return "", nil
		}
	}
	defer r.mu.Unlock()
	id, _, err := r.twin(digest, keys)
	return id, err
}

// twin returns the ID of the job that a submission would repeat, or "". unkeyed is that job, if it does not have the keys yet.
func (r *Runner) twin(digest string, keys []string) (id string, unkeyed *job, err error) {
	for _, key := range keys {
		id, err := r.o.Store.Note(keyNotes, key)
		if errors.Is(err, wal.ErrNotFound) {
			continue
		}
		if err != nil {
			return "", nil, err
		}
		if first, err := r.load(string(id)); err == nil && first.Digest != digest {
			return "", nil, wire.Errorf(wire.CodeConflict, "this idempotency key was used for %s, which asked for something else", id)
		}
		return string(id), nil, nil
	}
	for _, j := range r.active {
		// A job that only waits for stragglers must not stand in the way of a new one, which cannot repeat them.
		onlyWaits := j.Done == j.Selected && j.lingering+j.Following > 0
		if j.Digest == digest && j.State != wire.JobCancelling && !onlyWaits {
			return j.ID, j, nil
		}
	}
	return "", nil, nil
}

// earlier returns the job that rec would repeat, marked Existing, if there is one.
func (r *Runner) earlier(rec *record) (wire.Job, error) {
	id, unkeyed, err := r.twin(rec.Digest, rec.Keys)
	if id == "" {
		return wire.Job{}, err
	}
	if unkeyed != nil && len(rec.Keys) > 0 {
		unkeyed.Keys = slices.Concat(unkeyed.Keys, rec.Keys)
		if err := r.o.Store.Update(unkeyed.saveWithKeys); err != nil {
			return wire.Job{}, err
		}
	}
	j, err := r.Job(id)
	j.Existing = err == nil
	return j, err
}

func (rec *record) saveWithKeys(tx *wal.Tx) error {
	for _, key := range rec.Keys {
		tx.SetNote(keyNotes, key, []byte(rec.ID))
	}
	return rec.save(tx)
}

// writeSelection names rec, and stores its units a batch at a time.
func (r *Runner) writeSelection(ctx context.Context, s *selection, rec *record) error {
	var end event.ID
	if err := r.o.Store.Apply(func(tx *wal.Tx) error { end = tx.NewID(); return nil }); err != nil {
		return err
	}
	rec.ID = strings.Replace(end.String(), "req_", "job_", 1)
	batch := make([]unit, 0, batchSize)
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		name := batchName(rec.ID, (s.preview.Selected-1)/batchSize)
		err := r.o.Store.Apply(func(tx *wal.Tx) error { return setNote(tx, selectionNotes, name, batch) })
		batch = make([]unit, 0, batchSize)
		return err
	}
	s.keep = func(u unit) error {
		u.Safe = !u.Risky && (u.Op == opRetry || u.Op == opReplay)
		if batch = append(batch, u); len(batch) < batchSize {
			return nil
		}
		return flush()
	}
	if err := s.run(ctx, end); err != nil {
		return err
	}
	rec.Preview = s.preview
	return flush()
}

func (r *Runner) start(ctx context.Context, rec record) (wire.Job, error) {
	err := r.o.Store.Update(func(tx *wal.Tx) error {
		if err := r.record(tx, wire.Action{Action: string(rec.Kind), Subject: rec.ID, Target: rec.Target, Selected: rec.Selected}); err != nil {
			return err
		}
		return rec.saveWithKeys(tx)
	})
	if err != nil {
		return wire.Job{}, err
	}
	r.o.Log.Info("job started", "job", rec.ID, "kind", rec.Kind, "selected", rec.Selected, "rate", rec.Rate)
	j := &job{record: rec}
	r.setActive(append(r.active, j))
	r.stepOrPause(ctx, j) // so that a small job has taken effect when the operator looks
	r.signal()
	return r.Job(j.ID)
}
