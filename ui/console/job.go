package console

import (
	"cmp"

	"holdfast/internal/wire"
)

func (c *Console) jobList(v *visit) error {
	jobs, err := c.Ops.Jobs(v, wire.Paging{Cursor: v.arg("cursor")})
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
	f := frame{Title: capital(job.Verb()) + " job", Section: "jobs", Live: !job.State.Finished()}
	return show(c, v, "job", f, job)
}

func (c *Console) activity(v *visit) error {
	actions, err := c.Ops.Actions(v, wire.Paging{Cursor: v.arg("cursor")})
	if err != nil {
		return err
	}
	return show(c, v, "activity", frame{Title: "Activity", Section: "jobs"}, actions)
}

// actionWords claims no more than that a job was started: the job tells how it went.
func actionWords(a wire.Action) string {
	if a.Error != "" {
		return cmp.Or(map[string]string{
			"reload": "A reload was refused", "send": "A test event was refused by",
		}[a.Action], "Refused: "+a.Action)
	}
	if a.Job != nil && a.Job.Verifies() {
		return "Started verifying"
	}
	return cmp.Or(map[string]string{
		"retry": "Started a retry of", "replay": "Started a replay of", "discard": "Started a discard of",
		"pause": "Paused", "resume": "Resumed", "job.pause": "Paused the job", "job.resume": "Resumed the job",
		"job.cancel": "Cancelled the job", "reload": "Reloaded the configuration", "send": "Sent a test event to",
		"export": "Exported requests",
	}[a.Action], capital(a.Action))
}

// segment is a stretch of a progress bar, in percent.
type segment struct {
	X, Width float64
	Tone     tone
}

func progress(j wire.Job) (segments []segment) {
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
