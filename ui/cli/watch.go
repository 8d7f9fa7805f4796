package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

// Polling starts fast, so that a job of one delivery feels immediate.
const (
	firstPoll   = 10 * time.Millisecond
	slowestPoll = 250 * time.Millisecond
)

// watch follows a job until it ends or pauses. It fails unless all went as asked.
func (s *session) watch(job wire.Job) error {
	follow := s.suggest("jobs", "watch", job.ID)
	if job.State == wire.JobRunning {
		s.err.linef("Watching %s. Ctrl-C leaves it running.", job.ID)
	}
	began, endedBefore, reason := time.Now(), job.Ended(), ""
	for poll := firstPoll; !job.State.Finished() && job.State != wire.JobPaused; poll = min(2*poll, slowestPoll) {
		if job.Reason != reason && job.Reason != "" {
			s.err.linef("The job is %s. See: %s", job.Reason, s.suggestDeliveries(job, wire.Pending))
		}
		reason = job.Reason
		s.err.transient(progress(job, float64(job.Ended()-endedBefore)/time.Since(began).Seconds()))
		s.sleep(poll)
		latest, err := s.client.Job(s.ctx, job.ID)
		if s.ctx.Err() != nil {
			s.err.linef("The job goes on. Follow it: %s", follow)
			s.err.linef("Stop it: %s", s.suggest("jobs", "cancel", job.ID))
			return errInterrupted
		} else if err != nil {
			s.err.linef("The job is stored, and goes on whenever the server runs. Follow it: %s", follow)
			return err
		}
		job = latest
	}
	s.err.clear()
	show(s, job, func() { s.printJob(job) })
	switch {
	case job.State == wire.JobPaused:
		return errors.New(joined(": ", "the job is paused", job.Reason))
	case job.State == wire.JobCancelled:
		return errors.New("the job was cancelled")
	case job.Failed > 0:
		return fmt.Errorf("%s of %s failed", phrase.Number(job.Failed), phrase.Number(job.Selected))
	}
	return nil
}

func progress(job wire.Job, rate float64) string {
	const barCells = 20
	filled := int(barCells * min(job.Ended(), job.Selected) / max(job.Selected, 1))
	text := fmt.Sprintf("[%s%s] %s/%s", strings.Repeat("#", filled), strings.Repeat(".", barCells-filled),
		phrase.Number(job.Ended()), phrase.Number(job.Selected))
	if job.Failed > 0 {
		text += fmt.Sprintf(", %s failed", phrase.Number(job.Failed))
	}
	if rate > 0 {
		text += fmt.Sprintf(", %.0f/s, %s left", rate, span(max(timeFor(job.Selected-job.Ended(), rate), time.Second)))
	}
	return text
}

// totals accounts for every one of a job's selected.
func totals(job wire.Job) string {
	parts := []string{phrase.Number(job.Delivered) + " delivered",
		phrase.Number(job.Failed) + " failed", phrase.Number(job.Skipped) + " skipped"}
	if job.Kind == wire.Discard {
		parts = []string{phrase.Number(job.Discarded) + " discarded", phrase.Number(job.Untouched()) + " skipped"}
	}
	if !job.State.Finished() {
		parts = append(parts, phrase.Number(job.Open)+" under way", phrase.Number(job.Remaining)+" not started")
	}
	return phrase.Number(job.Selected) + " selected = " + strings.Join(parts, " + ")
}

func (s *session) printJob(job wire.Job) {
	s.out.linef("Job %s: %s, %s", job.ID, job.Kind, job.State)
	s.field("Why", job.Reason)
	s.field("Of", target(job.Target))
	if job.ToVerify > 0 {
		s.field("Verified", phrase.Number(job.Verified)+" of "+phrase.Count(job.ToVerify, "rejected request"))
	}
	s.field("Totals", totals(job))
	s.field("Failed", tallyAs("%s (%s)", job.Failures))
	if job.Skipped > job.Discarded {
		s.field("Skipped", tallyAs("%s (%s)", job.Skips))
	}
	if n := min(job.InFlight, job.Discarded); n > 0 {
		s.field("In flight", phrase.Number(n)+" may have been delivered all the same")
	}
	s.field("Left out", tallyAs("%s (%s)", job.LeftOut))
	s.field("Started", when(job.CreatedAt))
	if job.State.Finished() {
		s.field("Took", span(job.FinishedAt.Sub(job.CreatedAt)))
	}
	if job.Failed > 0 && job.Verifies() && job.Verified < job.Ended() {
		s.field("See why", s.suggest("requests", "list", "--state", wire.Rejected))
	} else if job.Failed > 0 {
		s.field("See why", s.suggestDeliveries(job, wire.Dead))
	}
	if job.State == wire.JobPaused {
		s.field("Go on", s.suggest("jobs", "resume", job.ID))
	}
}

func (s *session) suggestDeliveries(job wire.Job, state string) string {
	if job.Verifies() { // the deliveries of a verified request are like those of any arrival
		return s.suggest("deliveries", "list", "--state", state)
	}
	return s.suggest("deliveries", "list", "--state", state, "--job", job.ID)
}

func target(t wire.Target) string {
	ids := phrase.Count(t.IDCount, "ID")
	if len(t.IDs) <= 1 {
		ids = strings.Join(t.IDs, "")
	}
	return joined(" ", ids, t.Filter.String())
}
