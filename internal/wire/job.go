package wire

import (
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/phrase"
)

// Kind is what a job does.
type Kind string

// The kinds.
const (
	Retry   Kind = "retry"
	Replay  Kind = "replay"
	Discard Kind = "discard"
)

// Submission asks for a retry, replay or discard, of IDs or of what a filter
// matches. With IDs, the filter may still say which of their deliveries are meant.
type Submission struct {
	Kind   Kind     `json:"kind"`
	IDs    []string `json:"ids,omitempty"` // of requests or deliveries
	Filter Filter   `json:"filter,omitzero"`
	Rate   *float64 `json:"rate,omitempty"` // a second; 0 is no limit, nil the default
	// Duplicates makes a replay by filter take duplicates too.
	Duplicates bool `json:"duplicates,omitempty"`
	// Again makes a replay by filter take what it would leave out as already replayed or delivered.
	Again bool `json:"again,omitempty"`
	// AsOf is a Preview's: relative times count from it, and what that did not count is left alone.
	AsOf time.Time `json:"as_of,omitzero"`
	// Counted is the same Preview's. A submission that cannot be held to that count is refused.
	Counted string `json:"counted,omitempty"`
	// IdempotencyKey travels as the header Idempotency-Key.
	IdempotencyKey string `json:"-"`
}

// OfDeliveries is the part of f that tells a request's deliveries apart, and so may go with IDs.
func (f Filter) OfDeliveries() Filter {
	part := Filter{Destination: f.Destination, Connection: f.Connection, Status: f.Status, Cause: f.Cause, Job: f.Job}
	if slices.Contains(DeliveryStates(), strings.ToLower(f.State)) {
		part.State = f.State
	}
	return part
}

// Preview is what a Submission would do.
type Preview struct {
	Kind Kind `json:"kind"`
	// Selected counts deliveries, so a request replayed on two connections counts
	// twice. An unrouted request to discard, or a rejected one to verify, counts once.
	Selected     int64            `json:"selected"`
	Requests     int64            `json:"requests"`
	Destinations map[string]int64 `json:"destinations,omitempty"`
	// Selected, though the destination may have processed them.
	MaybeProcessed int64            `json:"maybe_processed,omitempty"`
	LeftOut        map[string]int64 `json:"left_out,omitempty"` // matched but not selected, by reason
	Rate           float64          `json:"rate"`
	AsOf           time.Time        `json:"as_of"`
	ToVerify       int64            `json:"to_verify,omitempty"` // the selected that are rejected requests
	// InFlight is how many of a discard's selected may have an attempt under way, which can still deliver them.
	InFlight int64 `json:"in_flight,omitempty"`
	// Counted is a digest of what is selected, where it would go and at what risk. A Job has none.
	Counted string `json:"counted,omitempty"`
	// PausedJobs are other paused jobs with work left for these destinations. A Job has none.
	PausedJobs []string `json:"paused_jobs,omitempty"`
	// ExistingJob is the job that submitting would return in place of a new one.
	ExistingJob string `json:"existing_job,omitempty"`
	// Named are the first of the selected requests: up to 100 of those given by ID, or 5 of a filter's. A Job has none.
	Named []Named `json:"named,omitempty"`
}

// Named is a selected request, as a person would know it.
type Named struct {
	ID           string    `json:"id"`
	Source       string    `json:"source"`
	EventID      string    `json:"event_id,omitempty"`
	EventType    string    `json:"event_type,omitempty"`
	ReceivedAt   time.Time `json:"received_at"`
	Destinations []string  `json:"destinations,omitempty"`
}

// Verifies reports whether all that is selected are rejected requests.
func (p Preview) Verifies() bool { return p.ToVerify > 0 && p.ToVerify == p.Selected }

// Verb is the kind, or "verify".
func (p Preview) Verb() string {
	if p.Verifies() {
		return "verify"
	}
	return string(p.Kind)
}

// JobState is where a job stands.
type JobState string

// The states of a job.
const (
	JobRunning    JobState = "running"
	JobPaused     JobState = "paused"
	JobCancelling JobState = "cancelling" // for a few seconds, while attempts in flight end
	JobCancelled  JobState = "cancelled"
	JobDone       JobState = "done"
)

// Finished reports whether the job's totals are final.
func (s JobState) Finished() bool { return s == JobDone || s == JobCancelled }

// Job is a submitted retry, replay or discard. At all times
// Selected = Delivered + Failed + Skipped + Open + Remaining, and the last two end at zero.
type Job struct {
	ID    string   `json:"id"`
	State JobState `json:"state"`
	Preview
	Target
	Reason     string    `json:"reason,omitempty"` // why it is paused, or what it waits for
	CreatedAt  time.Time `json:"created_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`

	Delivered int64 `json:"delivered"`
	Failed    int64 `json:"failed"`  // dead again; or still rejected
	Skipped   int64 `json:"skipped"` // not delivered by this job; Skips says why
	Open      int64 `json:"open"`    // handed to the destination's lane
	Remaining int64 `json:"remaining"`

	Discarded int64            `json:"discarded,omitempty"` // the part of Skipped that a discard did discard
	Skips     map[string]int64 `json:"skips,omitempty"`
	// Of rejected requests: how many passed, whatever became of them then; and the reasons for their part of Failed.
	Verified int64            `json:"verified,omitempty"`
	Failures map[string]int64 `json:"failures,omitempty"`

	// Existing, in the answer to a Submission, says that this is an earlier job and no new one was made.
	Existing bool `json:"existing,omitempty"`
}

// Ended is how many of the selected are accounted for.
func (j Job) Ended() int64 { return j.Delivered + j.Failed + j.Skipped }

// Untouched is how many of the selected a discard passed over.
func (j Job) Untouched() int64 { return j.Skipped - j.Discarded }

// Results accounts for every one of the selected, in parts such as "415 delivered" and "1,585 cancelled".
func (j Job) Results() (parts []string) {
	add := func(n int64, what string) {
		if n > 0 {
			parts = append(parts, phrase.Number(n)+" "+what)
		}
	}
	add(j.Delivered, "delivered")
	unexplained := j.Failed
	for _, why := range slices.Sorted(maps.Keys(j.Failures)) {
		add(j.Failures[why], why)
		unexplained -= j.Failures[why]
	}
	add(unexplained, "failed")
	for _, why := range slices.Sorted(maps.Keys(j.Skips)) {
		add(j.Skips[why], why)
	}
	add(min(j.InFlight, j.Discarded), "may have been in flight, and delivered all the same")
	add(j.Open, "under way")
	add(j.Remaining, "not started")
	return parts
}

// Target records what an operator chose.
type Target struct {
	Filter  Filter   `json:"filter,omitzero"`
	IDs     []string `json:"ids,omitempty"` // the first few
	IDCount int      `json:"id_count,omitempty"`
}

// Action is one thing that an operator did.
type Action struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Action is retry, replay, discard, pause, resume, job.pause, job.resume, job.cancel, reload, send or export.
	Action  string `json:"action"`
	Subject string `json:"subject,omitempty"` // a job, destination or source
	Target
	Selected int64  `json:"selected,omitempty"`
	Error    string `json:"error,omitempty"` // why it was refused
	Job      *Job   `json:"job,omitempty"`   // that it started, as that stands now
}
