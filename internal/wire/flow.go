package wire

import "slices"

// Flow is the running configuration, without its secrets. Each list is sorted by name.
type Flow struct {
	Sources      []Source      `json:"sources"`
	Connections  []Connection  `json:"connections"`
	Destinations []Destination `json:"destinations"`
	// IngestURL is where the server's own machine reaches the ingest listener, whatever public_url says.
	IngestURL string `json:"ingest_url"`
}

// Source is one way in.
type Source struct {
	Name         string  `json:"name"`
	Provider     string  `json:"provider"`
	BuiltIn      bool    `json:"built_in,omitempty"` // Holdfast's own alerts
	URL          string  `json:"url,omitempty"`      // to give the provider
	PullsFrom    string  `json:"pulls_from,omitempty"`
	Secrets      int     `json:"secrets"`
	MaxBody      int64   `json:"max_body"`
	DedupeWindow Seconds `json:"dedupe_window_seconds"`
	ExpectEvery  Seconds `json:"expect_every_seconds,omitempty"`
}

// Connection joins a source to a destination.
type Connection struct {
	Name        string   `json:"name"`
	Source      string   `json:"source"`
	Destination string   `json:"destination"`
	Events      []string `json:"events,omitempty"`
	Filter      string   `json:"filter,omitempty"`
	Transform   string   `json:"transform,omitempty"`
	OrderBy     string   `json:"order_by,omitempty"`
}

// Destination is one way out.
type Destination struct {
	Name        string  `json:"name"`
	URL         string  `json:"url,omitempty"` // without credentials
	Pull        bool    `json:"pull,omitempty"`
	Timeout     Seconds `json:"timeout_seconds"`
	Concurrency int     `json:"concurrency"`
	Rate        float64 `json:"rate,omitempty"`
	Breaker     bool    `json:"breaker"`
	Sign        string  `json:"sign"`
	MaxAge      Seconds `json:"max_age_seconds"`
	MaxAttempts int     `json:"max_attempts,omitempty"`
}

// Source returns the source of that name, or the zero one.
func (f Flow) Source(name string) Source {
	return find(f.Sources, func(s Source) bool { return s.Name == name })
}

// Connection returns the connection of that name, or the zero one.
func (f Flow) Connection(name string) Connection {
	return find(f.Connections, func(c Connection) bool { return c.Name == name })
}

// From returns a source's connections.
func (f Flow) From(source string) []Connection {
	return slices.DeleteFunc(slices.Clone(f.Connections), func(c Connection) bool { return c.Source != source })
}

func find[T any](items []T, wanted func(T) bool) (found T) {
	if i := slices.IndexFunc(items, wanted); i >= 0 {
		found = items[i]
	}
	return found
}
