package ops

import (
	"sync"

	"holdfast/internal/event"
	"holdfast/internal/mask"
)

// evidence is what the views of one request's deliveries share.
// A request may have thousands, so each part is made once.
type evidence struct {
	*event.Request
	secrets func() *mask.Secrets
	history func() (*event.History, error)
}

func (s *Service) evidenceOf(r *event.Request) *evidence {
	return &evidence{
		Request: r,
		secrets: sync.OnceValue(func() *mask.Secrets { return s.deliverySecrets(r) }),
		history: sync.OnceValues(func() (*event.History, error) { return s.o.Store.Histories(r.ID).Of(r, nil) }),
	}
}

func (e *evidence) safety(d *event.Delivery) (event.Safety, error) {
	history, err := e.history()
	if err != nil {
		return 0, err
	}
	return history.Safety(d.Destination, d), nil
}

// recentEvidence caches the evidence of as many requests as a group of dead letters reads.
type recentEvidence map[event.ID]*evidence

func (recent recentEvidence) of(s *Service, id event.ID) (*evidence, error) {
	if recent[id] == nil {
		r, err := s.o.Store.Request(id)
		if err != nil {
			return nil, err
		}
		if len(recent) > checkedPerGroup {
			clear(recent)
		}
		recent[id] = s.evidenceOf(r)
	}
	return recent[id], nil
}
