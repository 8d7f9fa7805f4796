package wal

import (
	"errors"
	"fmt"
	"time"

	"holdfast/internal/webhook"
)

// ErrNoSpace marks the reason for StopIntake when that is a lack of space.
var ErrNoSpace = errors.New("out of space")

// Admits is Healthy for one request: Holdfast's own alerts may use the reserve, to tell of a full disk.
func (s *Store) Admits(r *Request) error {
	err := s.Healthy()
	if r.Source == webhook.AlertSource && errors.Is(err, ErrNoSpace) {
		return nil
	}
	return err
}

// Healthy returns nil when a request could be made durable now. It does no I/O.
func (s *Store) Healthy() error {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	switch {
	case s.queue.refusal != nil:
		return s.queue.refusal
	case s.queue.committing != nil && time.Since(s.queue.began) > stuckAfter:
		return errStuck
	}
	return s.intakeStopped
}

// StopIntake makes Append refuse for the given reason, until it is called with nil. Other changes go on.
func (s *Store) StopIntake(reason error) {
	if reason != nil {
		reason = fmt.Errorf("%w: %w", ErrUnavailable, reason)
	}
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	s.intakeStopped = reason
}
