// Package route decides what a connection does with a request: event patterns and jq.
//
// One step of jq can run for minutes or ask for gigabytes, and a goroutine cannot be stopped.
// So expressions run in jq processes, which are this same binary: decide.go asks, pool.go and
// process.go keep the processes, and serve.go and watch.go are what runs in them.
package route

import (
	"time"

	"holdfast/internal/webhook"
)

// Spec is a connection's routing as the user wrote it. Package lineage stores it as JSON.
type Spec struct {
	Events    []string      `json:"events,omitempty"`
	Filter    string        `json:"filter,omitempty"`
	Transform string        `json:"transform,omitempty"`
	OrderBy   string        `json:"order_by,omitempty"`
	MaxBody   int64         `json:"max_body"`   // the largest body, as sent and as decoded, that jq may read
	Timeout   time.Duration `json:"timeout_ns"` // for all of one request's expressions
}

// Input is what jq sees.
type Input struct {
	Request    *webhook.Request
	Source     string
	EventID    string
	EventType  string
	ReceivedAt time.Time
	// IDFault and TypeFault say why the event's ID or type is unknown, rather than absent. Rule.FindFaults sets them.
	IDFault, TypeFault string
}

// Decision is a rule's answer for one request.
type Decision struct {
	Filtered bool
	Output   *Output // nil without a transform
	OrderKey string  // "" when the delivery is not ordered
}

// Output is a transformed body.
type Output struct {
	ContentType string
	Body        []byte
}

// Error is a failure of one of a rule's settings, at load or on a request.
type Error struct {
	Setting string // events, filter, transform or order_by
	Message string
}

func (e *Error) Error() string { return e.Setting + ": " + e.Message }

// Cause is the wording under which the deliveries that e makes dead are grouped.
func (e *Error) Cause() string { return e.Setting + " failed" }
