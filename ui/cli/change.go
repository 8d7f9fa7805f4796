package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
	"holdfast/ui/api"
)

const changeHelp = `

Give IDs (- reads them from standard input) or a filter. With a filter, the count is shown
and confirmed first. The work is a job, which goes on without this command and across restarts.`

func retryCommand() *cobra.Command {
	return changeCommand(&change{Submission: wire.Submission{Kind: wire.Retry}}, []string{wire.Dead, wire.Pending}, &cobra.Command{
		Short: "Send deliveries again: same ID, same bytes",
		Long:  "Send deliveries again, with the same ID and bytes and a fresh retry budget.\nA filter takes dead deliveries unless --state says otherwise." + changeHelp,
		Example: `  holdfast retry dlv_…
  holdfast retry --destination app --dry-run
  holdfast retry --destination app --cause 'HTTP 500' --rate 100`,
	})
}

func replayCommand() *cobra.Command {
	c := &change{Submission: wire.Submission{Kind: wire.Replay}}
	states := slices.Concat([]string{wire.Accepted, wire.Duplicate, wire.Conflicting, wire.Rejected, wire.Unrouted}, wire.DeliveryStates())
	cmd := changeCommand(c, states, &cobra.Command{
		Short: "Route stored requests again under today's configuration",
		Long: `Route stored requests again under today's configuration, as new deliveries. Chosen by
delivery or --destination, they go only there. Rejected requests are verified again as of
their arrival, and those that pass go on.` + changeHelp,
		Example: `  holdfast replay req_…
  holdfast replay --state dead --destination app
  holdfast replay --state rejected --source github
  holdfast replay --state conflicting`,
	})
	cmd.Flags().BoolVar(&c.Duplicates, "duplicates", false, "let a filter take duplicates too")
	cmd.Flags().BoolVar(&c.Again, "again", false, "let a filter take what another replay has delivered too")
	return cmd
}

func discardCommand() *cobra.Command {
	return changeCommand(&change{Submission: wire.Submission{Kind: wire.Discard}}, []string{wire.Dead, wire.Pending, wire.Held, wire.Unrouted, wire.Conflicting}, &cobra.Command{
		Short: "Give up on deliveries, or on unrouted or conflicting requests",
		Long:  "Give up on deliveries, or on unrouted or conflicting requests. Retention then removes them.\nA filter takes dead deliveries unless --state says otherwise." + changeHelp,
		Example: `  holdfast discard dlv_…
  holdfast discard --state dead --destination old-app --until 30d`,
	})
}

// change is a retry, replay or discard as it was typed.
type change struct {
	wire.Submission
	dryRun, yes, detach bool
}

func changeCommand(c *change, states []string, cmd *cobra.Command) *cobra.Command {
	cmd.Use, cmd.Args, cmd.ValidArgsFunction = string(c.Kind)+" [ID...]", cobra.ArbitraryArgs, cobra.NoFileCompletions
	flags := bindFilter(cmd, &c.Filter, states).Flags()
	usualRate := float64(wire.DefaultRate)
	if c.Kind == wire.Discard {
		usualRate = 0
	}
	rate := flags.Float64("rate", usualRate, "start at most `N` a second; 0 is no limit")
	flags.BoolVar(&c.dryRun, "dry-run", false, "count, and change nothing")
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask for confirmation")
	flags.BoolVar(&c.detach, "detach", false, "start the job, and do not watch it")
	return remote(cmd, func(s *session, args []string) (err error) {
		if !(*rate >= 0 && *rate <= 1e9) { // so also NaN, which JSON cannot carry
			return errors.New("--rate is a number a second, or 0 for no limit")
		}
		c.Rate = rate
		if c.IDs, err = s.ids(args); err != nil {
			return err
		}
		if len(c.IDs) == 0 && c.Filter == (wire.Filter{}) {
			return usageError(cmd, fmt.Errorf("say what to %s: IDs, or a filter such as --state dead", c.Kind))
		}
		return c.run(s)
	})
}

func (s *session) ids(args []string) ([]string, error) {
	if !slices.Equal(args, []string{"-"}) {
		return args, nil
	}
	text, err := s.read("-", api.MaxRequestBody)
	ids := strings.Fields(strings.TrimPrefix(string(text), byteOrderMark))
	if err == nil && len(ids) == 0 {
		err = errors.New("standard input holds no IDs")
	}
	return ids, err
}

