package wire

import "time"

// Certificate is one that the gateway serves, or presents to a destination or an upstream.
type Certificate struct {
	Name      string    `json:"name"` // the configuration's table, such as "admin.tls"; with ACME, the domain
	ACME      bool      `json:"acme,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	NotAfter  time.Time `json:"not_after,omitzero"` // zero until ACME has obtained one
	// Replaced says that its file now holds another, which a reload would take up.
	Replaced bool `json:"replaced,omitempty"`
	// Error is why its files no longer load, or why ACME obtained none.
	Error string `json:"error,omitempty"`
}
