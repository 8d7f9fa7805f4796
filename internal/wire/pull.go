package wire

import "time"

// PullStatus is how a pull source's link to its upstream is doing.
type PullStatus struct {
	Upstream    string    `json:"upstream"` // without credentials
	LastContact time.Time `json:"last_contact,omitzero"`
	// Error is why nothing is being pulled now.
	Error        string    `json:"error,omitempty"`
	FailingSince time.Time `json:"failing_since,omitzero"`
}

// CannotPull reports whether this is a pull source whose link is failing.
func (s SourceStatus) CannotPull() bool { return s.Pull != nil && s.Pull.Error != "" }
