package event

import (
	"time"

	"holdfast/internal/webhook"
)

// RequestState is the verdict on a request. The values are stored.
type RequestState uint8

// The verdicts.
const (
	Accepted RequestState = iota + 1
	Duplicate
	Handshake
	Rejected
	// Conflicting repeats an event with other content. It waits for a person, and then becomes Accepted or Duplicate.
	Conflicting
)

func (s RequestState) String() string {
	return [...]string{"", "accepted", "duplicate", "handshake", "rejected", "conflicting"}[s]
}

// Request is what arrived. Once appended it never changes, except to leave the state Conflicting.
type Request struct {
	// Request lacks its Body when read from the store, unless that is asked for.
	webhook.Request

	ID         ID
	State      RequestState
	Source     string
	Sender     string
	ReceivedAt time.Time // on this node's wall clock
	EventID    string
	EventType  string
	Routes     []Route // an accepted request's first deliveries, by DeliveryID.N

	BodySize    int
	BodyDropped bool // a rejected request noted without its body

	Reason            string // why it was rejected
	Secret            string // fingerprint of the secret that verified it
	Credential        string // fingerprint of the credential that a rejected request presented
	CredentialRemoved bool
	Plausible         bool // a rejected request may well have been the provider's

	// NeedsRoute marks an accepted request without routes as one to keep until a person decides.
	NeedsRoute bool

	// EventDigest is the same on every node that takes this event. It is 0 if no other request may pass for this one.
	EventDigest uint64
	// Conflicted says that it arrived as Conflicting, and Differences in which
	// fields. They are not known if the original had been removed by then.
	Conflicted  bool
	Differences []string

	Original      ID        // that it repeats, or conflicted with
	RecoveredFrom ID        // the rejected request that this one was verified again from
	FirstArrival  time.Time // of a relayed or recovered request
	PublicURL     string    // under which a relayed request first arrived

	BodyKey ID    // under which the store keeps a large body
	Size    int64 // about how much room it takes
}

// Route is a connection as it stood when the request arrived.
type Route struct {
	Connection  string
	Destination string
	Filtered    bool // by event type
	// Failure makes the delivery dead as it is appended. It is stored with the delivery, and not here.
	Failure *Failure
}

// Failure is the Cause and Detail of a delivery that is dead on arrival.
type Failure struct{ Cause, Detail string }

// ArrivedAt is when the provider's request first reached any Holdfast.
func (r *Request) ArrivedAt() time.Time {
	if r.FirstArrival.IsZero() {
		return r.ReceivedAt
	}
	return r.FirstArrival
}

// NewDelivery returns the delivery on r's nth route as it is before anything happens to it.
func (r *Request) NewDelivery(n int) Delivery {
	return r.Routes[n].NewDelivery(DeliveryID{r.ID, uint32(n)}, r.Source, r.ReceivedAt, r.Size)
}

// NewDelivery returns the delivery on this route as it is before anything happens to it.
func (route Route) NewDelivery(id DeliveryID, source string, received time.Time, size int64) Delivery {
	d := Delivery{
		ID: id, Source: source, Connection: route.Connection, Destination: route.Destination,
		State: Pending, Stage: Queued, ChangedAt: received, Size: size,
	}
	if route.Filtered {
		d.State, d.Stage, d.Cause, d.Size = Filtered, 0, CauseEventType, 0
	} else if f := route.Failure; f != nil {
		d.State, d.Stage, d.Cause, d.Detail = Dead, 0, f.Cause, f.Detail
	}
	return d
}
