package scheduler

import (
	"time"

	"holdfast/wal"
)

// LaneStatus is the live state of one destination. Its counts are the store's. Times are on the wall clock.
type LaneStatus struct {
	Destination string
	InFlight    int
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

// Observer hears what the lanes have stored. It is called on the store's writer, and must not block.
type Observer interface {
	// Attempted tells of d's latest attempt. received is when its request reached this node.
	Attempted(d *wal.Delivery, received time.Time)
	// Ended tells of a delivery that became filtered or dead without an attempt.
	Ended(d *wal.Delivery)
}
