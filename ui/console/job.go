package console

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/api"
)

// choice is one of the things that can be done with a selection.
type choice struct {
	Kind, Link, Text string
}

type confirmation struct {
	api.Submission
	Preview api.Preview
	Problem string
	Choices []choice
}

func (v *visit) submission() (sub api.Submission, err error) {
	sub = api.Submission{Kind: api.Kind(v.arg("kind")), Filter: v.filter(), IdempotencyKey: v.arg("key")}
	for _, id := range v.args().PeekMulti("id") {
		sub.IDs = append(sub.IDs, string(id))
	}
	if text := strings.TrimSpace(v.arg("rate")); text != "" {
		rate, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return sub, api.Errorf(api.CodeInvalid, "rate: %.32q is not a number", text)
		}
		sub.Rate = &rate
	}
	if text := v.arg("as_of"); text != "" {
		if sub.AsOf, err = time.Parse(time.RFC3339Nano, text); err != nil {
			return sub, api.Errorf(api.CodeInvalid, "as_of: %.64q is not a time", text)
		}
	}
	return sub, nil
}

// jobConfirm shows the count before anything is done.
func (c *Console) jobConfirm(v *visit) error {
	sub, err := v.submission()
	if err != nil {
		return err
	}
	view := confirmation{Submission: sub, Choices: []choice{
		{Kind: string(api.Retry), Text: "Send the same delivery again, with the same ID and the same bytes. Use it once the destination is fixed."},
		{Kind: string(api.Replay), Text: "Route the request again under today's filter and transform, with a new ID. Use it once the configuration is fixed."},
		{Kind: string(api.Discard), Text: "Give up, and send nothing. The request stays until its retention ends."},
	}}
	if !slices.ContainsFunc(view.Choices, func(each choice) bool { return each.Kind == string(sub.Kind) }) {
		return api.Errorf(api.CodeInvalid, "choose retry, replay or discard")
	}
	for i := range view.Choices {
		values := sub.Filter.Values()
		values["kind"], values["id"] = []string{view.Choices[i].Kind}, sub.IDs
		view.Choices[i].Link = "/confirm?" + values.Encode()
	}
	if len(sub.IDs) == 0 && sub.Filter == (api.Filter{}) {
		view.Problem = "Nothing is selected. Go back and tick some rows, or set a filter."
	} else {
		view.Preview, err = c.Ops.Preview(v, sub)
		if view.Problem, err = correctable(v, err); err != nil {
			return err
		}
	}
	view.IdempotencyKey = rand.Text() // so that a second click makes no second job
	return show(c, v, "confirm", frame{Title: capital(string(sub.Kind)), Section: "jobs"}, view)
}

func (c *Console) jobSubmit(v *visit) error {
	sub, err := v.submission()
	if err != nil {
		return err
	}
	job, err := c.Ops.Submit(v, sub)
	if err != nil {
		return err
	}
	if job.Existing {
		v.session.flash.Store(new("This job was started already, so no second one was made."))
	}
	return v.redirect("/jobs/" + job.ID)
}

func (c *Console) jobList(v *visit) error {
	jobs, err := c.Ops.Jobs(v, api.Paging{Cursor: v.arg("cursor")})
	if err != nil {
		return err
	}
	return show(c, v, "jobs", frame{Title: "Jobs", Section: "jobs", Live: true}, jobs)
}

func (c *Console) jobShow(v *visit) error {
	job, err := c.Ops.Job(v, v.subject)
	if err != nil {
		return err
	}
	return show(c, v, "job", frame{Title: capital(string(job.Kind)) + " job", Section: "jobs", Live: !job.State.Finished()}, job)
}

func (c *Console) activity(v *visit) error {
	actions, err := c.Ops.Actions(v, api.Paging{Cursor: v.arg("cursor")})
	if err != nil {
		return err
	}
	return show(c, v, "activity", frame{Title: "Activity", Section: "jobs"}, actions)
}

func actionWords(action string) string {
	return cmp.Or(map[string]string{
		"retry": "Retried", "replay": "Replayed", "discard": "Discarded", "pause": "Paused", "resume": "Resumed",
		"job.pause": "Paused the job", "job.resume": "Resumed the job", "job.cancel": "Cancelled the job",
		"reload": "Reloaded the configuration", "send": "Sent a test event to", "export": "Exported requests",
	}[action], capital(action))
}

// segment is a stretch of a progress bar, in percent.
type segment struct {
	X, Width float64
	Tone     tone
}

func progress(j api.Job) (segments []segment) {
	x := 0.0
	for _, part := range []struct {
		n    int64
		tone tone
	}{{j.Delivered, good}, {j.Failed, bad}, {j.Skipped, neutral}, {j.Open, busy}} {
		if part.n > 0 {
			width := 100 * float64(part.n) / float64(j.Selected)
			segments = append(segments, segment{x, width, part.tone})
			x += width
		}
	}
	return segments
}
