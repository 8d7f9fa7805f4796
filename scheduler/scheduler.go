// Package scheduler delivers what the log holds, with one lane per destination.
//
// The disk is the queue. A lane keeps only a bounded window of it in memory (window.go), and whatever is there
// is a hint. An item that is due passes its connection's router, if that has expressions (round.go). When the
// pause, the breaker and the pace allow, it is claimed (claims.go) and given to a worker (worker.go), which checks
// it against the store and sends it. Its fate is then stored, and the claim released (fate.go).
package scheduler

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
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

// services are what all lanes share.
type services struct {
	store    *wal.Store
	clock    clock.Clock
	log      *slog.Logger
	random   *rand.Rand // used only on the store's writer
	observer Observer

	handedOver  atomic.Int64 // see handover
	largeBodies largeBodies
	running     sync.WaitGroup
}

// Scheduler runs the lanes.
type Scheduler struct {
	services
	newTransport func(*config.Destination) transport.Transport

	// lanes is replaced, never changed. A lane outlives its destination, without a plan.
	lanes       atomic.Pointer[map[string]*lane]
	configuring sync.Mutex
	pausing     sync.Mutex // a lane's pause changes only under both this and its own mu
}

// New returns a scheduler that delivers nothing until it is configured.
func New(o Options) (*Scheduler, error) {
	s := &Scheduler{newTransport: o.Transport}
	s.store, s.clock, s.log, s.observer = o.Store, o.Clock, o.Log, o.Observer
	s.random = cmp.Or(o.Random, rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())))
	s.largeBodies.byID = map[event.ID]*largeBody{}
	s.lanes.Store(&map[string]*lane{})
	return s, o.Store.Watch(watcher{s})
}

// configured returns a destination's lane, or nil if it is not in the configuration.
func (s *Scheduler) configured(destination string) *lane {
	if l := (*s.lanes.Load())[destination]; l != nil && l.plan.Load() != nil {
		return l
	}
	return nil
}

type watcher struct{ *Scheduler }

func (w watcher) Queued(id event.DeliveryID, r *event.Request) {
	route := &r.Routes[id.N]
	if l := (*w.lanes.Load())[route.Destination]; l != nil {
		l.hear(item{IndexEntry: wal.IndexEntry{ID: id}, connection: route.Connection, request: r})
	}
}

func (w watcher) Scheduled(destination string, e wal.IndexEntry) {
	if l := (*w.lanes.Load())[destination]; l != nil {
		l.hear(item{IndexEntry: e})
	}
}

func (w watcher) Rebuilt() {
	for _, l := range *w.lanes.Load() {
		l.reread()
	}
}

// Stop starts no more attempts, and waits for those in flight until ctx ends.
// Their outcomes are with the store when it returns nil.
func (s *Scheduler) Stop(ctx context.Context) error {
	s.configuring.Lock()
	defer s.configuring.Unlock()
	lanes := *s.lanes.Load()
	for _, l := range lanes {
		l.adopt(nil, l.left)
	}
	stopped := make(chan struct{})
	go func() {
		s.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	var err error
	for _, l := range lanes {
		err = cmp.Or(err, l.awaitStored(ctx))
	}
	return err
}

// Transport returns a destination's current transport, or nil.
func (s *Scheduler) Transport(destination string) transport.Transport {
	if l := (*s.lanes.Load())[destination]; l != nil {
		if p := l.plan.Load(); p != nil {
			return p.carrier.Transport
		}
	}
	return nil
}
