package cli

import (
	"holdfast/internal/api"
	"holdfast/internal/phrase"
)

// printTroubles gives each trouble with the commands to run next.
func (s *session) printTroubles(status api.Status) {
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
	}
}
