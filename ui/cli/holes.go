package cli

import "holdfast/internal/phrase"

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
