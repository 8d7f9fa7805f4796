package wire

import (
	"slices"
	"time"
)

// Severity says how pressing a trouble is.
type Severity string

// The severities.
const (
	Critical Severity = "critical" // events are not getting through
	Warning  Severity = "warning"
)

// Trouble is something that is stuck, dropped, refused, damaged or about to expire.
// All is well only while a Status has none.
type Trouble struct {
	Type     string    `json:"type"`
	Subject  string    `json:"subject"`
	Severity Severity  `json:"severity"`
	Title    string    `json:"title"` // a headline
	Text     string    `json:"text"`  // stands without the title
	Since    time.Time `json:"since,omitzero"`
	// Look and Fix are arguments for the holdfast command: one to learn more, and one that ends the trouble.
	Look []string `json:"look,omitempty"`
	Fix  []string `json:"fix,omitempty"`
	// Dismissible says that it has passed, and is listed only until someone has seen it.
	Dismissible bool `json:"dismissible,omitempty"`
}

// Name is how a trouble is named to dismiss it.
func (t Trouble) Name() string { return t.Type + ":" + t.Subject }

// Dismissed is the troubles that were taken off the list.
type Dismissed struct {
	Troubles []Trouble `json:"troubles"`
}

// Troubled reports whether there is a trouble of a type about a subject.
func (s *Status) Troubled(troubleType, subject string) bool {
	return slices.ContainsFunc(s.Troubles, func(t Trouble) bool { return t.Type == troubleType && t.Subject == subject })
}

// CauseCount is those of a destination's dead letters that have one cause.
type CauseCount struct {
	Cause string    `json:"cause"`
	Count int64     `json:"count"`
	Since time.Time `json:"since,omitzero"` // when the first of them died
	Hold  *Hold     `json:"hold,omitempty"` // why the earliest cannot be retried
}

// LaneUntried is how views show a destination that is Untried and has no trouble.
const LaneUntried LaneState = "untried"

// Condition is State as a person is shown it.
func (d DestinationStatus) Condition() LaneState {
	if d.Untried && (d.State == LaneOK || d.State == LaneRecovering) {
		return LaneUntried
	}
	return d.State
}
