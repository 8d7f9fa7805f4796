package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
	"holdfast/ui/api"
)

func deliveriesCommand() *cobra.Command {
	list := filteredList(&cobra.Command{
		Use:   "list",
		Short: "List deliveries, newest first",
		Example: `  holdfast deliveries list --state dead --destination app
  holdfast deliveries list --status 5xx --since 2h
  holdfast deliveries list --state dead --limit 0 --json`,
	}, listing[wire.Delivery]{
		noun: "delivery", whole: 3, titles: []string{"ID", "AGE", "STATE", "TO", "CAUSE", "TRIES", "EVENT"},
		row: func(d wire.Delivery) []string {
			return []string{d.ID, span(time.Since(d.ReceivedAt)), d.Standing(), d.Destination,
				d.Cause, phrase.Number(d.AttemptCount), d.EventType}
		},
	}, wire.DeliveryStates(), (*api.Client).Deliveries)
	return parent(&cobra.Command{
		Use:     "deliveries",
		Short:   "List and inspect deliveries, and see why they died",
		Example: "  holdfast deliveries causes\n  holdfast deliveries list --state dead",
	}, list, deliveryShowCommand(), causesCommand())
}

func deliveryShowCommand() *cobra.Command {
	var body bool
	cmd := remote(&cobra.Command{
		Use:               "show ID",
		Short:             "Show a delivery with its attempts and the destination's answers",
		Example:           "  holdfast deliveries show dlv_…\n  holdfast deliveries show dlv_… --body > sent.json",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(s *session, args []string) error {
		if body {
			return s.printBody(func(w io.Writer) error { return s.client.DeliveryBody(s.ctx, args[0], w) })
		}
		delivery, err := s.client.Delivery(s.ctx, args[0])
		if err != nil {
			return err
		}
		show(s, delivery, func() {
			s.printDelivery(delivery, true)
			s.out.linef("\nThe whole event: %s", s.suggest("requests", "show", delivery.Request))
		})
		return nil
	})
	cmd.Flags().BoolVar(&body, "body", false,
		"print only the body that is sent, byte for byte (on a terminal, with control characters spelled out)")
	cmd.MarkFlagsMutuallyExclusive("body", "json")
	return cmd
}

func causesCommand() *cobra.Command {
	var destination string
	cmd := remote(&cobra.Command{
		Use:   "causes",
		Short: "Group dead deliveries by destination and cause",
		Long: "Group dead deliveries by destination and cause, largest first. Each group shows its latest\n" +
			"answer, whether sending again is safe, and the commands that try one and then all.",
		Example: "  holdfast deliveries causes\n  holdfast deliveries causes --destination app",
	}, func(s *session, _ []string) error {
		dead, err := s.client.DeadLetters(s.ctx, destination)
		if err != nil {
			return err
		}
		if len(dead.Groups) == 0 && !s.json {
			s.err.linef("No dead deliveries.")
		}
		for i, group := range dead.Groups {
			show(s, group, func() {
				if i > 0 {
					s.out.linef("")
				}
				s.printCause(group)
			})
		}
		return nil
	})
	cmd.Flags().StringVar(&destination, "destination", "", "only this destination's")
	completeFlag(cmd, "destination", names(destinationNames).complete)
	return cmd
}

func (s *session) printCause(g wire.DeadGroup) {
	s.out.linef("%s: %s dead of %s", g.Destination, phrase.Number(g.Count), g.Cause)
	s.field("Arrived", moment(g.Oldest)+" to "+moment(g.Newest))
	safety := g.Safety.Words()
	if int64(g.Checked) < g.Count {
		safety += fmt.Sprintf(" (the worst of the newest %s)", phrase.Number(g.Checked))
	}
	s.field("Safety", safety)
	said, again := g.Sample.Detail, wire.Retry
	if n := len(g.Sample.Attempts); n == 0 {
		again = wire.Replay // it died of a rule, so it is the connection that has to change
	} else if answer := g.Sample.Attempts[n-1].Body; len(answer) > 0 {
		said = string(answer)
	}
	const saidCells = 200
	s.field("Latest", cut(strings.Join(strings.Fields(said), " "), saidCells))
	s.field("Look", s.suggest("deliveries", "show", g.Sample.ID))
	s.field("Try one", s.suggest(string(again), g.Sample.ID))
	s.field("Then all",
		s.suggest(string(again), "--state", wire.Dead, "--destination", g.Destination, "--cause", g.Cause))
}
