package ops

import (
	"context"

	"holdfast/internal/wire"
)

// Preview counts what Submit would select.
func (s *Service) Preview(ctx context.Context, sub wire.Submission) (wire.Preview, error) {
	if err := s.checkNames(ctx, sub.Filter, jobDepth); err != nil {
		return wire.Preview{}, err
	}
	return s.jobs.Preview(ctx, sub)
}

// Obstacles says why a job of this kind could do nothing with one request or delivery. It is empty if it could.
func (s *Service) Obstacles(ctx context.Context, kind wire.Kind, id string) ([]string, error) {
	return s.jobs.Obstacles(ctx, kind, id)
}

// Submit starts a retry, replay or discard.
func (s *Service) Submit(ctx context.Context, sub wire.Submission) (wire.Job, error) {
	if err := s.checkNames(ctx, sub.Filter, jobDepth); err != nil {
		return wire.Job{}, err
	}
	return s.jobs.Submit(ctx, sub)
}

// Jobs returns a page of jobs, newest first.
func (s *Service) Jobs(_ context.Context, p wire.Paging) (wire.Page[wire.Job], error) {
	limit, err := pageSize(p)
	if err != nil {
		return wire.Page[wire.Job]{}, err
	}
	return s.jobs.Jobs(p.Cursor, limit)
}

// Job returns one job.
func (s *Service) Job(_ context.Context, id string) (wire.Job, error) { return s.jobs.Job(id) }

// PauseJob stops a job from starting more deliveries.
func (s *Service) PauseJob(_ context.Context, id string) (wire.Job, error) { return s.jobs.Pause(id) }

// ResumeJob lets a paused job go on.
func (s *Service) ResumeJob(_ context.Context, id string) (wire.Job, error) { return s.jobs.Resume(id) }

// CancelJob skips what a job has not started.
func (s *Service) CancelJob(_ context.Context, id string) (wire.Job, error) { return s.jobs.Cancel(id) }

// Actions returns a page of operator actions, newest first.
func (s *Service) Actions(_ context.Context, p wire.Paging) (wire.Page[wire.Action], error) {
	limit, err := pageSize(p)
	if err != nil {
		return wire.Page[wire.Action]{}, err
	}
	return s.jobs.Actions(p.Cursor, limit)
}
