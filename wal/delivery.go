package wal

import (
	"fmt"
	"time"
)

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

	size int64 // its request's, while it is unfinished. Format 1 lacks it.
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

// Revive makes d pending again with a fresh budget, due at the given time on the store's clock.
func (d *Delivery) Revive(due time.Time, job string) {
	d.State, d.Stage, d.Due, d.Budget, d.Job = Pending, Scheduled, due, Budget{}, job
}

func (d *Delivery) encode(e *encoder) {
	e.uint(uint64(d.State))
	e.uint(uint64(d.Stage))
	e.uint(uint64(d.Safety))
	e.flags(d.Routed, d.Transformed, d.Replay)
	for _, s := range [...]string{d.Source, d.Connection, d.Destination, d.Cause, d.Detail, d.OrderKey, d.Job} {
		e.text(s)
	}
	e.time(d.Due)
	e.time(d.ChangedAt)
	e.delivery(d.Replaces)
	e.delivery(d.ReplacedBy)
	e.uint(uint64(d.Budget.Attempts))
	e.time(d.Budget.Since)
	e.duration(d.Budget.Delay)
	d.Last.encode(e)
	if d.Budget.Refused != "" || d.size != 0 {
		e.text(d.Budget.Refused)
		e.int(d.size)
	}
}

func decodeDelivery(id DeliveryID, value []byte) (Delivery, error) {
	in := decoder{rest: string(value)}
	d := Delivery{ID: id, State: DeliveryState(in.uint()), Stage: Stage(in.uint()), Safety: Safety(in.uint())}
	in.flags(&d.Routed, &d.Transformed, &d.Replay)
	for _, s := range [...]*string{&d.Source, &d.Connection, &d.Destination, &d.Cause, &d.Detail, &d.OrderKey, &d.Job} {
		*s = in.text()
	}
	d.Due, d.ChangedAt = in.time(), in.time()
	d.Replaces, d.ReplacedBy = in.delivery(), in.delivery()
	d.Budget = Budget{Attempts: int(in.uint()), Since: in.time(), Delay: in.duration()}
	d.Last = decodeAttempt(&in)
	if in.rest != "" {
		d.Budget.Refused = in.text()
	}
	if in.rest != "" {
		d.size = in.int()
	}
	if in.err != nil || d.State < Pending || d.State > Discarded || d.Stage > Held || d.Safety > MaybeProcessed {
		return Delivery{}, fmt.Errorf("delivery %s: %w", id, ErrDamaged)
	}
	return d, nil
}
