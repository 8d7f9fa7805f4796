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
	return slices.ContainsFunc(s.Troubles, func(t Trouble) bool {
		return t.Type == troubleType && t.Subject == subject
	})
}

// The types of alert, which are also the types of their events.
const (
	SourceSilent      = "source.silent"
	SourceRejecting   = "source.rejecting"
	DestinationDown   = "destination.down"
	DeliveryDead      = "delivery.dead"
	BacklogOld        = "backlog.old"
	DiskLow           = "disk.low"
	IngestUnavailable = "ingest.unavailable"
	StorageDamaged    = "storage.damaged"
)

// Alert is trouble that has not been resolved.
type Alert struct {
	Type    string    `json:"type"`
	Subject string    `json:"subject"`
	Text    string    `json:"text"`
	Since   time.Time `json:"since"`
}

// Alerted reports whether there is an alert of a type about a subject.
func (s *Status) Alerted(alertType, subject string) bool {
	return slices.ContainsFunc(s.Alerts, func(a Alert) bool { return a.Type == alertType && a.Subject == subject })
}

// Hole is a part of the log that damage has destroyed.
type Hole struct {
	From        time.Time        `json:"from,omitzero"` // when its requests arrived
	To          time.Time        `json:"to,omitzero"`
	Events      int64            `json:"events"`
	AtLeast     bool             `json:"at_least,omitempty"` // the counts were hit too
	Undelivered int64            `json:"undelivered"`        // of the events
	Sources     map[string]int64 `json:"sources,omitempty"`  // the events, by source
	Text        string           `json:"text"`
}
