package event

import (
	"time"

	"holdfast/internal/webhook"
)

// Safety says whether sending a failed delivery again can repeat its effect.
// The values are stored, and grow with the risk.
type Safety uint8

// The levels.
const (
	NeverReached Safety = iota
	RefusedByDestination
	MaybeProcessed
)

func (s Safety) String() string {
	return [...]string{"never reached the destination", "refused by the destination", "may have been processed"}[s]
}

// Attempt is one try at a delivery.
type Attempt struct {
	Number   int
	Delay    time.Duration // since the previous attempt ended, or since arrival
	Start    time.Time     // on the wall clock
	Duration time.Duration
	Probe    bool // of an open breaker, and so not counted against max_attempts
	TimedOut bool // the destination may still be working on it

	Status  int    // of an HTTP response
	Failure string // the kind of failure, when it is not a status
	Error   string

	Headers         webhook.Headers
	Body            []byte
	ResponseDropped bool // Headers and Body went, as the history grew long

	Decision   DeliveryState // Pending means another try
	Why        string
	NextDelay  time.Duration
	RetryAfter bool // NextDelay is the destination's own wish
}

// Outcome is an attempt with what follows from it. All but Attempt is for one that failed.
type Outcome struct {
	Attempt Attempt
	Cause   string
	Safety  Safety
	Budget  Budget    // with this attempt charged
	Due     time.Time // of the next attempt, if there is to be one
}
