package ops

import (
	"context"
	"slices"
	"strings"

	"holdfast/internal/wire"
)

// Dismiss takes troubles that have passed off the list. name is a type, or a type, a colon and a subject.
func (s *Service) Dismiss(ctx context.Context, name string) (done wire.Dismissed, err error) {
	status, err := s.Status(ctx)
	if err != nil {
		return done, err
	}
	troubleType, subject, one := strings.Cut(name, ":")
	chosen := slices.DeleteFunc(status.Troubles, func(t wire.Trouble) bool { return t.Type != troubleType || one && t.Subject != subject })
	if len(chosen) == 0 {
		return done, wire.Errorf(wire.CodeNotFound, "there is no trouble %.200q now", name)
	}
	for _, t := range chosen {
		if !t.Dismissible {
			return done, wire.Errorf(wire.CodeConflict, "%s has not passed, so it cannot be dismissed; it ends when its cause does", t.Name())
		}
	}
	for _, t := range chosen {
		if err := s.o.Dismiss(t.Type, t.Subject); err != nil {
			return done, err
		}
		done.Troubles = append(done.Troubles, t)
		if err := s.record(wire.Action{Action: "dismiss", Subject: t.Name()}); err != nil {
			return done, err
		}
	}
	return done, nil
}
