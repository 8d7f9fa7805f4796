package scheduler

import (
	"time"

	"holdfast/internal/event"
)

// LaneStatus is the live state of one destination. Its counts are the store's. Times are on the wall clock.
type LaneStatus struct {
	Destination string
	InFlight    int
	Routing     bool      // expressions are being run
	PausedAt    time.Time // zero unless paused
	DownSince   time.Time // zero unless the breaker is open
	NextProbe   time.Time
	SlowStart   bool
	HeldUntil   time.Time // by a Retry-After
	LastSuccess time.Time // since the process started, as are the next three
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

func (l *lane) status() LaneStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	wall, now := l.clock.Now(), l.clock.Uptime()
	s := l.recent
	s.Destination, s.InFlight, s.PausedAt = l.name, l.inFlight-l.awaiting, l.store.Wall(l.pause.Since)
	s.Routing = l.sorting
	for _, r := range l.routers {
		s.Routing = s.Routing || r.running
	}
	s.SlowStart = l.pace.slowUntil > now
	if l.breaker.open() {
		next := l.breaker.nextProbe
		if !l.breaker.noUntried {
			next = min(next, l.breaker.nextUntried)
		}
		s.DownSince, s.NextProbe = l.store.Restate(l.breaker.downSince), wall.Add(max(next, l.pace.heldUntil, now)-now)
	}
	if l.pace.heldUntil > now {
		s.HeldUntil = wall.Add(l.pace.heldUntil - now)
	}
	return s
}
