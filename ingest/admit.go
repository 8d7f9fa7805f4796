package ingest

import (
	"errors"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/provider"
	"holdfast/internal/webhook"
	"holdfast/wal"
)

func (src *source) newRequest(a arrival, sent webhook.Request) *event.Request {
	return &event.Request{Request: sent, Source: src.Name, Sender: a.sender, ReceivedAt: a.at}
}

func rejection(reason Reason) provider.Verdict { return provider.Verdict{Reason: reason, Secret: -1} }

// admit stores r as its verdict says, and takes it over. What it reports as
// accepted, a duplicate, conflicting or a stored handshake is durable.
func (s *Server) admit(src *source, r *event.Request, verdict *provider.Verdict) (Result, error) {
	switch verdict.Outcome {
	case provider.Ping:
		return Result{Outcome: Handshake}, nil
	case provider.Rejected:
		*r, _ = event.Reject(*r, string(verdict.Reason), src.plausible(r, verdict.Reason))
		if credential := src.removeCredential(r); credential != "" {
			r.Credential = provider.Fingerprint(s.store.HashKey(), credential)
		}
		result := Result{Outcome: Rejected, Reason: verdict.Reason, Plausible: r.Plausible}
		err := s.keepRejected(src, r, &result)
		return result, err
	default:
		test := r.IsTest(func() string { return src.TestKey(verdict.Secret, s.adminToken) })
		terms := src.accept(r, verdict)
		s.known.sample(src, r)
		err := s.store.Append(r, terms)
		result := s.appended(src, r, err)
		result.Test = test
		return result, err
	}
}

// plausible reports whether a rejected request looks like the provider's.
// A scanner sends no signature, and no large body.
func (src *source) plausible(r *event.Request, reason Reason) bool {
	switch reason {
	case provider.SignatureMismatch, provider.SignatureMalformed, provider.TimestampStale,
		BodyTooLarge, LengthRequired, Malformed:
		return true
	case MethodNotAllowed, HeadersTooLarge:
		return src.recognises(&r.Request, r.ReceivedAt)
	case SenderNotAllowed:
		return src.Verifier.Signed() && src.Verifier.Verify(&r.Request, r.ReceivedAt).Outcome == provider.Event
	}
	return false
}

func (src *source) removeCredential(r *event.Request) string {
	credential, removed := src.Verifier.RemoveCredential(&r.Request)
	r.CredentialRemoved = r.CredentialRemoved || removed
	return credential
}

// accept readies a verified event or handshake for the store.
func (src *source) accept(r *event.Request, verdict *provider.Verdict) wal.Admission {
	src.removeCredential(r)
	r.EventID, r.EventType = verdict.EventID, verdict.EventType
	if verdict.Outcome == provider.Event {
		*r, _ = event.Accept(*r, src.routesFor(r), src.Name != config.AlertSource)
	} else {
		*r, _ = event.AcceptHandshake(*r)
	}
	if verdict.Secret >= 0 {
		r.Secret = src.fingerprints[verdict.Secret]
	}
	if verdict.Identity.Key != "" && src.DedupeWindow > 0 {
		r.EventDigest = verdict.Identity.Digest()
	}
	return wal.Admission{
		DedupeKeys: verdict.DedupeKeys, Event: verdict.Identity, DedupeWindow: src.DedupeWindow,
		FormerSources: src.formerNames, Owns: src.owns, UseReserve: src.Name == config.AlertSource,
	}
}

// appended returns what became of r, and tells of its deliveries that are dead on arrival.
func (s *Server) appended(src *source, r *event.Request, err error) Result {
	if errors.Is(err, wal.ErrOverShare) {
		return Result{Outcome: Unavailable, Reason: OverShare}
	} else if err != nil {
		return Result{Outcome: Unavailable, Reason: StorageUnavailable}
	}
	for n := range r.Routes {
		if r.Routes[n].Failure != nil {
			s.reportDead(src, r.NewDelivery(n))
		}
	}
	return Result{Outcome: outcomeOf(r.State), ID: r.ID, Secret: r.Secret}
}

// An outcome that is stored has the name of its state.
func outcomeOf(state event.RequestState) Outcome { return Outcome(state.String()) }

// Emit stores one of Holdfast's own events, with a JSON body that belongs to the store afterwards.
func (s *Server) Emit(eventType string, body []byte) error {
	src, err := s.source(config.AlertSource)
	if err != nil {
		return err
	}
	a := s.arrive("")
	r := src.newRequest(a, webhook.Request{Method: "POST", Path: "/", Body: body})
	r.Headers.Set("Content-Type", "application/json")
	result, err := s.admit(src, r, &provider.Verdict{Outcome: provider.Event, Secret: -1, EventType: eventType})
	s.report(src, a, result, err)
	return err
}
