package wal

import (
	"encoding/binary"
	"fmt"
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
	// Request lacks its Body when read from the store, until LoadBody.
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

	bodyKey ID    // of a body stored in chunks
	size    int64 // about how much room it takes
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

// A request's value is the envelope's length in four bytes, the envelope, and
// then a small body, compressed. Listing reads the envelope alone.
const envelopeLengthSize = 4

// keysAndEnvelope is about what a request takes beyond its head and body.
const keysAndEnvelope = 256

func (r *Request) encodeEnvelope(e *encoder) {
	*e = append(*e, make([]byte, envelopeLengthSize)...)
	e.uint(uint64(r.State))
	e.flags(r.BodyDropped, r.CredentialRemoved, r.NeedsRoute, r.Conflicted, r.Plausible)
	for _, s := range [...]string{r.Source, r.Sender, r.EventID, r.EventType, r.Reason, r.Secret, r.Credential, r.PublicURL, r.Method, r.Path, r.Query} {
		e.text(s)
	}
	e.time(r.ReceivedAt)
	e.time(r.FirstArrival)
	e.id(r.Original)
	e.id(r.RecoveredFrom)
	e.id(r.bodyKey)
	e.uint(uint64(r.BodySize))
	e.uint(uint64(len(r.Routes)))
	for _, route := range r.Routes {
		e.text(route.Connection)
		e.text(route.Destination)
		e.flags(route.Filtered)
	}
	e.headers(r.Headers)
	e.uint(r.EventDigest)
	e.uint(uint64(len(r.Differences)))
	for _, field := range r.Differences {
		e.text(field)
	}
	e.int(r.size)
	binary.BigEndian.PutUint32(*e, uint32(len(*e)-envelopeLengthSize))
}

// splitRequest cuts a request's value into its envelope and its compressed body.
func splitRequest(value []byte) (envelope, body []byte) {
	if len(value) < envelopeLengthSize {
		return nil, nil
	}
	size, rest := binary.BigEndian.Uint32(value), value[envelopeLengthSize:]
	if uint64(size) > uint64(len(rest)) {
		return nil, nil
	}
	return rest[:size], rest[size:]
}

func decodeRequest(id ID, value []byte) (*Request, error) {
	envelope, _ := splitRequest(value)
	d := decoder{rest: string(envelope)}
	r := &Request{ID: id, State: RequestState(d.uint())}
	d.flags(&r.BodyDropped, &r.CredentialRemoved, &r.NeedsRoute, &r.Conflicted, &r.Plausible)
	for _, s := range [...]*string{&r.Source, &r.Sender, &r.EventID, &r.EventType, &r.Reason, &r.Secret, &r.Credential, &r.PublicURL, &r.Method, &r.Path, &r.Query} {
		*s = d.text()
	}
	r.ReceivedAt, r.FirstArrival = d.time(), d.time()
	r.Original, r.RecoveredFrom, r.bodyKey = d.id(), d.id(), d.id()
	r.BodySize = int(d.uint())
	for range d.count() {
		route := Route{Connection: d.text(), Destination: d.text()}
		d.flags(&route.Filtered)
		r.Routes = append(r.Routes, route)
	}
	r.Headers = d.headers()
	if d.rest != "" { // format 1 ends here
		r.EventDigest = d.uint()
		for range d.count() {
			r.Differences = append(r.Differences, d.text())
		}
	}
	if d.rest != "" {
		r.size = d.int()
	} else if r.size = int64(keysAndEnvelope + len(value)); !r.bodyKey.IsZero() {
		r.size += int64(r.BodySize)
	}
	if d.err != nil || r.State < Accepted || r.State > Conflicting || r.BodySize < 0 {
		return nil, fmt.Errorf("request %s: %w", id, ErrDamaged)
	}
	return r, nil
}

// NewDelivery returns the delivery on r's nth route as it is before anything happens to it.
func (r *Request) NewDelivery(n int) Delivery {
	return r.Routes[n].newDelivery(DeliveryID{r.ID, uint32(n)}, r.Source, r.ReceivedAt, r.size)
}

func (route Route) newDelivery(id DeliveryID, source string, received time.Time, size int64) Delivery {
	d := Delivery{
		ID: id, Source: source, Connection: route.Connection, Destination: route.Destination,
		State: Pending, Stage: Queued, ChangedAt: received, size: size,
	}
	if route.Filtered {
		d.State, d.Stage, d.Cause, d.size = Filtered, 0, CauseEventType, 0
	} else if f := route.Failure; f != nil {
		d.State, d.Stage, d.Cause, d.Detail = Dead, 0, f.Cause, f.Detail
	}
	return d
}
