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
		underOldName := stored.Before(r.At) || c.Sources[name] == nil && stored.Sub(r.At) < arriving
		if r.From == name && !r.At.Equal(renamedAt) && underOldName {
			name, renamedAt = r.To, r.At
		}
	}
	return c.Sources[name]
}

// EarlierNames returns the other names that a source has had. Another source may have one of them now.
func (c *Config) EarlierNames(source string) (names []string) {
	for _, r := range c.Past.Renames {
		now := c.SourceOf(r.From, r.At.Add(-time.Nanosecond))
		if now != nil && now.Name == source && r.From != source && !slices.Contains(names, r.From) {
			names = append(names, r.From)
		}
	}
	return names
}

// FormerNames returns the names that a source had, and that no source has now.
func (c *Config) FormerNames(source string) []string {
	return slices.DeleteFunc(c.EarlierNames(source), func(name string) bool { return c.Sources[name] != nil })
}

// LastRename returns when a source was last renamed, or the zero time.
func (p *Past) LastRename() time.Time {
	if len(p.Renames) == 0 {
		return time.Time{}
	}
	return p.Renames[len(p.Renames)-1].At
}

// NameNow returns what the renames after a time have made of a name, even if its source has since left.
func (p *Past) NameNow(name string, then time.Time) string {
	for _, r := range p.Renames {
		if r.From == name && r.At.After(then) {
			name, then = r.To, r.At
		}
	}
	return name
}
