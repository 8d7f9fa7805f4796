package ingest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/provider"
	"holdfast/internal/webhook"
	"holdfast/wal"
)

// ErrNoSource says that the configuration has no source of that name.
var ErrNoSource = errors.New("no such source in the configuration")

// Relayed is a request that first arrived at another Holdfast.
type Relayed struct {
	Request      webhook.Request // its body belongs to the store afterwards
	Sender       string          // as the upstream saw it
	FirstArrival time.Time
	PublicURL    string // the upstream's, to which the request's path is appended
	DeliveryID   string // the upstream's; a second copy is a duplicate
	// CredentialRemoved says that the upstream checked and removed a credential, so its verdict stands.
	CredentialRemoved bool
}

// Relay takes in a request for a pull source, verified as of its first arrival.
// Without an error, whatever the result names is durable, even if rejected.
func (s *Server) Relay(source string, in Relayed) (Result, error) {
	src, err := s.source(source)
	if err != nil {
		return Result{}, err
	}
	a := s.arrive(in.Sender)
	r := src.newRequest(a, in.Request)
	r.Headers = slices.Clone(r.Headers)
	r.FirstArrival, r.PublicURL, r.CredentialRemoved = in.FirstArrival, in.PublicURL, in.CredentialRemoved

	var verdict provider.Verdict
	switch {
	case int64(len(r.Body)) > src.MaxBody:
		verdict = rejection(BodyTooLarge)
		r.Body, r.BodySize, r.BodyDropped = nil, len(r.Body), true
	case in.CredentialRemoved:
		verdict = src.Verifier.Identify(&r.Request)
	default:
		verdict = src.verifierFor(r).Verify(&r.Request, r.ArrivedAt())
	}
	if in.DeliveryID != "" {
		verdict.DedupeKeys = append([]string{"\x00relayed\x00" + in.DeliveryID}, verdict.DedupeKeys...)
	}

	result, err := s.admit(src, r, &verdict)
	if err == nil && result.Outcome == Rejected {
		err = s.store.Update(func(*wal.Tx) error { return nil }) // the upstream is about to let go of it
	}
	if err != nil {
		result = Result{Outcome: Unavailable, Reason: StorageUnavailable}
	}
	s.report(src, a, result, err)
	return result, err
}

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

func (s *Server) source(name string) (*source, error) {
	if src := s.sources.Load().byName[name]; src != nil {
		return src, nil
	}
	return nil, fmt.Errorf("source %q: %w", name, ErrNoSource)
}

func (src *source) verifierFor(r *wal.Request) *provider.Verifier {
	if r.PublicURL == "" {
		return src.Verifier
	}
	return src.Verifier.At(r.PublicURL)
}
