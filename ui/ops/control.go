package ops

import (
	"context"
	"errors"
	"strings"

	"holdfast/internal/wire"
)

// Pause stops deliveries to a destination.
func (s *Service) Pause(_ context.Context, destination string) (wire.Lanes, error) {
	return s.setLanes("pause", s.o.Lanes.Pause, destination)
}

// Resume ends a destination's pause, and any hold by a Retry-After.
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

func (s *Service) setLanes(action string, set func(string) error, names ...string) (wire.Lanes, error) {
	done, configured := wire.Lanes{Destinations: []string{}}, s.o.Config().Destinations
	for _, name := range names {
		if configured[name] == nil {
			return done, unknown(wire.CodeNotFound, "destination", name, configured)
		}
		if err := set(name); err != nil {
			return done, err
		}
		done.Destinations = append(done.Destinations, name)
		if err := s.record(wire.Action{Action: action, Subject: name}); err != nil {
			return done, err
		}
	}
	return done, nil
}

func unknown[T any](code wire.Code, kind, name string, configured map[string]T) error {
	if len(configured) == 0 {
		return wire.Errorf(code, "there is no %s %.64q; the configuration has none", kind, name)
	}
	return wire.Errorf(code, "there is no %s %.64q; the configuration has %s", kind, name, strings.Join(sortedNames(configured), ", "))
}

// Reload applies the configuration file, and records that it did or why it did not.
func (s *Service) Reload(context.Context) (wire.Reloaded, error) {
	err := s.o.Reload()
	action := wire.Action{Action: "reload"}
	if err != nil {
		action.Error = err.Error()
		err = wire.Errorf(wire.CodeBadConfig, "%v", err)
	}
	return wire.Reloaded{}, errors.Join(err, s.record(action))
}
