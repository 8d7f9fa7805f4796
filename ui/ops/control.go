package ops

import (
	"context"
	"errors"
	"slices"
	"strings"

	"holdfast/internal/wire"
)

// Pause stops deliveries to a destination.
func (s *Service) Pause(_ context.Context, destination string) (wire.Lanes, error) {
	return s.setLanes("pause", s.o.Lanes.Pause, destination)
}

// Resume ends a destination's pause, and any wait that it asked for with Retry-After.
func (s *Service) Resume(_ context.Context, destination string) (wire.Lanes, error) {
	return s.setLanes("resume", s.o.Lanes.Resume, destination)
}

// PauseAll pauses every destination.
func (s *Service) PauseAll(context.Context) (wire.Lanes, error) {
	return s.setLanes("pause", s.o.Lanes.Pause, sortedNames(s.o.Config().Destinations)...)
}

// ResumeAll resumes every destination.
func (s *Service) ResumeAll(context.Context) (wire.Lanes, error) {
	return s.setLanes("resume", s.o.Lanes.Resume, sortedNames(s.o.Config().Destinations)...)
}

func (s *Service) setLanes(verb string, set func(string) error, names ...string) (wire.Lanes, error) {
	done, configured := wire.Lanes{Destinations: []string{}}, s.o.Config().Destinations
	for _, name := range names {
		if configured[name] == nil {
			return done, unknown(wire.CodeNotFound, "destination", name, configured)
		}
		if err := set(name); err != nil {
			return done, err
		}
		done.Destinations = append(done.Destinations, name)
		if err := s.record(action{Action: verb, Subject: name}); err != nil {
			return done, err
		}
	}
	if verb == "pause" {
		s.o.Store.Checkpoint()
	}
	return done, nil
}

func unknown[T any](code wire.Code, kind, name string, configured map[string]T) error {
	if len(configured) == 0 {
		return wire.Errorf(code, "there is no %s %.64q; the configuration has none", kind, name)
	}
	return wire.Errorf(code, "there is no %s %.64q; the configuration has %s",
		kind, name, strings.Join(sortedNames(configured), ", "))
}

// Reload applies the configuration file, and records that it did or why it did not.
func (s *Service) Reload(context.Context) (wire.Reloaded, error) {
	err := s.o.Reload()
	done := action{Action: "reload"}
	if err != nil {
		done.Error = err.Error()
		err = wire.Errorf(wire.CodeBadConfig, "%v", err)
	}
	return wire.Reloaded{}, errors.Join(err, s.record(done))
}

// Dismiss takes troubles that have passed off the list. name is a type, or a type, a colon and a subject.
func (s *Service) Dismiss(ctx context.Context, name string) (done wire.Dismissed, err error) {
	status, err := s.Status(ctx)
	if err != nil {
		return done, err
	}
	troubleType, subject, one := strings.Cut(name, ":")
	chosen := slices.DeleteFunc(status.Troubles, func(t wire.Trouble) bool {
		return t.Type != troubleType || one && t.Subject != subject
	})
	if len(chosen) == 0 {
		return done, wire.Errorf(wire.CodeNotFound, "there is no trouble %.200q now", name)
	}
	for _, t := range chosen {
		if !t.Dismissible {
			return done, wire.Errorf(wire.CodeConflict,
				"%s has not passed, so it cannot be dismissed; it ends when its cause does", t.Name())
		}
	}
	for _, t := range chosen {
		if err := s.o.Monitor.Dismiss(t.Type, t.Subject); err != nil {
			return done, err
		}
		done.Troubles = append(done.Troubles, t)
		if err := s.record(action{Action: "dismiss", Subject: t.Name()}); err != nil {
			return done, err
		}
	}
	return done, nil
}
