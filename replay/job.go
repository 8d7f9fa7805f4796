package replay

import (
	"encoding/json"
	"errors"
	"iter"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// What is stored. The JSON of the types in this file is part of the store's format.
const (
	jobs     wal.Records[Job]          = "job"       // by ID
	jobKeys  wal.Records[[]byte]       = "job-key"   // by hashed idempotency key, a job's ID
	batches  wal.Records[[]event.Task] = "selection" // by job and number; see batchKey
	verified wal.Records[[]byte]       = "followed"  // by job and request, nothing; see Runner.follow
)

// Kind is what a job does.
type Kind string

// The kinds.
const (
	Retry   Kind = "retry"
	Replay  Kind = "replay"
	Discard Kind = "discard"
)

// State is where a job stands.
type State string

// The states.
const (
	Running    State = "running"
	Paused     State = "paused"
	Cancelling State = "cancelling" // while attempts in flight end
	Cancelled  State = "cancelled"
	Done       State = "done"
)

// Finished reports whether the job's totals are final.
func (s State) Finished() bool { return s == Done || s == Cancelled }

// Job is a submitted retry, replay or discard. As a Runner returns it,
// Selected = Delivered + Failed + Skipped + Open + Remaining. As stored, an unfinished
// job's totals leave out the deliveries that it started, which the store counts.
type Job struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	Count
	Target
	Reason     string    `json:"reason,omitempty"` // why it is paused, or what it waits for
	CreatedAt  time.Time `json:"created_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`

	Delivered int64 `json:"delivered"`
	Failed    int64 `json:"failed"`
	Skipped   int64 `json:"skipped"`
	Open      int64 `json:"open"`
	Remaining int64 `json:"remaining"`

	Discarded int64            `json:"discarded,omitempty"` // part of Skipped
	Skips     map[string]int64 `json:"skips,omitempty"`
	Verified  int64            `json:"verified,omitempty"` // rejected requests that passed
	Failures  map[string]int64 `json:"failures,omitempty"` // of rejected requests

	Cursor    int64    `json:"done"`                // tasks dealt with
	Started   int64    `json:"handed"`              // of those, the ones that made a delivery pending
	Digest    string   `json:"digest"`              // of the submission
	Routing   string   `json:"routing,omitempty"`   // of a replay; see routingDigest
	Keys      []string `json:"keys,omitempty"`      // in jobKeys
	Following int64    `json:"following,omitempty"` // verified requests whose deliveries have not ended
}

// Count sums up a selection.
type Count struct {
	Kind           Kind             `json:"kind"`
	Selected       int64            `json:"selected"` // tasks
	Requests       int64            `json:"requests"`
	Destinations   Destinations     `json:"destinations,omitzero"`
	MaybeProcessed int64            `json:"maybe_processed,omitempty"`
	LeftOut        map[string]int64 `json:"left_out,omitempty"` // matched but not selected, by reason
	Rate           float64          `json:"rate"`
	AsOf           time.Time        `json:"as_of"`
	ToVerify       int64            `json:"to_verify,omitempty"`
	InFlight       int64            `json:"in_flight,omitempty"` // of a discard's selected, those that may be
}

// Destinations counts a selection's tasks by destination. A job stores its record at every step and may
// have thousands, which never change, so they are encoded once; see BenchmarkWideDiscard.
type Destinations struct {
	Tasks   map[string]int64
	encoded []byte
}

// MarshalJSON implements json.Marshaler.
func (d *Destinations) MarshalJSON() (_ []byte, err error) {
	if d.encoded == nil {
		d.encoded, err = json.Marshal(d.Tasks)
	}
	return d.encoded, err
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Destinations) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &d.Tasks) }

// Target is what an operator chose.
type Target struct {
	Filter  Filter   `json:"filter,omitzero"`
	IDs     []string `json:"ids,omitempty"` // the first few
	IDCount int      `json:"id_count,omitempty"`
}

// Filter is wire.Filter, under the names that it is stored by.
type Filter struct {
	State       string `json:"state,omitempty"`
	Source      string `json:"source,omitempty"`
	Destination string `json:"destination,omitempty"`
	Connection  string `json:"connection,omitempty"`
	EventType   string `json:"event_type,omitempty"`
	EventID     string `json:"event_id,omitempty"`
	Status      string `json:"status,omitempty"`
	Cause       string `json:"cause,omitempty"`
	Job         string `json:"job,omitempty"`
	Since       string `json:"since,omitempty"`
	Until       string `json:"until,omitempty"`
	Contains    string `json:"contains,omitempty"`
}

func (j *Job) write() wal.Write { return wal.Records[*Job](jobs).Put(j.ID, j) }

func add(sums map[string]int64, name string, n int64) map[string]int64 {
	if sums == nil {
		sums = map[string]int64{}
	}
	sums[name] += n
	return sums
}

func (j *Job) skip(reason event.Skip, n int64) {
	if n > 0 {
		j.Skips, j.Skipped = add(j.Skips, string(reason), n), j.Skipped+n
	}
}

func (j *Job) fail(reason string) { j.Failures, j.Failed = add(j.Failures, reason, 1), j.Failed+1 }

// unended is how many of the deliveries that j started have not ended, by the store's totals.
func (j *Job) unended(t wal.JobTotals) int64 { return j.Started - t.Delivered - t.Failed - t.Skipped }

// addTotals completes a stored job with the store's totals.
func (j *Job) addTotals(t wal.JobTotals) {
	j.Delivered += t.Delivered
	j.Failed += t.Failed
	j.skip("filtered out by its connection, or taken over by another job", t.Skipped)
	j.Open, j.Remaining = j.unended(t)+j.Following, j.Selected-j.Cursor
}

// Job returns a job as it stands.
func (r *Runner) Job(id string) (Job, error) {
	// The totals come first, or they could include endings of what the record has not started.
	totals := r.o.Store.JobProgress(id).JobTotals
	j, err := jobs.Get(r.o.Store, id)
	if errors.Is(err, wal.ErrNotFound) {
		return j, wire.Errorf(wire.CodeNotFound, "there is no job %.64q", id)
	}
	if err == nil && !j.State.Finished() {
		j.addTotals(totals)
	}
	return j, err
}

// Unfinished returns the jobs that have not finished, oldest first.
func (r *Runner) Unfinished() (unfinished []Job, err error) {
	for _, active := range *r.active.Load() {
		j, err := r.Job(active.ID)
		if err != nil {
			return nil, err
		}
		if !j.State.Finished() {
			unfinished = append(unfinished, j)
		}
	}
	return unfinished, nil
}

// Jobs yields the jobs that are older than the one named, or all for "", newest first.
func (r *Runner) Jobs(before string) iter.Seq2[Job, error] {
	return func(yield func(Job, error) bool) {
		for stored, err := range jobs.Scan(r.o.Store, "", before, true) {
			j := stored.Value
			if err == nil && !j.State.Finished() {
				j, err = r.Job(j.ID)
			}
			if !yield(j, err) {
				return
			}
		}
	}
}
