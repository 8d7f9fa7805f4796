package wire

import (
	"net/url"
	"strconv"
	"strings"
	"time"
)

// The states. A Filter also takes Unrouted, which is a kind of Accepted, and Held, which is a kind of Pending.
const (
	Accepted    = "accepted"
	Duplicate   = "duplicate"
	Conflicting = "conflicting"
	Handshake   = "handshake"
	Rejected    = "rejected"
	Unrouted    = "unrouted"

	Pending   = "pending"
	Delivered = "delivered"
	Dead      = "dead"
	Filtered  = "filtered"
	Discarded = "discarded"
	Held      = "held"
)

// RequestStates lists what a Filter takes as the state of a request.
func RequestStates() []string {
	return []string{Accepted, Duplicate, Conflicting, Handshake, Rejected, Unrouted}
}

// DeliveryStates lists what a Filter takes as the state of a delivery.
func DeliveryStates() []string { return []string{Pending, Delivered, Dead, Filtered, Discarded, Held} }

// States lists every state that a Filter takes.
func States() []string { return append(RequestStates(), DeliveryStates()...) }

// Filter is a filter as a person typed it. Every field that is set must match.
type Filter struct {
	State       string `json:"state,omitempty"`
	Source      string `json:"source,omitempty"`
	Destination string `json:"destination,omitempty"`
	Connection  string `json:"connection,omitempty"`
	EventType   string `json:"event_type,omitempty"`
	EventID     string `json:"event_id,omitempty"`
	Status      string `json:"status,omitempty"`
	Cause       string `json:"cause,omitempty"`
	Job         string `json:"job,omitempty"`
	Since       string `json:"since,omitempty"`
	Until       string `json:"until,omitempty"`
	Contains    string `json:"contains,omitempty"`
}

// FilterField is one field of a Filter, for binding to a flag, a parameter or a form.
type FilterField struct {
	Name  string // as in JSON and URLs; a flag has - for _
	Help  string
	Value *string
}

// Fields lists f's fields.
func (f *Filter) Fields() []FilterField {
	return []FilterField{
		{"state", "accepted, duplicate, conflicting, handshake, rejected or unrouted; " +
			"pending, delivered, dead, filtered, discarded or held", &f.State},
		{"source", "name of the source", &f.Source},
		{"destination", "name of the destination", &f.Destination},
		{"connection", "name of the connection", &f.Connection},
		{"event_type", "the provider's event type; * matches anything", &f.EventType},
		{"event_id", "the provider's event ID", &f.EventID},
		{"status", "answer to the latest attempt: 503, 5xx, or a kind of failure such as timeout", &f.Status},
		{"cause", "why a delivery failed, exactly as dead letters are grouped", &f.Cause},
		{"job", "ID of the job that last sent a delivery", &f.Job},
		{"since", "arrived at or after: 2h, 2027-01-02 or RFC 3339", &f.Since},
		{"until", "arrived before: 2h, 2027-01-02 or RFC 3339", &f.Until},
		{"contains", "text in the request's body, matching case", &f.Contains},
	}
}

// FilterOf is the filter whose fields have the values that get gives for their names.
func FilterOf(get func(name string) string) (f Filter) {
	for _, field := range f.Fields() {
		*field.Value = get(field.Name)
	}
	return f
}

// Values returns the fields that are set, as URL parameters.
func (f Filter) Values() url.Values {
	values := url.Values{}
	for _, field := range f.Fields() {
		if *field.Value != "" {
			values.Set(field.Name, *field.Value)
		}
	}
	return values
}

// String reads like `state=dead cause="HTTP 500"`.
func (f Filter) String() string {
	var parts []string
	for _, field := range f.Fields() {
		value := *field.Value
		if quoted := strconv.Quote(value); strings.ContainsAny(quoted, ` \`) {
			value = quoted
		}
		if value != "" {
			parts = append(parts, field.Name+"="+value)
		}
	}
	return strings.Join(parts, " ")
}

// The sizes of a page.
const (
	DefaultLimit = 50
	MaxLimit     = 1000
)

// Paging asks for one page. The zero value is the first DefaultLimit items.
type Paging struct {
	Cursor string // a Page's Next
	Limit  int
}

// List asks for a page of requests or deliveries, newest first unless OldestFirst.
type List struct {
	Filter
	Paging
	OldestFirst bool
}

// Page is part of a list. Only Complete says that the list has ended: a short or empty page does not.
type Page[T any] struct {
	Items    []T    `json:"items"`
	Next     string `json:"next,omitempty"`
	Complete bool   `json:"complete"`
	// Searching says that a search used up its slice of work before the page was full. Go on from Next.
	Searching bool      `json:"searching,omitempty"`
	Scanned   int       `json:"scanned,omitempty"`
	ScannedTo time.Time `json:"scanned_to,omitzero"` // arrival of the last request looked at
}
