package wal

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"holdfast/internal/event"
	"holdfast/internal/webhook"
)

// ErrNoSpace marks the reason for StopIntake when that is a lack of space.
var ErrNoSpace = errors.New("out of space")

// ErrOverShare marks the reasons for StopSources.
var ErrOverShare = errors.New("the source has used up its share of the room")

// intake is why requests are turned away.
type intake struct {
	stopped atomic.Pointer[error]            // see StopIntake
	sources atomic.Pointer[map[string]error] // see StopSources
	limits  atomic.Pointer[map[string]int64] // see LimitBacklogs
	// comparing is held while a large stored body is in memory, outside the budget for arriving ones.
	comparing sync.Mutex
}

// Admits is Takes for one request. Holdfast's own alerts may use the reserve, to tell
// of a full disk, and only an event can add to a source's backlog.
func (s *Store) Admits(r *event.Request) error {
	err := s.Healthy()
	if r.Source == webhook.AlertSource && errors.Is(err, ErrNoSpace) {
		return nil
	}
	if err == nil && r.State == event.Accepted {
		return s.sourceStopped(r.Source)
	}
	return err
}

// Takes is Healthy for the events of one source.
func (s *Store) Takes(source string) error { return cmp.Or(s.Healthy(), s.sourceStopped(source)) }

func (s *Store) sourceStopped(source string) error {
	if reasons := s.intake.sources.Load(); reasons != nil && (*reasons)[source] != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, (*reasons)[source])
	}
	return nil
}

// StopSources makes Append refuse the events of these sources, and no longer those of others. It takes the map over.
func (s *Store) StopSources(reasons map[string]error) { s.intake.sources.Store(&reasons) }

// Healthy returns nil when a request could be made durable now. It does no I/O.
func (s *Store) Healthy() error {
	err := s.engine.Healthy()
	if reason := s.intake.stopped.Load(); err == nil && reason != nil && *reason != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, *reason)
	}
	return err
}

// StopIntake makes Append refuse for the given reason, until it is called with nil. Other changes go on.
func (s *Store) StopIntake(reason error) { s.intake.stopped.Store(&reason) }

// LimitBacklogs makes the writer refuse the events of a source whose backlog is past its limit, which
// holds a burst back until StopSources has been told of it. It takes the map over. nil ends all limits.
func (s *Store) LimitBacklogs(limits map[string]int64) { s.intake.limits.Store(&limits) }

func (tx *Tx) checkBacklog(r *event.Request) error {
	limits := tx.store.intake.limits.Load()
	if limits == nil || (*limits)[r.Source] == 0 {
		return nil
	}
	var most int64
	for i := range r.Routes {
		most = max(most, tx.Count(backlogBucket(r.Source, r.Routes[i].Connection)))
	}
	if most+tx.Count(backlogBucket(r.Source, "")) > (*limits)[r.Source] {
		return fmt.Errorf("%w: %w", ErrUnavailable, ErrOverShare)
	}
	return nil
}
