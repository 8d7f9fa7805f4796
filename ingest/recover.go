package ingest

import (
	"errors"
	"fmt"
	"hash/maphash"

	"holdfast/internal/event"
	"holdfast/internal/provider"
)

var errNotRejected = errors.New("only a rejected request can be recovered")

var lockSeed = maphash.MakeSeed()

// Recover verifies a rejected request again, as of its arrival and under
// today's configuration. If it passes it becomes a new, linked request, which
// may be a duplicate. Otherwise the result is Rejected and nothing is stored.
func (s *Server) Recover(id event.ID) (Result, error) {
	lock := &s.recovering[maphash.Comparable(lockSeed, id)%uint64(len(s.recovering))]
	lock.Lock()
	defer lock.Unlock()
	result, err := s.recoverLocked(id)
	if err != nil {
		err = fmt.Errorf("recovering %s: %w", id, err)
	}
	return result, err
}

func (s *Server) recoverLocked(id event.ID) (Result, error) {
	old, err := s.store.Load(id, nil)
	if err != nil {
		return Result{}, err
	}
	if old.State != event.Rejected {
		return Result{}, errNotRejected
	}
	if earlier, err := s.earlierRecovery(id); err != nil || earlier.AlreadyRecovered {
		return earlier, err
	}
	name := old.Source
	if now := s.sources.Load().config.SourceOf(name, id.Time()); now != nil {
		name = now.Name
	}
	src, err := s.source(name)
	if err != nil {
		return Result{}, err
	}

	stands := Result{Outcome: Rejected, Reason: Reason(old.Reason)}
	if old.BodyDropped {
		return stands, nil
	}
	sender := old.Sender
	if stands.Reason == SenderNotAllowed {
		// What was mended may be trusted_proxies, and then the stored sender is a proxy.
		address := senderBehind(parseAddress(sender), old.Headers, s.sources.Load().proxies)
		if sender = addressText(address); !src.allows(address) {
			return stands, nil
		}
	}
	verdict := src.verifierFor(old).Reverify(&old.Request, old.ArrivedAt(), s.store.HashKey(), old.Credential)
	switch verdict.Outcome {
	case provider.Rejected:
		return Result{Outcome: Rejected, Reason: verdict.Reason}, nil
	case provider.Ping:
		return stands, nil
	}

	r := src.newRequest(s.arrive(sender), old.Request)
	r.RecoveredFrom, r.FirstArrival, r.PublicURL = id, old.ArrivedAt(), old.PublicURL
	// A removed credential counts as proof on delivery, and this source has checked none.
	r.CredentialRemoved = old.CredentialRemoved && src.Verifier.Signed()
	result, err := s.admit(src, r, &verdict)
	if err == nil && s.observer != nil {
		s.observer.Answered(Report{Result: result, Source: src.Name, At: old.ReceivedAt, Recovered: true})
	}
	return result, err
}

func (s *Server) earlierRecovery(id event.ID) (Result, error) {
	linked, err := s.store.Linked(id, event.ID{}, 1)
	if err != nil || len(linked) == 0 {
		return Result{}, err
	}
	r, err := s.store.Request(linked[0])
	if err != nil {
		return Result{}, err
	}
	return Result{Outcome: outcomeOf(r.State), ID: r.ID, Secret: r.Secret, AlreadyRecovered: true}, nil
}
