// Package event is the domain: requests, their deliveries, and every change of
// state that a delivery can make. It does no I/O.
package event

import "time"

// DeliveryState is where a delivery stands. The values are stored.
type DeliveryState uint8

// The states.
const (
	Pending DeliveryState = iota + 1
	Delivered
	Dead
	Filtered
	Discarded
)

func (s DeliveryState) String() string {
	return [...]string{"", "pending", "delivered", "dead", "filtered", "discarded"}[s]
}

// Stage is what a pending delivery waits for. The values are stored.
type Stage uint8

// The stages.
const (
	Queued    Stage = iota + 1 // its first turn, in arrival order
	Scheduled                  // its Due time
	Blocked                    // an earlier delivery of its order key; only the store sets this
	Held                       // its connection to return to the configuration
)

func (s Stage) String() string {
	return [...]string{"", "queued", "scheduled", "blocked", "held"}[s]
}

// CauseEventType is the Cause of a delivery that its connection's event patterns left out.
const CauseEventType = "event type not selected"

// Delivery is one request on one connection.
type Delivery struct {
	ID          DeliveryID
	Source      string
	Connection  string
	Destination string

	State     DeliveryState
	Stage     Stage
	Due       time.Time // on the store's clock; see Store.Wall
	ChangedAt time.Time // on the wall clock; the store sets it

	// Cause is a short, fixed wording of the latest failure, or of why it was
	// filtered or discarded. Dead letters are grouped by it. Detail says more.
	Cause  string
	Detail string
	Safety Safety // the worst over all attempts

	Routed      bool // its connection's expressions have run, and never run again
	Transformed bool // Output holds the body to send
	OrderKey    string

	Replay     bool
	Replaces   DeliveryID
	ReplacedBy DeliveryID
	Job        string // whose totals its next ending counts towards

	Budget Budget
	Last   Attempt // Number is 0 before the first

	Size int64 // its request's, while it is unfinished; the store sets it
}

// Budget is what the retry policy has spent. A retry by an operator zeroes it.
type Budget struct {
	Attempts int
	Since    time.Time     // first attempt, on a clock that stops while the destination is paused
	Delay    time.Duration // that the policy last chose
	// Refused holds the fingerprints of the source's secrets that the destination
	// has turned down while others remain to be tried, separated by spaces.
	Refused string
}

// Unfinished reports whether d is still to be delivered, or to be decided by a person.
func (d *Delivery) Unfinished() bool { return d.State == Pending || d.State == Dead }

// InDoubt reports whether d is a dead letter that may have been delivered or discarded before some damage.
func (d *Delivery) InDoubt() bool { return d.State == Dead && d.Cause == CauseRecordLost }
