package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/provider"
	"holdfast/internal/webhook"
	"holdfast/wal"
)

var errNoSource = errors.New("no such source in the configuration")

// repeatWindow is how long an upstream's delivery is remembered by a source whose own deduplication is off.
const repeatWindow = 7 * 24 * time.Hour

// Relayed is a request that first arrived at another Holdfast.
type Relayed struct {
	Request      webhook.Request // its body belongs to the store afterwards
	FirstArrival time.Time
	PublicURL    string // the upstream's, to which the request's path is appended
	DeliveryID   string // the upstream's; a second copy is a duplicate
	// CredentialRemoved says that the upstream checked and removed a credential, so its verdict stands.
	CredentialRemoved bool
	// Replay says that an operator sent the event again, so it is no duplicate of its first delivery.
	Replay bool
}

// Relay takes in a batch for a pull source. Its events are stored in order and
// share one fsync. Without an error, whatever the results name is durable, even
// if rejected; after one, the upstream must keep all of them.
func (s *Server) Relay(source string, batch []Relayed) ([]Result, error) {
	src, err := s.source(source)
	if err != nil {
		return nil, err
	}
	a := s.arrive("")
	results := make([]Result, len(batch))
	events, places := make([]wal.Entry, 0, len(batch)), make([]int, 0, len(batch))
	for i := range batch {
		r, verdict := src.judgeRelayed(a, &batch[i])
		if verdict.Outcome == provider.Event {
			terms := batch[i].admission(r, src.accept(r, &verdict))
			events, places = append(events, wal.Entry{Request: r, Admission: terms}), append(places, i)
		} else if results[i], err = s.admit(src, r, &verdict); err != nil {
			break
		}
	}
	// A rejection is not synced by itself, and the upstream is about to let go of it.
	if err == nil && len(events) < len(batch) {
		err = s.store.Sync()
	}
	if err == nil {
		err = s.store.AppendAll(events)
	}
	for n, i := range places {
		results[i] = s.appended(src, events[n].Request, err)
	}
	for i := range results {
		if err != nil {
			results[i] = s.appended(src, nil, err)
		}
		s.report(src, a, results[i], err)
	}
	return results, err
}

// judgeRelayed verifies a request as of its first arrival.
func (src *source) judgeRelayed(a arrival, in *Relayed) (*event.Request, provider.Verdict) {
	r := src.newRequest(a, in.Request)
	r.Headers, r.FirstArrival, r.PublicURL = slices.Clone(r.Headers), in.FirstArrival, in.PublicURL
	// Otherwise whoever holds any token of the upstream's could pass for a provider that signs.
	r.CredentialRemoved = in.CredentialRemoved && src.Verifier.TakesToken()
	switch {
	case int64(len(r.Body)) > src.MaxBody:
		r.Body, r.BodySize, r.BodyDropped = nil, len(r.Body), true
		return r, rejection(BodyTooLarge)
	case r.CredentialRemoved:
		return r, src.Verifier.Identify(&r.Request)
	}
	verifier := src.verifierFor(r)
	verdict := verifier.Verify(&r.Request, r.ArrivedAt())
	if verdict.Reason == provider.TimestampStale { // an upstream with a secret of its own signs as it hands over
		verdict = verifier.Verify(&r.Request, a.at)
	}
	return r, verdict
}

// admission adds the upstream's delivery ID to a source's own terms for r.
func (in *Relayed) admission(r *event.Request, terms wal.Admission) wal.Admission {
	if terms.Again = in.Replay || terms.DedupeWindow == 0; terms.Again {
		terms.DedupeKeys, r.EventDigest = nil, 0
	}
	terms.DedupeKeys = append([]string{"\x00relayed\x00" + in.DeliveryID}, terms.DedupeKeys...)
	terms.DedupeWindow = cmp.Or(terms.DedupeWindow, repeatWindow)
	return terms
}

func (s *Server) source(name string) (*source, error) {
	if src := s.sources.Load().byName[name]; src != nil {
		return src, nil
	}
	return nil, fmt.Errorf("source %q: %w", name, errNoSource)
}

func (src *source) verifierFor(r *event.Request) *provider.Verifier {
	if r.PublicURL == "" {
		return src.Verifier
	}
	return src.Verifier.At(r.PublicURL)
}
