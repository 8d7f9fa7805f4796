package console

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/wire"
	"holdfast/replay"
)

// choice is one of the things that can be done with a selection.
type choice struct {
	Kind       wire.Kind
	Name, Text string
}

type confirmation struct {
	wire.Submission
	Preview    wire.Preview
	Existing   *wire.Job // that confirming would only lead to
	PausedJobs []wire.Job
	Paused     []string // of the destinations
	Rate       string   // as typed
	Problem    string   // with the selection
	Refusal    string   // of the form as it was sent
}

// Choices leaves out those that a rejected request does not have.
func (c confirmation) Choices() []choice {
	if c.Preview.Verifies() {
		return nil
	}
	return []choice{
		{wire.Retry, "Retry",
			"Send the same delivery again, with the same ID and the same bytes. Use it once the destination is fixed."},
		{wire.Replay, "Replay", "Route the request again under today's filter and transform, with a new ID. " +
			"Use it once the configuration is fixed."},
		{wire.Discard, "Discard", "Give up, and send nothing. The request stays until its retention ends."},
	}
}

// Link leads to a fresh confirmation of the same selection.
func (c confirmation) Link(kind wire.Kind, again bool) string {
	return confirmAddress(wire.Submission{Kind: kind, IDs: c.IDs, Filter: c.Filter, Again: again})
}

// Repeats is how many a replay leaves out unless it is told to send them again.
func (c confirmation) Repeats() int64 {
	return c.Preview.LeftOut[replay.SkipReplayed] + c.Preview.LeftOut[replay.SkipDelivered]
}

// Unnamed is how many requests are selected beyond those that the page names.
func (c confirmation) Unnamed() int64 { return c.Preview.Requests - int64(len(c.Preview.Named)) }

func confirmAddress(sub wire.Submission) string {
	values := sub.Filter.Values()
	values["kind"], values["id"] = []string{string(sub.Kind)}, sub.IDs
	if sub.Again {
		values.Set("again", "true")
	}
	if sub.IdempotencyKey != "" {
		values.Set("key", sub.IdempotencyKey)
	}
	return (&url.URL{Path: "/confirm", RawQuery: values.Encode()}).String()
}

// chosen is the part of a submission that a link gives.
func (v *visit) chosen() wire.Submission {
	sub := wire.Submission{Kind: wire.Kind(v.arg("kind")), Filter: v.filter(),
		Again: v.arg("again") == "true", IdempotencyKey: v.arg("key")}
	for _, id := range v.args().PeekMulti("id") {
		sub.IDs = append(sub.IDs, string(id))
	}
	return sub
}

func (v *visit) submission() (sub wire.Submission, err error) {
	sub = v.chosen()
	if text := strings.TrimSpace(v.arg("rate")); text != "" {
		rate, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return sub, wire.Errorf(wire.CodeInvalid, "rate: %.32q is not a number", text)
		}
		sub.Rate = &rate
	}
	if text := v.arg("as_of"); text != "" {
		if sub.AsOf, err = time.Parse(time.RFC3339Nano, text); err != nil {
			return sub, wire.Errorf(wire.CodeInvalid, "as_of: %.64q is not a time", text)
		}
	}
	sub.Counted = v.arg("counted")
	return sub, nil
}

// jobConfirm shows the count before anything is done. Each confirmation has a key that starts one job at most.
func (c *Console) jobConfirm(v *visit) error {
	sub := v.chosen()
	if sub.IdempotencyKey == "" {
		sub.IdempotencyKey = rand.Text()
		// A browser fetches the page anew on Back, so its history must hold the key.
		if bytes.Contains(v.Request.Header.Peek("Accept"), []byte("text/html")) {
			return v.redirect(confirmAddress(sub))
		}
	}
	return c.confirm(v, confirmation{Submission: sub})
}

func (c *Console) confirm(v *visit, view confirmation) error {
	if !slices.Contains([]wire.Kind{wire.Retry, wire.Replay, wire.Discard}, view.Kind) {
		return wire.Errorf(wire.CodeInvalid, "choose retry, replay or discard")
	}
	status, err := c.Ops.Status(v)
	if err != nil {
		return err
	}
	if len(view.IDs) == 0 && view.Filter == (wire.Filter{}) {
		view.Problem = "Nothing is selected. Go back and tick some rows, or set a filter."
	} else {
		view.Preview, err = c.Ops.Preview(v, view.Submission)
		if view.Problem, err = correctable(v, err); err != nil {
			return err
		}
	}
	if id := view.Preview.ExistingJob; id != "" {
		job, err := c.Ops.Job(v, id)
		if err != nil {
			return err
		}
		view.Existing = &job
	}
	for _, job := range status.Jobs {
		if slices.Contains(view.Preview.PausedJobs, job.ID) {
			view.PausedJobs = append(view.PausedJobs, job)
		}
	}
	for _, d := range status.Destinations {
		if d.State == wire.LanePaused && view.Preview.Destinations[d.Name] > 0 && view.Kind != wire.Discard {
			view.Paused = append(view.Paused, d.Name)
		}
	}
	title := capital(cmp.Or(view.Preview.Verb(), string(view.Kind)))
	return show(c, v, "confirm",
		frame{Title: title, Section: "jobs", Status: status, Here: confirmAddress(view.Submission)}, view)
}

func (c *Console) jobSubmit(v *visit) error {
	sub, err := v.submission()
	var job wire.Job
	if err == nil {
		job, err = c.Ops.Submit(v, sub)
	}
	if err != nil {
		view := confirmation{Submission: v.chosen(), Rate: v.arg("rate")}
		if view.Refusal, err = correctable(v, err); err != nil {
			return err
		}
		view.IdempotencyKey = cmp.Or(view.IdempotencyKey, rand.Text())
		return c.confirm(v, view)
	}
	if job.Existing {
		v.session.flash.Store(new("This job was started already, so no second one was made."))
	}
	return v.redirect("/jobs/" + job.ID)
}
