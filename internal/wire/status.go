package wire

import "time"

// Status is the gateway at one moment.
type Status struct {
	Healthy   bool      `json:"healthy"` // a request could be made durable now
	Problem   string    `json:"problem,omitempty"`
	Version   string    `json:"version"`
	Time      time.Time `json:"time"`
	StartedAt time.Time `json:"started_at"`

	Requests   map[string]int64 `json:"requests"`   // by state, zeros included
	Deliveries map[string]int64 `json:"deliveries"` // by state, zeros included
	Unrouted   int64            `json:"unrouted"`   // of the accepted
	Held       int64            `json:"held"`       // of the pending

	Sources      []SourceStatus      `json:"sources"`      // by name
	Destinations []DestinationStatus `json:"destinations"` // by name
	Jobs         []Job               `json:"jobs"`         // unfinished
	Certificates []Certificate       `json:"certificates,omitempty"`

	Troubles []Trouble `json:"troubles"` // the most pressing first
	Alerts   []Alert   `json:"alerts"`   // of those troubles that have raised one
	Disk     Disk      `json:"disk,omitzero"`
	Holes    []Hole    `json:"holes,omitempty"` // oldest first, dismissed or not
}

// Source returns the source of that name, or the zero one.
func (s *Status) Source(name string) SourceStatus {
	return find(s.Sources, func(source SourceStatus) bool { return source.Name == name })
}

// Destination returns the destination of that name, or the zero one.
func (s *Status) Destination(name string) DestinationStatus {
	return find(s.Destinations, func(d DestinationStatus) bool { return d.Name == name })
}

// SourceStatus is one source.
type SourceStatus struct {
	Name        string           `json:"name"`
	Provider    string           `json:"provider,omitempty"`
	Removed     bool             `json:"removed,omitempty"`    // from the configuration, with requests still stored
	RenamedTo   string           `json:"renamed_to,omitempty"` // of one that was removed
	Requests    map[string]int64 `json:"requests"`
	Unrouted    int64            `json:"unrouted"`
	LastRequest time.Time        `json:"last_request,omitzero"`
	LastTest    time.Time        `json:"last_test,omitzero"` // which is no last request
	Secrets     []SecretStatus   `json:"secrets,omitempty"`  // in the configuration's order
	Pull        *PullStatus      `json:"pull,omitempty"`
}

// SecretStatus says whether one of a source's secrets is still in use.
type SecretStatus struct {
	Number      int       `json:"number"` // from 1
	LastMatched time.Time `json:"last_matched,omitzero"`
}

// LaneState is a destination's condition, in a word.
type LaneState string

// The conditions. The first that applies is shown.
const (
	LaneRemoved    LaneState = "removed" // from the configuration, with deliveries still stored
	LanePaused     LaneState = "paused"
	LaneDown       LaneState = "down"       // the breaker is open
	LaneThrottled  LaneState = "throttled"  // by a Retry-After
	LaneFailing    LaneState = "failing"    // the latest attempt failed
	LaneRecovering LaneState = "recovering" // slow start
	LaneOK         LaneState = "ok"
)

// DestinationStatus is one destination and its lane.
type DestinationStatus struct {
	Name       string           `json:"name"`
	State      LaneState        `json:"state"`
	URL        string           `json:"url,omitempty"`     // without credentials
	Untried    bool             `json:"untried,omitempty"` // nothing has been sent to its present address
	Deliveries map[string]int64 `json:"deliveries"`
	Held       int64            `json:"held"`
	DeadCauses []CauseCount     `json:"dead_causes,omitempty"` // the commonest first
	HeldGroups []HeldGroup      `json:"held_groups,omitempty"` // by connection
	InFlight   int              `json:"in_flight"`
	// OldestPending is the time since the oldest pending delivery's request arrived.
	OldestPending  Seconds   `json:"oldest_pending_seconds"`
	PausedAt       time.Time `json:"paused_at,omitzero"`
	DownSince      time.Time `json:"down_since,omitzero"`
	NextProbe      time.Time `json:"next_probe,omitzero"`
	ThrottledUntil time.Time `json:"throttled_until,omitzero"`
	LastSuccess    time.Time `json:"last_success,omitzero"`
	LastFailure    time.Time `json:"last_failure,omitzero"`
	LastCause      string    `json:"last_cause,omitempty"`
	Failing        int       `json:"failing,omitempty"`      // attempts since the last success
	FailingSince   time.Time `json:"failing_since,omitzero"` // the first of those
}

// Disk is the room that the data folder takes and has, in bytes.
type Disk struct {
	Used     int64 `json:"used"`
	Free     int64 `json:"free"`
	MaxSize  int64 `json:"max_size,omitempty"`
	Reserve  int64 `json:"reserve"`
	Headroom int64 `json:"headroom"` // that may still be written before a limit is met
}

// Lanes names the destinations that a pause or resume applied to.
type Lanes struct {
	Destinations []string `json:"destinations"`
}

// Reloaded has nothing to tell, since a reload applies the whole file or is refused.
type Reloaded struct{}

// LoginLink opens the console once.
type LoginLink struct {
	Path      string    `json:"path"` // with its query, under the admin listener's URL
	ExpiresAt time.Time `json:"expires_at"`
}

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
