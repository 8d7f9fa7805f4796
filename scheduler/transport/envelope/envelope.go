// Package envelope describes a request on its way from one Holdfast to a
// consumer or to another Holdfast: as JSON for the pull protocol, and as
// headers beside the body for brokers. Both forms keep every byte.
package envelope

import (
	"context"
	"time"

	"holdfast/scheduler/transport"
)

// Envelope is the original request with what its first receiver knew about it.
type Envelope = transport.Message

// Upstream holds envelopes for a pull source. Its methods may be called
// concurrently, and its errors hold no credentials.
type Upstream interface {
	// Fetch gives the answers, if any, and waits for a batch. An empty batch
	// without an error means that the upstream is there and has nothing.
	Fetch(ctx context.Context, answers []Answer) ([]Delivery, error)
	// Reply gives answers without asking for more. After an error from either
	// method the answers may be lost, and then their deliveries come again.
	Reply(ctx context.Context, answers []Answer) error
	// Close releases connections, once no call is running.
	Close()
}

// Delivery is an envelope under a lease. Unless it is answered in time it comes
// again, with the same DeliveryID and another Lease.
type Delivery struct {
	Envelope
	Lease string
	// Unreadable says why this is no envelope. Only Lease is set then, so that it can be refused.
	Unreadable error
}

// Outcome is what a consumer made of a delivery.
type Outcome int

// The outcomes. The zero value is the one that cannot lose anything.
const (
	Decline Outcome = iota // send it again later
	Ack                    // the consumer has it
	Refuse                 // never send it again
)

// Answer ends a lease.
type Answer struct {
	Lease   string
	Outcome Outcome
	Delay   time.Duration // before a declined delivery comes again; 0 leaves it to the upstream
	Reason  string        // for an operator, unless the outcome is Ack
}
