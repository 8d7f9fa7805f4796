package config

import (
	"slices"
	"time"

	"holdfast/internal/route"
)

// Past is what stored requests need to know of earlier configurations. Package lineage keeps it.
type Past struct {
	Renames []Rename // oldest first
	// Rules are those that connections last had before they were given another source or destination.
	Rules map[Leg]*route.Rule
}

// Rename is a source's change of name.
type Rename struct {
	From string    `json:"from"`
	To   string    `json:"to"`
	At   time.Time `json:"at"` // on the store's clock
}

// Leg is a connection between one source and one destination.
type Leg struct {
	Connection  string `json:"connection"`
	Source      string `json:"source"`
	Destination string `json:"destination"`
}

// Leg returns what c joins.
func (c *Connection) Leg() Leg { return Leg{c.Name, c.Source, c.Destination} }

// arriving is how long after a rename a request that began before it may still be stored under the old name.
const arriving = 10 * time.Minute

// SourceOf returns the source that had the given name when a request was stored, or nil if it has left.
func (c *Config) SourceOf(name string, stored time.Time) *Source {
	var renamedAt time.Time // two sources may swap their names at one time
	for _, r := range c.Past.Renames {
		if r.From == name && !r.At.Equal(renamedAt) && (stored.Before(r.At) || c.Sources[name] == nil && stored.Sub(r.At) < arriving) {
			name, renamedAt = r.To, r.At
		}
	}
	return c.Sources[name]
}

// FormerNames returns the names that a source had, and that no source has now.
func (c *Config) FormerNames(source string) (names []string) {
	for _, r := range c.Past.Renames {
		now := c.SourceOf(r.From, r.At.Add(-time.Nanosecond))
		if now != nil && now.Name == source && c.Sources[r.From] == nil && !slices.Contains(names, r.From) {
			names = append(names, r.From)
		}
	}
	return names
}
