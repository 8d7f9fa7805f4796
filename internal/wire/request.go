package wire

import (
	"strings"
	"time"
)

// Header is one header line. Credentials are masked.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Request is a request as lists show it.
type Request struct {
	ID            string    `json:"id"`
	State         string    `json:"state"`
	Unrouted      bool      `json:"unrouted,omitempty"`
	Source        string    `json:"source"`
	ReceivedAt    time.Time `json:"received_at"`
	Sender        string    `json:"sender,omitempty"`
	Method        string    `json:"method"`
	EventID       string    `json:"event_id,omitempty"`
	EventType     string    `json:"event_type,omitempty"`
	BodySize      int       `json:"body_size"`
	Reason        string    `json:"reason,omitempty"` // why it was rejected
	DuplicateOf   string    `json:"duplicate_of,omitempty"`
	Conflict      *Conflict `json:"conflict,omitempty"`
	RecoveredFrom string    `json:"recovered_from,omitempty"`
	RecoveredAs   string    `json:"recovered_as,omitempty"` // of a rejected request that has since passed
	Routes        []Route   `json:"routes"`
}

// The standings that are not states.
const (
	Recovered = "recovered"
	Paused    = "paused"
)

// Standing is the one word to show: the state, unless the request is unrouted or has been recovered.
func (r Request) Standing() string {
	switch {
	case r.Unrouted:
		return Unrouted
	case r.RecoveredAs != "":
		return Recovered
	}
	return r.State
}

// Conflict says why a request was set aside as conflicting. It stays once the request is replayed or discarded.
type Conflict struct {
	With string `json:"with"` // the earlier request
	// Differences are the first few fields that differ. There are none if the earlier request had been removed.
	Differences []string `json:"differences"`
}

// Words returns the conflict as a sentence.
func (c *Conflict) Words() string {
	if len(c.Differences) == 0 {
		return "It repeats the event ID of " + c.With + ", which was no longer stored, with another body."
	}
	return "It repeats the event ID of " + c.With + ", and differs in " + strings.Join(c.Differences, ", ") + "."
}

// Route is one of a request's deliveries, in brief.
type Route struct {
	Delivery    string `json:"delivery"`
	Connection  string `json:"connection"`
	Destination string `json:"destination"`
	State       string `json:"state"`
	Paused      bool   `json:"paused,omitempty"` // pending, at a destination that is paused
	Held        bool   `json:"held,omitempty"`   // pending, and unable to go on under the configuration
}

// Standing is the one word to show: the state, unless the delivery is held or paused.
func (r Route) Standing() string {
	switch {
	case r.Held:
		return Held
	case r.Paused:
		return Paused
	}
	return r.State
}

// ShownBody is the most bytes of a body that a view holds. The whole is fetched apart.
const ShownBody = 256 << 10

// RequestDetail is a request with what it carried.
type RequestDetail struct {
	Request
	Path          string    `json:"path"`
	Query         string    `json:"query,omitempty"` // raw, with credentials masked
	Headers       []Header  `json:"headers"`
	Body          Bytes     `json:"body"`
	BodyTruncated bool      `json:"body_truncated,omitempty"`
	BodyDropped   bool      `json:"body_dropped,omitempty"` // it was never stored
	Decoded       *Decoded  `json:"decoded,omitempty"`
	FirstArrival  time.Time `json:"first_arrival,omitzero"` // of a relayed or recovered request
	Diagnosis     []Finding `json:"diagnosis,omitempty"`    // of a rejected request, under today's configuration
}

// Finding is one thing that explains a rejection.
type Finding struct {
	Code string `json:"code"`
	Text string `json:"text"`
}

// Trace is all that is known about an event: its requests, duplicates and recoveries, oldest first.
type Trace struct {
	Requests []TracedRequest `json:"requests"`
	// Truncated says that there are more duplicates, which a list by event_id reaches.
	Truncated bool `json:"truncated,omitempty"`
}

// TracedRequest is a request with each connection's decision and attempts. Of
// several requests, the first, the accepted and the one asked for have their Body.
type TracedRequest struct {
	RequestDetail
	Deliveries []DeliveryDetail `json:"deliveries"`
}

// Export asks for requests as JSON Lines, oldest first.
type Export struct {
	Filter
	Credentials bool // leave credential headers and parameters unmasked
}

// Exported is one line of an export.
type Exported struct {
	ID            string           `json:"id"`
	State         string           `json:"state"`
	Source        string           `json:"source"`
	ReceivedAt    time.Time        `json:"received_at"`
	FirstArrival  time.Time        `json:"first_arrival,omitzero"`
	Sender        string           `json:"sender,omitempty"`
	EventID       Bytes            `json:"event_id,omitempty"`
	EventType     Bytes            `json:"event_type,omitempty"`
	Reason        string           `json:"reason,omitempty"`
	DuplicateOf   string           `json:"duplicate_of,omitempty"`
	ConflictsWith string           `json:"conflicts_with,omitempty"`
	RecoveredFrom string           `json:"recovered_from,omitempty"`
	Method        string           `json:"method"`
	Path          Bytes            `json:"path"`
	Query         Bytes            `json:"query"`
	Headers       []ExportedHeader `json:"headers"`
	Body          Bytes            `json:"body"`
	BodyDropped   bool             `json:"body_dropped,omitempty"`
	Masked        bool             `json:"masked,omitempty"` // a credential in this line was masked
}

// ExportedHeader is one header line, byte for byte.
type ExportedHeader struct {
	Name  Bytes `json:"name"`
	Value Bytes `json:"value"`
}
