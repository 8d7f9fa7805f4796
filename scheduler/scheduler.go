// Package scheduler delivers what the log holds, with one lane per destination.
//
// The disk is the queue. A lane keeps only a bounded window of it in memory
// (backlog.go), and whatever it holds there is a hint: a worker checks each
// delivery against the store before sending, and stores the outcome through
// the writer, which decides on the delivery as it stands by then.
package scheduler

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/scheduler/transport"
	"holdfast/wal"
)

// Options are a scheduler's parts. Random and Observer may be nil.
type Options struct {
	Store     *wal.Store
	Clock     clock.Clock
	Log       *slog.Logger
	Random    *rand.Rand
	Observer  Observer
	Transport func(*config.Destination) transport.Transport
}

// Scheduler runs the lanes.
type Scheduler struct {
	store        *wal.Store
	clock        clock.Clock
	log          *slog.Logger
	random       *rand.Rand // used only on the store's writer
	observer     Observer
	newTransport func(*config.Destination) transport.Transport

	// lanes is replaced, never changed. A lane outlives its destination, without a plan.
	lanes       atomic.Pointer[map[string]*lane]
	configuring sync.Mutex
	handedOver  atomic.Int64 // bytes of bodies that lanes hold for deliveries not yet started
	largeBodies largeBodies
	running     sync.WaitGroup
}

// New returns a scheduler that delivers nothing until it is configured.
func New(o Options) (*Scheduler, error) {
	s := &Scheduler{store: o.Store, clock: o.Clock, log: o.Log, random: o.Random, observer: o.Observer, newTransport: o.Transport}
	if s.random == nil {
		s.random = rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	}
	s.lanes.Store(&map[string]*lane{})
	s.largeBodies.held = map[event.ID]*heldBody{}
	return s, o.Store.Watch(watcher{s})
}

func (s *Scheduler) lane(destination string) *lane { return (*s.lanes.Load())[destination] }

type watcher struct{ *Scheduler }

func (w watcher) Queued(t *wal.Ticket, r *event.Request) {
	if l := w.lane(t.Route.Destination); l != nil {
		l.queued(t, r)
		l.holdIfLeft(t.ID)
	}
}

func (w watcher) Scheduled(destination string, e wal.DueEntry) {
	if l := w.lane(destination); l != nil {
		l.scheduled(e)
		l.holdIfLeft(e.ID)
	}
}

func (w watcher) Rebuilt() {
	for _, l := range *w.lanes.Load() {
		l.mu.Lock()
		l.forget()
		l.advance()
		l.mu.Unlock()
	}
}

// Configure applies a configuration. Attempts in flight finish under the old one. It fails only when the store does.
func (s *Scheduler) Configure(cfg *config.Config) error {
	s.configuring.Lock()
	defer s.configuring.Unlock()
	if err := s.pauseIfRestored(cfg); err != nil {
		return err
	}
	lanes := maps.Clone(*s.lanes.Load())
	for name := range cfg.Destinations {
		if lanes[name] == nil {
			pause, err := loadPause(s.store, name)
			if err != nil {
				return err
			}
			lanes[name] = newLane(s, name, pause)
		}
	}
	s.lanes.Store(&lanes)
	for name, l := range lanes {
		var next *plan
		if destination := cfg.Destinations[name]; destination != nil {
			next = s.newPlan(cfg, destination, l.plan.Load())
		}
		l.left.Store(next == nil)
		l.adopt(next)
	}
	// The lanes stand still meanwhile, so that what was held goes before what came after it.
	err := s.releaseHeld(cfg)
	for _, l := range lanes {
		l.start()
	}
	for leg := range cfg.Past.Rules {
		if cfg.Destinations[leg.Destination] != nil && (cfg.Connections[leg.Connection] == nil || cfg.Sources[leg.Source] == nil) {
			l := lanes[leg.Destination]
			l.holdAll(l.plan.Load())
		}
	}
	return cmp.Or(err, s.holdAbandoned(cfg))
}

// Stop starts no more attempts, and waits for those in flight until ctx ends.
// Their outcomes are with the store when it returns nil.
func (s *Scheduler) Stop(ctx context.Context) error {
	s.configuring.Lock()
	defer s.configuring.Unlock()
	for _, l := range *s.lanes.Load() {
		l.adopt(nil)
	}
	stopped := make(chan struct{})
	go func() {
		s.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Transport returns a destination's current transport, or nil.
func (s *Scheduler) Transport(destination string) transport.Transport {
	if l := s.lane(destination); l != nil {
		if p := l.plan.Load(); p != nil {
			return p.carrier.Transport
		}
	}
	return nil
}

// Lanes returns the state of every configured destination, by name.
func (s *Scheduler) Lanes() []LaneStatus {
	var statuses []LaneStatus
	for _, l := range *s.lanes.Load() {
		if l.plan.Load() != nil {
			statuses = append(statuses, l.status())
		}
	}
	slices.SortFunc(statuses, func(a, b LaneStatus) int { return cmp.Compare(a.Destination, b.Destination) })
	return statuses
}
