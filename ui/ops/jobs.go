package ops

import (
	"context"
	"iter"
	"strings"

	"holdfast/internal/wire"
	"holdfast/replay"
)

// Preview counts what Submit would select.
func (s *Service) Preview(ctx context.Context, sub wire.Submission) (wire.Preview, error) {
	if err := s.checkNames(ctx, sub.Filter, jobDepth); err != nil {
		return wire.Preview{}, err
	}
	p, err := s.jobs.Preview(ctx, submissionOf(sub))
	view := countView(p.Count)
	view.Counted, view.ExistingJob, view.PausedJobs = p.Counted, p.ExistingJob, p.PausedJobs
	for _, named := range p.Named {
		view.Named = append(view.Named, wire.Named(named))
	}
	return view, err
}

// Obstacles says why a job of this kind could do nothing with one request or delivery. It is empty if it could.
func (s *Service) Obstacles(ctx context.Context, kind wire.Kind, id string) ([]string, error) {
	return s.jobs.Obstacles(ctx, replay.Kind(kind), id)
}

// Submit starts a retry, replay or discard.
func (s *Service) Submit(ctx context.Context, sub wire.Submission) (wire.Job, error) {
	if err := s.checkNames(ctx, sub.Filter, jobDepth); err != nil {
		return wire.Job{}, err
	}
	j, existing, err := s.jobs.Submit(ctx, submissionOf(sub))
	view := jobView(j)
	view.Existing = existing
	return view, err
}

// Jobs returns a page of jobs, newest first.
func (s *Service) Jobs(_ context.Context, p wire.Paging) (wire.Page[wire.Job], error) {
	return pageOf(p, "job_", s.jobs.Jobs(p.Cursor), func(j replay.Job) (wire.Job, string) { return jobView(j), j.ID })
}

// Job returns one job.
func (s *Service) Job(_ context.Context, id string) (wire.Job, error) {
	return jobAnswer(s.jobs.Job(id))
}

// PauseJob stops a job from starting more deliveries.
func (s *Service) PauseJob(_ context.Context, id string) (wire.Job, error) {
	return jobAnswer(s.jobs.Pause(id))
}

// ResumeJob lets a paused job go on.
func (s *Service) ResumeJob(_ context.Context, id string) (wire.Job, error) {
	return jobAnswer(s.jobs.Resume(id))
}

// CancelJob skips what a job has not started.
func (s *Service) CancelJob(_ context.Context, id string) (wire.Job, error) {
	return jobAnswer(s.jobs.Cancel(id))
}

// pageOf makes a page of the items after p's cursor. view also returns an item's ID, which starts with prefix.
func pageOf[T, V any](
	p wire.Paging, prefix string, items iter.Seq2[T, error], view func(T) (V, string),
) (wire.Page[V], error) {
	page := wire.Page[V]{Items: []V{}}
	limit, err := pageSize(p)
	if err != nil {
		return page, err
	}
	if p.Cursor != "" && !strings.HasPrefix(p.Cursor, prefix) {
		return page, wire.Errorf(wire.CodeInvalid, "cursor: %.64q is not the next of a page of this list", p.Cursor)
	}
	for item, err := range items {
		if err != nil || len(page.Items) == limit {
			return page, err
		}
		v, id := view(item)
		page.Items, page.Next = append(page.Items, v), id
	}
	page.Next, page.Complete = "", true
	return page, nil
}

func submissionOf(s wire.Submission) replay.Submission {
	return replay.Submission{
		Kind: replay.Kind(s.Kind), IDs: s.IDs, Filter: replay.Filter(s.Filter), Rate: s.Rate, Again: s.Again,
		Duplicates: s.Duplicates, AsOf: s.AsOf, Counted: s.Counted, IdempotencyKey: s.IdempotencyKey,
	}
}

func jobAnswer(j replay.Job, err error) (wire.Job, error) { return jobView(j), err }

func jobView(j replay.Job) wire.Job {
	return wire.Job{
		ID: j.ID, State: wire.JobState(j.State), Preview: countView(j.Count), Target: targetView(j.Target),
		Reason: j.Reason, CreatedAt: j.CreatedAt, FinishedAt: j.FinishedAt,
		Delivered: j.Delivered, Failed: j.Failed, Skipped: j.Skipped, Open: j.Open, Remaining: j.Remaining,
		Discarded: j.Discarded, Skips: j.Skips, Verified: j.Verified, Failures: j.Failures,
	}
}

func countView(c replay.Count) wire.Preview {
	return wire.Preview{
		Kind: wire.Kind(c.Kind), Selected: c.Selected, Requests: c.Requests, Destinations: c.Destinations.Tasks,
		MaybeProcessed: c.MaybeProcessed, LeftOut: c.LeftOut, Rate: c.Rate, AsOf: c.AsOf,
		ToVerify: c.ToVerify, InFlight: c.InFlight,
	}
}

func targetView(t replay.Target) wire.Target {
	return wire.Target{Filter: wire.Filter(t.Filter), IDs: t.IDs, IDCount: t.IDCount}
}
