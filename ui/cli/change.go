package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
	"holdfast/replay"
	"holdfast/ui/api"
)

const changeHelp = `

Give IDs (- reads them from standard input) or a filter. With a filter, the count is shown
and confirmed first. The work is a job, which goes on without this command and across restarts.`

func retryCommand() *cobra.Command {
	return changeCommand(&change{Submission: wire.Submission{Kind: wire.Retry}},
		[]string{wire.Dead, wire.Pending}, &cobra.Command{
			Short: "Send deliveries again: same ID, same bytes",
			Long: "Send deliveries again, with the same ID and bytes and a fresh retry budget.\n" +
				"A filter takes dead deliveries unless --state says otherwise." + changeHelp,
			Example: `  holdfast retry dlv_…
  holdfast retry --destination app --dry-run
  holdfast retry --destination app --cause 'HTTP 500' --rate 100`,
		})
}

func replayCommand() *cobra.Command {
	c := &change{Submission: wire.Submission{Kind: wire.Replay}}
	states := slices.Concat([]string{wire.Accepted, wire.Duplicate, wire.Conflicting, wire.Rejected, wire.Unrouted},
		wire.DeliveryStates())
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
	return changeCommand(&change{Submission: wire.Submission{Kind: wire.Discard}},
		[]string{wire.Dead, wire.Pending, wire.Held, wire.Unrouted, wire.Conflicting}, &cobra.Command{
			Short: "Give up on deliveries, or on unrouted or conflicting requests",
			Long: "Give up on deliveries, or on unrouted or conflicting requests. Retention then removes them.\n" +
				"A filter takes dead deliveries unless --state says otherwise." + changeHelp,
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
	usualRate := float64(replay.DefaultRate)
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
		return s.refuseForPaused(job)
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

func (s *session) refuseForPaused(job wire.Job) error {
	show(s, job, func() {})
	return fmt.Errorf("nothing was started: %s", s.describePaused(job))
}

// describePaused tells of a paused job that has the same selection, and so keeps a new one from starting.
func (s *session) describePaused(job wire.Job) string {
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
