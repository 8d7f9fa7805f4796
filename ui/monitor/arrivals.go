package monitor

import (
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

const (
	// unsavedRequests bounds what a start reads for requests that no look has stored.
	unsavedRequests = 100_000
	// reportLag is how much later than a newer request one may have been reported.
	reportLag = time.Second
)

// catchUpSources takes in the requests that were stored after the last look, as before a crash.
// That look knew of the latest request that it stored, and so of those well before it.
func (m *Monitor) catchUpSources() error {
	store, span := m.gateway.Store, wal.Span{NewestFirst: true}
	var known time.Time
	for _, s := range m.recall().sources {
		m.keepLater(&known, s.LastRequest)
	}
	if !known.IsZero() {
		span.Low = store.Between(known.Add(-reportLag), time.Time{}).Low
	}
	read := 0
	for request, err := range store.Requests(span) {
		if read++; err != nil || read > unsavedRequests {
			return err
		}
		if request.State != event.Rejected {
			m.arrived(request)
		}
	}
	return nil
}

// arrived takes in a stored request that verified, and that may be known already.
func (m *Monitor) arrived(r *event.Request) {
	owner := m.config.SourceOf(r.Source, r.ID.Time())
	if owner == nil || m.sources[owner.Name] == nil {
		return
	}
	s, at := m.sources[owner.Name], r.ReceivedAt
	if !r.RecoveredFrom.IsZero() {
		at = r.ArrivedAt()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.HasTestMark() { // its key may have been replaced since, so it is not checked
		m.keepLater(&s.LastTest, at)
		return
	}
	for i := range s.Secrets {
		if s.Secrets[i].Fingerprint == r.Secret {
			m.keepLater(&s.Secrets[i].LastMatched, at)
		}
	}
	if r.State != event.Handshake && m.keepLater(&s.LastRequest, at) && r.ReceivedAt.After(s.Rejections.Last) {
		s.Rejections.verified()
	}
}

// keepLater keeps the later of two readings of the wall clock, and reports whether that is the new one.
func (m *Monitor) keepLater(known *time.Time, reading time.Time) bool {
	later := m.gateway.Store.Restate(reading).After(m.gateway.Store.Restate(*known))
	if later {
		*known = reading
	}
	return later
}
