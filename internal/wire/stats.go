package wire

import "time"

// Period is how far back statistics reach.
type Period string

// The periods.
const (
	Hour Period = "hour" // 60 steps of a minute
	Day  Period = "day"  // 96 steps of 15 minutes
	Week Period = "week" // 168 steps of an hour
)

// Stats is the recent traffic of all sources and destinations, without
// Holdfast's own alerts. It is a few seconds behind.
type Stats struct {
	Period      Period      `json:"period"`
	StepSeconds Seconds     `json:"step_seconds"`
	Steps       []StatsStep `json:"steps"` // oldest first, without gaps; the last is still filling
	Total       Traffic     `json:"total"`

	// FirstAttempts counts the deliveries that were tried for the first time.
	// FirstAttemptRate is the share of them, from 0 to 1, that succeeded at once, or 0 if there were none.
	FirstAttempts    int64   `json:"first_attempts"`
	FirstAttemptRate float64 `json:"first_attempt_rate"`
	// Latency is from receipt to delivery. It leaves out replays.
	Latency Latency `json:"latency"`
}

// StatsStep is the traffic of one step.
type StatsStep struct {
	Start time.Time `json:"start"`
	Traffic
}

// Traffic counts what happened in some time.
type Traffic struct {
	Accepted  int64 `json:"accepted"`  // requests
	Delivered int64 `json:"delivered"` // deliveries
	Retried   int64 `json:"retried"`   // attempts that failed and are to be made again
	Dead      int64 `json:"dead"`      // deliveries
}

// Latency gives percentiles to within an eighth. They are 0 when Count is.
type Latency struct {
	Count int64   `json:"count"`
	P50   Seconds `json:"p50_seconds"`
	P95   Seconds `json:"p95_seconds"`
	P99   Seconds `json:"p99_seconds"`
}
