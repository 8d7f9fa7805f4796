package ingest

import (
	"holdfast/internal/config"
	"holdfast/internal/provider"
	"holdfast/internal/webhook"
)

// Emit stores one of Holdfast's own events, with a JSON body that belongs to the store afterwards.
func (s *Server) Emit(eventType string, body []byte) error {
	src, err := s.source(config.AlertSource)
	if err != nil {
		return err
	}
	a := s.arrive("")
	sent := webhook.Request{Method: "POST", Path: "/", Headers: webhook.Headers{{Name: "Content-Type", Value: "application/json"}}, Body: body}
	result, err := s.admit(src, src.newRequest(a, sent), &provider.Verdict{Outcome: provider.Event, Secret: -1, EventType: eventType})
	s.report(src, a, result, err)
	return err
}
