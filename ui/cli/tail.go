package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"holdfast/internal/wire"
)

func tailCommand() *cobra.Command {
	var filter wire.Filter
	return bindFilter(remote(&cobra.Command{
		Use:     "tail",
		Short:   "Show requests as they arrive",
		Long:    "Show requests as they arrive, until Ctrl-C. With --since, start in the past.",
		Example: "  holdfast tail\n  holdfast tail --source github --event-type 'pull_request*' --since 10m",
	}, func(s *session, _ []string) error {
		s.catchInterrupt()
		l := requestListing()
		l.titles[1] = "TIME" // an age would be wrong a moment later
		withAge := l.row
		l.row = func(r wire.Request) []string {
			return slices.Replace(withAge(r), 1, 2, r.ReceivedAt.Local().Format("15:04:05 MST"))
		}
		table := s.out.table(l.whole, l.titles...)
		for paging := (wire.Paging{Limit: wire.MaxLimit}); s.out.failure == nil; {
			page, err := s.client.Tail(s.ctx, filter, paging)
			if s.ctx.Err() != nil {
				return nil
			} else if err != nil {
				return err
			}
			if paging.Cursor == "" {
				s.err.linef("Waiting for requests. Ctrl-C stops.")
			}
			l.printPage(s, table, page.Items)
			if paging.Cursor = page.Next; page.Complete {
				s.sleep(slowestPoll)
			}
		}
		return nil
	}), &filter, wire.RequestStates())
}
