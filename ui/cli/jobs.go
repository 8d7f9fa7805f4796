package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
	"holdfast/ui/api"
)

func jobsCommand() *cobra.Command {
	list := listing[wire.Job]{
		noun: "job", whole: 5, titles: []string{"ID", "AGE", "KIND", "STATE", "ENDED", "FAILED", "OF"},
		fetch: (*api.Client).Jobs,
		row: func(j wire.Job) []string {
			return []string{j.ID, span(time.Since(j.CreatedAt)), string(j.Kind), string(j.State),
				phrase.Number(j.Ended()) + "/" + phrase.Number(j.Selected), phrase.Number(j.Failed), target(j.Target)}
		},
	}.command(&cobra.Command{Use: "list", Short: "List jobs, newest first", Example: "  holdfast jobs list"})
	describe := func(s *session, job wire.Job) error {
		show(s, job, func() { s.printJob(job) })
		return nil
	}
	return parent(&cobra.Command{
		Use:     "jobs",
		Short:   "Follow and steer retries, replays and discards",
		Example: "  holdfast jobs list\n  holdfast jobs watch job_…",
	}, list,
		jobCommand("show", "Show a job's totals", (*api.Client).Job, describe),
		jobCommand("watch", "Follow a job until it ends or pauses",
			(*api.Client).Job, func(s *session, job wire.Job) error {
				s.catchInterrupt()
				return s.watch(job)
			}),
		jobCommand("pause", "Keep a job from starting more deliveries", (*api.Client).PauseJob, describe),
		jobCommand("resume", "Let a paused job go on", (*api.Client).ResumeJob, describe),
		jobCommand("cancel", "Skip what a job has not started", (*api.Client).CancelJob, describe),
	)
}

func jobCommand(
	name, short string, call func(*api.Client, context.Context, string) (wire.Job, error),
	then func(*session, wire.Job) error,
) *cobra.Command {
	return remote(&cobra.Command{
		Use:               name + " JOB",
		Short:             short,
		Example:           "  holdfast jobs " + name + " job_…",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: firstArgument(jobIDs, cobra.ShellCompDirectiveNoFileComp),
	}, func(s *session, args []string) error {
		job, err := call(s.client, s.ctx, args[0])
		if err != nil {
			return err
		}
		return then(s, job)
	})
}

func actionsCommand() *cobra.Command {
	return listing[wire.Action]{
		noun: "action", whole: 2, titles: []string{"TIME", "ACTION", "SUBJECT", "DETAIL"},
		fetch: (*api.Client).Actions,
		row: func(a wire.Action) []string {
			selected, results := "", ""
			if a.Selected > 0 {
				selected = phrase.Number(a.Selected) + " selected"
			}
			if a.Job != nil {
				results = string(a.Job.State) + ": " + strings.Join(a.Job.Results(), ", ")
			}
			return []string{moment(a.Time), a.Action, a.Subject,
				joined("; ", selected, target(a.Target), results, prefixed("refused: ", a.Error))}
		},
	}.command(&cobra.Command{Use: "actions", Short: "List what operators did, newest first",
		Example: "  holdfast actions\n  holdfast actions --limit 0 --json"})
}
