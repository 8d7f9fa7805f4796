package cli

import (
	"bufio"
	"errors"
	"os"
	"os/signal"
	"strings"
	"time"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

// confirm shows what would be done, and reports whether to do it.
func (c *change) confirm(s *session) (proceed bool, err error) {
	s.err.transient("Counting…")
	// Not catchInterrupt: Ctrl-C must still end the question below.
	counting, stop := signal.NotifyContext(s.ctx, os.Interrupt)
	preview, err := s.client.Preview(counting, c.Submission)
	interrupted := counting.Err() != nil
	stop()
	s.err.clear()
	if interrupted {
		s.err.linef("Interrupted while counting; nothing was changed.")
		return false, errInterrupted
	} else if err != nil {
		return false, err
	}
	if c.dryRun {
		show(s, preview, func() { printPreview(s.out, preview) })
		return false, nil
	}
	job, found := c.underWay(s, preview)
	paused := found && job.State == wire.JobPaused
	if paused && job.ID == preview.ExistingJob && preview.Selected > 0 {
		return false, s.refuseForPaused(job)
	}
	if preview.Selected == 0 {
		// A job that is under way has taken what the filter matched, and is what the operator wants to see.
		if paused {
			s.err.block("", "Note: "+s.describePaused(job))
		} else if found {
			s.err.linef("%s is under way: %s", job.ID, s.suggest("jobs", "watch", job.ID))
		}
		show(s, preview, func() { printPreview(s.out, preview) })
		return false, nil
	}
	printPreview(s.err, preview)
	for _, id := range preview.PausedJobs {
		s.err.linef("A paused job may have some of these left to do. To go on with it instead: %s",
			s.suggest("jobs", "resume", id))
	}
	c.AsOf = preview.AsOf // what was not counted is left alone
	if c.yes {
		return true, nil
	}
	c.Counted = preview.Counted // the answer is to this count alone, however long it takes
	if !s.interactive() {
		return false, errors.New("nothing was changed: there is no terminal to confirm on, so add --yes")
	}
	s.err.write("Go ahead? [y/N] ")
	answer, _ := bufio.NewReader(s.in).ReadString('\n') // no answer is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return false, errors.New("nothing was changed")
	}
	return true, nil
}

func (c *change) underWay(s *session, preview wire.Preview) (wire.Job, bool) {
	if preview.ExistingJob != "" {
		job, err := s.client.Job(s.ctx, preview.ExistingJob)
		return job, err == nil
	}
	page, _ := s.client.Jobs(s.ctx, wire.Paging{}) // only for a hint
	for _, job := range page.Items {
		if job.Kind == c.Kind && job.Filter == c.Filter && !job.State.Finished() {
			return job, true
		}
	}
	return wire.Job{}, false
}

func printPreview(p *printer, preview wire.Preview) {
	if preview.Selected == 0 {
		p.linef("Nothing to %s.", preview.Kind)
	} else {
		var deliveries int64
		for _, n := range preview.Destinations {
			deliveries += n
		}
		var parts []string
		if deliveries > 0 {
			parts = append(parts,
				phrase.Count(deliveries, "delivery")+" ("+tallyAs("%s to %s", preview.Destinations)+")")
		}
		if requests := preview.Selected - deliveries; requests > 0 {
			parts = append(parts, phrase.Count(requests, "request"))
		}
		p.linef("To %s: %s.", preview.Verb(), strings.Join(parts, " and "))
	}
	if preview.ToVerify > 0 {
		p.linef("%s will be verified again, and delivered only on passing.",
			phrase.Count(preview.ToVerify, "rejected request"))
	}
	if preview.ExistingJob != "" {
		p.linef("The same %s is unfinished as %s, so no other would start.", preview.Kind, preview.ExistingJob)
	}
	if preview.Rate > 0 && float64(preview.Selected) > preview.Rate {
		p.linef("At %g a second that takes about %s; --rate changes it.",
			preview.Rate, span(timeFor(preview.Selected, preview.Rate)))
	}
	printRisk(p, preview)
	if leftOut := tallyAs("%s (%s)", preview.LeftOut); leftOut != "" {
		p.linef("Left out: %s.", leftOut)
	}
}

func printRisk(p *printer, preview wire.Preview) {
	if preview.MaybeProcessed > 0 {
		p.linef("%s may have been processed already; the destination has to tolerate repeats.",
			phrase.Number(preview.MaybeProcessed))
	}
	if preview.InFlight > 0 {
		p.linef("%s may be in flight, and an attempt that succeeds still delivers.", phrase.Number(preview.InFlight))
	}
}

func timeFor(n int64, rate float64) time.Duration {
	const longest = 1e9 // seconds; more would overflow
	return wire.Seconds(min(float64(n)/rate, longest)).Duration()
}
