package wire

import "time"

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
