package scheduler

import (
	"cmp"
	"slices"
	"time"

	"holdfast/internal/event"
)

// LaneStatus is the live state of one destination. Its counts are the store's. Times are on the wall clock.
type LaneStatus struct {
	Destination    string
	InFlight       int
	Routing        bool      // expressions are being run
	PausedAt       time.Time // zero unless paused
	DownSince      time.Time // zero unless the breaker is open
	NextProbe      time.Time
	SlowStart      bool
	ThrottledUntil time.Time // the end of the wait that a Retry-After asked for
	Recent
}

// Recent is how a destination has fared since the process started.
type Recent struct {
	LastSuccess time.Time
	LastFailure time.Time
	LastCause   string
	// Failing counts the attempts that have failed since the last success.
	Failing int
}

// Busy reports whether the lane is at work, as opposed to waiting for time to pass.
func (s LaneStatus) Busy() bool { return s.InFlight > 0 || s.Routing }

// Observer hears what the lanes have stored. It is called on the store's writer, and must not block.
type Observer interface {
	// Attempted tells of d's latest attempt. received is when its request reached this node.
	Attempted(d *event.Delivery, received time.Time)
	// Ended tells of a delivery that became filtered or dead without an attempt.
	Ended(d *event.Delivery)
}

type history struct {
	Recent
	delivered time.Time // LastSuccess, on the clock of pause.age
}

func (h *history) add(v *verdict, wall, age time.Time) {
	if v.delivered {
		h.LastSuccess, h.Failing, h.delivered = wall, 0, age
	} else {
		h.LastFailure, h.Failing, h.LastCause = wall, h.Failing+1, v.cause
	}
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

// Stalls returns, by connection, why expressions cannot be run for a destination.
func (s *Scheduler) Stalls(destination string) map[string]error {
	stalls := map[string]error{}
	if l := s.configured(destination); l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		for connection, r := range l.routers() {
			if r.failure != nil {
				stalls[connection] = r.failure
			}
		}
	}
	return stalls
}

// Age returns how much of its destination's max_age a pending delivery has spent.
func (s *Scheduler) Age(d *event.Delivery) time.Duration {
	l, until := s.configured(d.Destination), s.store.Now()
	if l == nil || d.Budget.Since.IsZero() {
		return 0
	}
	if p := l.plan.Load(); p != nil && p.OnDemand && d.Due.Before(until) {
		until = d.Due // since then, no consumer has asked
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pause.age(s.store.Running, until).Sub(d.Budget.Since)
}

func (l *lane) routers() map[string]*router {
	if l.window == nil {
		return nil
	}
	return l.window.routers
}

func (l *lane) status() LaneStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	wall, now := l.clock.Now(), l.clock.Uptime()
	s := LaneStatus{
		Destination: l.name, InFlight: l.workers.busy - l.workers.awaiting, Routing: l.sorting,
		PausedAt: l.store.Wall(l.pause.Since), SlowStart: l.pace.slowUntil > now, Recent: l.history.Recent,
	}
	for _, r := range l.routers() {
		s.Routing = s.Routing || r.running
	}
	if l.breaker.open() {
		untried, inTurn := l.breaker.nextDraws(true)
		s.DownSince = l.store.Restate(l.breaker.downSince)
		s.NextProbe = wall.Add(max(min(untried, inTurn), l.pace.waitUntil, now) - now)
	}
	if l.pace.waitUntil > now {
		s.ThrottledUntil = wall.Add(l.pace.waitUntil - now)
	}
	return s
}
