// Package ops holds every operation that an operator has, once, for the API
// and the console to call. A refusal is a *wire.Error; Explain makes one of any other error.
//
// Every operation takes its caller's context first, whether or not it waits for anything.
package ops

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/mask"
	"holdfast/internal/wire"
	"holdfast/replay"
	"holdfast/scheduler"
	"holdfast/ui/monitor"
	"holdfast/wal"
)

// Options are a Service's parts. All are required.
type Options struct {
	Store   *wal.Store
	Clock   clock.Clock
	Log     *slog.Logger
	Config  func() *config.Config // the one in force
	Lanes   *scheduler.Scheduler
	Monitor *monitor.Monitor
	// Recover is as in replay.Options.
	Recover func(event.ID) (replay.Recovery, error)
	// Reload applies the configuration file. Its error is shown to the operator.
	Reload func() error
	// IngestURL is where this process reaches its own ingest listener.
	IngestURL string
	// AdminToken marks test events for sources that have no secret.
	AdminToken func() string
	// Describe adds to a status what the store and the lanes do not know, and then its troubles.
	Describe func(*wire.Status)
}

// Service is safe for concurrent use.
type Service struct {
	o       Options
	jobs    *replay.Runner
	audit   *auditLog
	started time.Time
	masking atomic.Pointer[masking]
}

type masking struct {
	of      *config.Config
	secrets *mask.Secrets
}

// New returns a service whose jobs advance while Run runs.
func New(o Options) (*Service, error) {
	s := &Service{o: o, audit: &auditLog{store: o.Store, clock: o.Clock}, started: o.Clock.Now()}
	var err error
	s.jobs, err = replay.New(replay.Options{
		Store: o.Store, Clock: o.Clock, Log: o.Log, Config: o.Config, Recover: o.Recover, Health: s.health,
		Audit: s.audit.addForJob,
	})
	return s, err
}

// Run advances the jobs until ctx ends. It must return before the store closes.
func (s *Service) Run(ctx context.Context) { s.jobs.Run(ctx) }

func (s *Service) health() map[string]replay.Health {
	health := map[string]replay.Health{}
	for _, l := range s.o.Lanes.Lanes() {
		health[l.Destination] = replay.Health{
			Paused: !l.PausedAt.IsZero(), Down: !l.DownSince.IsZero(), InFlight: l.InFlight, Failing: l.Failing,
			Cause: l.LastCause,
		}
	}
	return health
}

func (s *Service) secrets() *mask.Secrets {
	c, m := s.o.Config(), s.masking.Load()
	if m == nil || m.of != c {
		m = &masking{c, mask.Of(c)}
		s.masking.Store(m)
	}
	return m.secrets
}

// WatchHealing is called before an operation. If that fails, the function that it returns
// waits for any damage that was met meanwhile to be healed, and reports whether to try again.
func (s *Service) WatchHealing() func(context.Context) bool {
	before := s.o.Store.DamageMet()
	return func(ctx context.Context) bool { return s.o.Store.DamageMet() != before && s.o.Store.AwaitHealing(ctx) }
}

// Explain gives any error of a Service its code.
func Explain(err error) *wire.Error {
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return refusal
	}
	code := wire.CodeInternal
	switch {
	case errors.Is(err, wal.ErrNotFound):
		code = wire.CodeNotFound
	case errors.Is(err, wal.ErrUnavailable), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		code = wire.CodeUnavailable
	}
	return &wire.Error{Code: code, Message: err.Error()}
}

// stored names what was looked for, if the store does not have it.
func stored(id string, err error) error {
	if errors.Is(err, wal.ErrNotFound) {
		return wire.Errorf(wire.CodeNotFound,
			"%s is not stored; finished requests are removed after their retention", id)
	}
	return err
}

func sortedNames[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

func pageSize(p wire.Paging) (int, error) {
	if p.Limit < 0 || p.Limit > wire.MaxLimit {
		return 0, wire.Errorf(wire.CodeInvalid, "limit: %d is not from 1 to %d", p.Limit, wire.MaxLimit)
	}
	return cmp.Or(p.Limit, wire.DefaultLimit), nil
}
