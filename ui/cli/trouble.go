package cli

import (
	"github.com/spf13/cobra"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

// printTroubles gives each trouble with the commands to run next.
func (s *session) printTroubles(status wire.Status) {
	if len(status.Troubles) == 0 {
		s.out.linef("All is well.")
	}
	for _, t := range status.Troubles {
		s.out.linef("! %s (%s)", phrase.InZone(t.Text, status.Time.Local()), t.Type)
		for _, command := range [][]string{t.Look, t.Fix} {
			if command != nil {
				s.out.linef("    %s", s.suggest(command...))
			}
		}
		if t.Dismissible {
			s.out.linef("    %s", s.suggest("dismiss", t.Name()))
		}
	}
}

func dismissCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "dismiss TYPE[:SUBJECT]",
		Short: "Take a trouble that has passed off the list",
		Long: `Take a trouble that has passed, such as a request answered 503, off the list in status.
It would otherwise stay for a day. No event is changed, and if it happens again it is listed again.`,
		Example: "  holdfast dismiss history.removed\n  holdfast dismiss request.rejected:github",
		Args:    cobra.ExactArgs(1),
	}, func(s *session, args []string) error {
		dismissed, err := s.client.Dismiss(s.ctx, args[0])
		if err != nil {
			return err
		}
		show(s, dismissed, func() {
			for _, t := range dismissed.Troubles {
				s.out.linef("Dismissed: %s.", t.Title)
			}
		})
		return nil
	})
}

// tellHoles says, on standard error, what a copy of the log lacks.
func (s *session) tellHoles(what string) {
	status, err := s.client.Status(s.ctx)
	if err != nil {
		return // the copy is made, and `status` can be asked later
	}
	for _, hole := range status.Holes {
		s.err.linef("%s lacks what damage destroyed. %s", what, phrase.InZone(hole.Text, status.Time.Local()))
	}
}
