package wire

// Try asks what a connection would do with a request, stored or supplied. Nothing is sent or stored.
type Try struct {
	Connection string `json:"connection,omitempty"` // may be left out when expressions are given
	// These replace the connection's own for this try; "" takes one away.
	Filter    *string `json:"filter,omitempty"`
	Transform *string `json:"transform,omitempty"`
	OrderBy   *string `json:"order_by,omitempty"`

	RequestID string           `json:"request_id,omitempty"` // or the ID of one of its deliveries
	Request   *SuppliedRequest `json:"request,omitempty"`
}

// SuppliedRequest is a request that is not in the store. It is not verified.
type SuppliedRequest struct {
	Headers   []Header `json:"headers,omitempty"`
	Query     string   `json:"query,omitempty"`
	Body      Bytes    `json:"body"`
	EventID   string   `json:"event_id,omitempty"`
	EventType string   `json:"event_type,omitempty"`
}

// OtherSource is the State of a Try on a request that the connection's source did not get.
const OtherSource = "other_source"

// Tried is the answer to a Try.
type Tried struct {
	// State is RuleState, unless the request would never come to the rules. It is then
	// the request's state, such as rejected or duplicate, or OtherSource, and Reason says it in words.
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	// RuleState is the delivery that the rules make of it: pending (it would be sent), filtered or dead.
	RuleState   string  `json:"rule_state"`
	Setting     string  `json:"setting,omitempty"` // that filtered it or failed: events, filter, transform or order_by
	Message     string  `json:"message,omitempty"`
	Destination string  `json:"destination,omitempty"`
	OrderKey    string  `json:"order_key,omitempty"`
	Output      *Output `json:"output,omitempty"` // nil when the body would go as it came
}

// Withheld says to a person why the request would never come to the rules, and what they make of it.
// It is "" if it would.
func (t Tried) Withheld() string {
	if t.Reason == "" {
		return ""
	}
	rules := "The rules alone let it through."
	if t.RuleState != Pending {
		rules = "The rules alone make it " + t.RuleState + ", by " + t.Setting + ": " + t.Message
	}
	return "It would not be sent: " + t.Reason + ". " + rules
}

// TestEvent is what a test event holds. The zero value is a sample with a fresh ID, whose type is plainly a test's.
type TestEvent struct {
	// EventType has to agree with a Body from which the source reads the type.
	EventType string `json:"event_type,omitempty"`
	Body      Bytes  `json:"body,omitempty"`
}

// Sent is what a source answered to a test event.
type Sent struct {
	Status    int    `json:"status"`
	RequestID string `json:"request_id,omitempty"`
	Repeat    string `json:"repeat,omitempty"` // Duplicate or Conflicting, if it was stored as one
}
