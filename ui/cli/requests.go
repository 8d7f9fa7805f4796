package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
	"holdfast/ui/api"
)

func requestsCommand() *cobra.Command {
	list := filteredList(&cobra.Command{
		Use:   "list",
		Short: "List requests, newest first",
		Long:  "List requests, newest first. A filter on deliveries matches the requests that have such a one.",
		Example: `  holdfast requests list --source stripe --since 2h
  holdfast requests list --state rejected
  holdfast requests list --contains cus_42 --limit 0 --json`,
	}, requestListing(), wire.States(), (*api.Client).Requests)
	return parent(&cobra.Command{
		Use:     "requests",
		Short:   "List, trace and export what arrived",
		Example: "  holdfast requests list --since 1h\n  holdfast requests show evt_1Nq8",
	}, list, requestShowCommand(), exportCommand())
}

func requestListing() listing[wire.Request] {
	return listing[wire.Request]{
		noun: "request", whole: 3, titles: []string{"ID", "AGE", "STATE", "SOURCE", "EVENT", "OUTCOME"},
		row: func(r wire.Request) []string {
			return []string{r.ID, span(time.Since(r.ReceivedAt)), r.Standing(), r.Source, r.EventType, outcome(r)}
		},
	}
}

func outcome(r wire.Request) string {
	routes := mapped(r.Routes, func(route wire.Route) string {
		return route.Standing() + " (" + route.Destination + ")"
	})
	if r.State == wire.Conflicting {
		return "with " + r.Conflict.With + prefixed(": ", joined(", ", r.Conflict.Differences...))
	}
	routes = append(routes, r.Reason, prefixed("of ", r.DuplicateOf), prefixed("recovered as ", r.RecoveredAs))
	return joined(", ", routes...)
}

func requestShowCommand() *cobra.Command {
	var body bool
	cmd := remote(&cobra.Command{
		Use:   "show ID",
		Short: "Trace an event: its requests, deliveries and attempts",
		Long: `Show all that is known about an event, from a request ID, a delivery ID or the
provider's event ID: the request, its duplicates, each connection's decision and every
attempt. A rejected request comes with the reason why.`,
		Example:           "  holdfast requests show evt_1Nq8\n  holdfast requests show evt_1Nq8 --body > event.json",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(s *session, args []string) error {
		trace, err := s.client.Trace(s.ctx, args[0])
		if err != nil {
			return err
		}
		if body {
			id, err := requestMeant(trace, strings.TrimSpace(args[0]))
			if err != nil {
				return err
			}
			return s.printBody(func(w io.Writer) error { return s.client.RequestBody(s.ctx, id, w) })
		}
		show(s, trace, func() { s.printTrace(trace) })
		if trace.Truncated {
			s.err.linef("The trace is partial: `requests list --event-id` reaches the other duplicates.")
		}
		return nil
	})
	cmd.Flags().BoolVar(&body, "body", false,
		"print only the body, byte for byte (on a terminal, with control characters spelled out)")
	cmd.MarkFlagsMutuallyExclusive("body", "json")
	return cmd
}

// requestMeant picks the request that id names or, for a provider's event ID, the one that was accepted.
func requestMeant(trace wire.Trace, id string) (string, error) {
	var accepted []string
	for _, r := range trace.Requests {
		isNamed := func(d wire.DeliveryDetail) bool { return strings.EqualFold(d.ID, id) }
		if strings.EqualFold(r.ID, id) || slices.ContainsFunc(r.Deliveries, isNamed) {
			return r.ID, nil
		}
		if r.State == wire.Accepted {
			accepted = append(accepted, r.ID)
		}
	}
	if len(accepted) == 0 {
		accepted = mapped(trace.Requests, func(r wire.TracedRequest) string { return r.ID })
	}
	if len(accepted) != 1 {
		return "", fmt.Errorf("%s have this event ID; name one of %s",
			phrase.Count(len(accepted), "request"), strings.Join(accepted, ", "))
	}
	return accepted[0], nil
}

// printBody gives a pipe or a file the exact bytes, and a terminal only what is safe.
func (s *session) printBody(download func(io.Writer) error) error {
	if !s.out.terminal() {
		return download(s.out.w)
	}
	var body strings.Builder
	err := download(&body)
	s.out.block("", body.String())
	return err
}
