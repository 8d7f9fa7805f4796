package wire

import "time"

// Safety says whether sending a failed delivery again can repeat its effect.
type Safety string

// The levels, by growing risk.
const (
	NeverReached   Safety = "never_reached"
	Refused        Safety = "refused"
	MaybeProcessed Safety = "maybe_processed"
)

var safetyWords = map[Safety]string{
	NeverReached:   "never reached the destination",
	Refused:        "refused by the destination",
	MaybeProcessed: "may have been processed",
}

// Words says it to a person.
func (s Safety) Words() string { return safetyWords[s] }

// Delivery is a delivery as lists show it.
type Delivery struct {
	ID    string `json:"id"`
	State string `json:"state"`
	Stage string `json:"stage,omitempty"` // when pending: queued, scheduled, blocked or held
	// Pending, at a destination that is paused; there is then no NextAttempt.
	Paused      bool      `json:"paused,omitempty"`
	Hold        *Hold     `json:"hold,omitempty"` // pending or dead, and unable to go on under the configuration
	Request     string    `json:"request"`
	Source      string    `json:"source"`
	Connection  string    `json:"connection"`
	Destination string    `json:"destination"`
	EventID     string    `json:"event_id,omitempty"`
	EventType   string    `json:"event_type,omitempty"`
	ReceivedAt  time.Time `json:"received_at"`
	ChangedAt   time.Time `json:"changed_at"`
	NextAttempt time.Time `json:"next_attempt,omitzero"`

	AttemptCount int    `json:"attempt_count"`
	Status       int    `json:"status,omitempty"` // of the latest attempt
	Cause        string `json:"cause,omitempty"`
	Detail       string `json:"detail,omitempty"`
	// Unless delivered or filtered; over all the event's deliveries to this destination.
	Safety Safety `json:"safety,omitempty"`

	Transformed bool   `json:"transformed,omitempty"`
	OrderKey    string `json:"order_key,omitempty"`
	Replay      bool   `json:"replay,omitempty"`
	Replaces    string `json:"replaces,omitempty"`
	ReplacedBy  string `json:"replaced_by,omitempty"`
	Job         string `json:"job,omitempty"`
}

// Standing is the one word to show: the state, unless the delivery is held or paused.
func (d Delivery) Standing() string {
	held := d.State == Pending && (d.Stage == Held || d.Hold != nil)
	return Route{State: d.State, Paused: d.Paused, Held: held}.Standing()
}

// DeliveryDetail is a delivery with its history.
type DeliveryDetail struct {
	Delivery
	// Attempts are oldest first. Of a very long history they are the first and the latest.
	Attempts        []Attempt `json:"attempts"`
	AttemptsOmitted int       `json:"attempts_omitted,omitempty"`
	Output          *Output   `json:"output,omitempty"`
}

// Output is the result of a transform.
type Output struct {
	ContentType string `json:"content_type"`
	Size        int    `json:"size"`
	Body        Bytes  `json:"body"`
	Truncated   bool   `json:"truncated,omitempty"`
}

// Attempt is one try at a delivery.
type Attempt struct {
	Number          int       `json:"number"`
	Start           time.Time `json:"start"`
	Delay           Seconds   `json:"delay_seconds"` // since the attempt before, or since arrival
	Duration        Seconds   `json:"duration_seconds"`
	Probe           bool      `json:"probe,omitempty"`
	Status          int       `json:"status,omitempty"`
	Failure         string    `json:"failure,omitempty"` // its kind, when there is no status
	Error           string    `json:"error,omitempty"`
	Headers         []Header  `json:"headers,omitempty"`
	Body            Bytes     `json:"body,omitempty"`
	ResponseDropped bool      `json:"response_dropped,omitempty"`
	Decision        string    `json:"decision"` // the state it led to; pending means another try
	Why             string    `json:"why,omitempty"`
	NextDelay       Seconds   `json:"next_delay_seconds,omitempty"`
	RetryAfter      bool      `json:"retry_after,omitempty"` // NextDelay was the destination's wish
}

// Seconds is a length of time.
type Seconds float64

// Duration converts s.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// DeadLetters are the dead deliveries, in groups, largest first.
type DeadLetters struct {
	Total  int64       `json:"total"`
	Groups []DeadGroup `json:"groups"`
}

// DeadGroup is one destination's dead letters with one cause.
type DeadGroup struct {
	Destination string    `json:"destination"`
	Cause       string    `json:"cause"`
	Count       int64     `json:"count"`
	Oldest      time.Time `json:"oldest"` // by arrival
	Newest      time.Time `json:"newest"`
	// Safety is the worst among the Checked newest of them.
	Safety  Safety         `json:"safety"`
	Checked int            `json:"checked"`
	Sample  DeliveryDetail `json:"sample"` // the newest, with its latest attempt alone
}

// Filter selects the group.
func (g DeadGroup) Filter() Filter {
	return Filter{State: Dead, Destination: g.Destination, Cause: g.Cause}
}

// Hold is why a pending or dead delivery cannot go on, and the ways out.
type Hold struct {
	Reason string `json:"reason"` // a clause, such as "destination app has left the configuration"
	// The change after which it goes on as it would have, such as "put destination app back".
	Remedy   string `json:"remedy"`
	ReplayTo string `json:"replay_to,omitempty"` // the destination that a replay would send it to, if a replay can
}

// Advice words the ways out. them is "it" or "them".
func (h *Hold) Advice(them string) string {
	advice := "To send " + them + " as before, " + h.Remedy + ". Otherwise "
	if h.ReplayTo != "" {
		advice += "replay " + them + " to " + h.ReplayTo + ", or "
	}
	return advice + "discard " + them + "."
}

// HeldGroup is a destination's held deliveries of one connection, with the hold of the earliest.
type HeldGroup struct {
	Connection string `json:"connection"`
	Count      int64  `json:"count"`
	Hold
}
