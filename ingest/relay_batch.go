package ingest

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"holdfast/internal/provider"
	"holdfast/wal"
)

// repeatWindow is how long an upstream's delivery is remembered by a source whose own deduplication is off.
const repeatWindow = 7 * 24 * time.Hour

// Pulled is one of a batch from an upstream. Its DeliveryID is required.
type Pulled struct {
	Relayed
	// Replay says that an operator sent the event again, so it is no duplicate of its first delivery.
	Replay bool
}

// RelayBatch is Relay for a batch, whose events are stored in its order and share
// one fsync. After an error, the upstream must keep all of them.
func (s *Server) RelayBatch(source string, batch []Pulled) ([]Result, error) {
	src, err := s.source(source)
	if err != nil {
		return nil, err
	}
	a := s.arrive("")
	results, errs := make([]Result, len(batch)), make([]error, len(batch))
	events, places := make([]wal.Entry, 0, len(batch)), make([]int, 0, len(batch))
	var others sync.WaitGroup // never delivered, so their order does not matter
	for i, in := range batch {
		// Otherwise whoever holds any token of the upstream's could pass for a provider that signs.
		in.CredentialRemoved = in.CredentialRemoved && src.Verifier.TakesToken()
		if event, ok := src.pulledEvent(a, in); ok {
			events, places = append(events, event), append(places, i)
		} else {
			others.Go(func() { results[i], errs[i] = s.Relay(source, in.Relayed) })
		}
	}
	err = s.store.AppendAll(events)
	others.Wait()
	for n, i := range places {
		results[i] = Result{Outcome: Unavailable, Reason: StorageUnavailable}
		if r := events[n].Request; err == nil {
			results[i] = Result{Outcome: outcomeOf(r.State), ID: r.ID, Secret: r.Secret}
		}
		s.report(src, a, results[i], err)
	}
	return results, cmp.Or(err, cmp.Or(errs...))
}

// pulledEvent returns what to store for in, if it is an event that passes.
func (src *source) pulledEvent(a arrival, in Pulled) (wal.Entry, bool) {
	r := src.newRequest(a, in.Request)
	r.Sender, r.FirstArrival, r.PublicURL = in.Sender, in.FirstArrival, in.PublicURL
	var verdict provider.Verdict
	switch {
	case int64(len(r.Body)) > src.MaxBody:
		return wal.Entry{}, false
	case in.CredentialRemoved:
		verdict = src.Verifier.Identify(&r.Request)
	default:
		verifier := src.verifierFor(r)
		if verdict = verifier.Verify(&r.Request, r.ArrivedAt()); verdict.Reason == provider.TimestampStale {
			// An upstream with a secret of its own signs as it hands over.
			verdict = verifier.Verify(&r.Request, a.at)
		}
	}
	if verdict.Outcome != provider.Event {
		return wal.Entry{}, false
	}

	r.Headers = slices.Clone(r.Headers)
	_, removed := src.Verifier.RemoveCredential(&r.Request)
	r.CredentialRemoved = in.CredentialRemoved || removed
	r.State, r.EventID, r.EventType = wal.Accepted, verdict.EventID, verdict.EventType
	r.Routes = src.routesFor(r.EventType)
	r.NeedsRoute = len(r.Routes) == 0
	if verdict.Secret >= 0 {
		r.Secret = src.fingerprints[verdict.Secret]
	}
	keys := []string{"\x00relayed\x00" + in.DeliveryID}
	if !in.Replay && src.DedupeWindow > 0 {
		keys = append(keys, verdict.DedupeKeys...)
	}
	return wal.Entry{Request: r, Admission: wal.Admission{DedupeKeys: keys, DedupeWindow: cmp.Or(src.DedupeWindow, repeatWindow)}}, true
}