func (c *change) run(s *session) error {
	if c.dryRun || len(c.IDs) == 0 {
		if proceed, err := c.confirm(s); !proceed {
			return err
		}
	}
	s.catchInterrupt()
	job, err := c.submit(s)
	if err != nil {
		return err
	}
	if job.Existing && job.State == wire.JobPaused {
		show(s, job, func() {})
		return fmt.Errorf("nothing was started: %s", s.pausedTwin(job))
	} else if job.Existing {
		s.err.linef("The same %s is under way as %s, so no other was started.", job.Kind, job.ID)
	}
	if len(c.IDs) > 0 && !job.Existing { // no count was shown
		printRisk(s.err, job.Preview)
	}
	if c.detach {
		show(s, job, func() {
			s.out.linef("%s", job.ID)
			s.err.linef("Follow it: %s", s.suggest("jobs", "watch", job.ID))
		})
		return nil
	}
	return s.watch(job)
}

// pausedTwin tells of an earlier job that stands in the way of the same one.
func (s *session) pausedTwin(job wire.Job) string {
	return fmt.Sprintf(`the same %s, %s, is paused at %s of %s (when it stopped: %s)
Go on with it, then run this command again for any that failed: %s
Or cancel it, then run this command again: %s`,
		job.Kind, job.ID, phrase.Number(job.Ended()), phrase.Number(job.Selected), job.Reason,
		s.suggest("jobs", "resume", job.ID), s.suggest("jobs", "cancel", job.ID))
}

// submit warns when the answer is lost, since the server goes on without its caller.
func (c *change) submit(s *session) (wire.Job, error) {
	job, err := s.client.Submit(s.ctx, c.Submission)
	if _, refused := errors.AsType[*wire.Error](err); err == nil || refused || errors.Is(err, api.ErrUnreachable) {
		return job, err
	}
	s.err.linef("The %s may start all the same. Its job is listed once the server has finished counting.", c.Kind)
	s.err.linef("Look for it: %s", s.suggest("jobs", "list"))
	s.err.linef("Stop it: %s", s.suggest("jobs", "cancel", "JOB"))
	if s.ctx.Err() != nil {
		err = errInterrupted
	}
	return job, err
}

// confirm shows what would be done, and reports whether to do it.
func (c *change) confirm(s *session) (proceed bool, err error) {
	s.err.transient("Counting…")
	counting, stop := signal.NotifyContext(s.ctx, os.Interrupt) // not catchInterrupt: Ctrl-C must still end the question below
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
		show(s, job, func() {})
		return false, fmt.Errorf("nothing was started: %s", s.pausedTwin(job))
	}
	if preview.Selected == 0 {
		// A job that is under way has taken what the filter matched, and is what the operator wants to see.
		if paused {
			s.err.block("", "Note: "+s.pausedTwin(job))
		} else if found {
			s.err.linef("%s is under way: %s", job.ID, s.suggest("jobs", "watch", job.ID))
		}
		show(s, preview, func() { printPreview(s.out, preview) })
		return false, nil
	}
	printPreview(s.err, preview)
	for _, id := range preview.PausedJobs {
		s.err.linef("A paused job may have some of these left to do. To go on with it instead: %s", s.suggest("jobs", "resume", id))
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
			parts = append(parts, phrase.Count(deliveries, "delivery")+" ("+tallyAs("%s to %s", preview.Destinations)+")")
		}
		if requests := preview.Selected - deliveries; requests > 0 {
			parts = append(parts, phrase.Count(requests, "request"))
		}
		p.linef("To %s: %s.", preview.Verb(), strings.Join(parts, " and "))
	}
	if preview.ToVerify > 0 {
		p.linef("%s will be verified again, and delivered only on passing.", phrase.Count(preview.ToVerify, "rejected request"))
	}
	if preview.ExistingJob != "" {
		p.linef("The same %s is unfinished as %s, so no other would start.", preview.Kind, preview.ExistingJob)
	}
	if preview.Rate > 0 && float64(preview.Selected) > preview.Rate {
		p.linef("At %g a second that takes about %s; --rate changes it.", preview.Rate, span(timeFor(preview.Selected, preview.Rate)))
	}
	printRisk(p, preview)
	if leftOut := tallyAs("%s (%s)", preview.LeftOut); leftOut != "" {
		p.linef("Left out: %s.", leftOut)
	}
}

func printRisk(p *printer, preview wire.Preview) {
	if preview.MaybeProcessed > 0 {
		p.linef("%s may have been processed already; the destination has to tolerate repeats.", phrase.Number(preview.MaybeProcessed))
	}
	if preview.InFlight > 0 {
		p.linef("%s may be in flight, and an attempt that succeeds still delivers.", phrase.Number(preview.InFlight))
	}
}

func timeFor(n int64, rate float64) time.Duration {
	const longest = 1e9 // seconds; more would overflow
	return wire.Seconds(min(float64(n)/rate, longest)).Duration()
}
