package monitor

import (
	"time"

	"holdfast/ingest"
	"holdfast/internal/event"
)

// What follows runs for every event: it formats nothing, allocates only just after
// a look, and looks up one name. Alerts are left out of the counts, so
// that they neither show as traffic nor cause more alerts.

// turnedAway is the requests answered 503 since the last calm.
type turnedAway struct {
	requests int64
	last     time.Time
	reason   ingest.Reason
}

// currentStep returns the traffic to add to. The caller holds mu.
func (m *Monitor) currentStep() *step {
	if m.traffic.Start.IsZero() {
		m.traffic = newStep(m.clock.Now())
	}
	return &m.traffic
}

// Synced is for wal.Options.OnSync.
func (m *Monitor) Synced(took time.Duration) { m.metrics.fsync.Update(took.Seconds()) }

// Answered implements ingest.Observer.
func (m *Monitor) Answered(r ingest.Report) {
	if r.Source == "" {
		m.metrics.strays.Inc()
		if r.Plausible {
			m.record(requestMisaddressed, ingestSubject, 1, r.Path)
		}
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.sources[r.Source]
	if s == nil && m.config != nil { // the request may have begun before a rename
		r.Source = m.config.Past.NameNow(r.Source, m.config.Past.LastRename().Add(-time.Nanosecond))
		s = m.sources[r.Source]
	}
	if s == nil {
		return
	}
	if r.Recovered {
		s.recovered(r)
		m.unreject(r)
		m.lookSoon()
		return
	}
	s.series.count(r.Outcome, r.Reason)
	if r.Dropped {
		s.series.dropped.Inc()
	}
	for i := range s.Secrets {
		if s.Secrets[i].Fingerprint == r.Secret && !r.Test {
			s.Secrets[i].LastMatched = r.At
		}
	}
	switch r.Outcome {
	case ingest.Accepted:
		m.currentStep().Accepted++
		fallthrough
	case ingest.Duplicate, ingest.Conflicting:
		m.metrics.ingest.Update(r.Duration.Seconds())
		if r.Test {
			s.LastTest = r.At
		} else {
			s.LastRequest = r.At
			s.Rejections.verified()
		}
	case ingest.Rejected:
		m.rejected(s, r)
		already := s.Rejections.alarming(r.At)
		if !s.Rejections.add(r) {
			return
		}
		if !already && s.Rejections.alarming(r.At) {
			signal(m.unsaved)
		}
	case ingest.Unavailable:
		if r.Reason != ingest.OverShare { // which is one source's trouble
			m.turnedAway = turnedAway{m.turnedAway.requests + 1, r.At, r.Reason}
		}
		m.happened(requestTurnedAway, ingestSubject, 1, r.At, string(r.Reason))
	}
	m.lookSoon()
}

// recovered takes in a rejected request that has now verified. Its arrival was counted, and may be long past.
func (s *source) recovered(r ingest.Report) {
	if r.Test {
		if r.At.After(s.LastTest) {
			s.LastTest = r.At
		}
		return
	}
	for i := range s.Secrets {
		if use := &s.Secrets[i]; use.Fingerprint == r.Secret && r.At.After(use.LastMatched) {
			use.LastMatched = r.At
		}
	}
	if r.Outcome != ingest.Handshake && r.At.After(s.LastRequest) {
		s.LastRequest = r.At
	}
	s.Rejections = rejections{} // whatever caused them has been mended
}

// Attempted implements scheduler.Observer.
func (m *Monitor) Attempted(delivery *event.Delivery, received time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	d := m.destinationOf(delivery)
	if d == nil {
		return
	}
	if d.attempted(delivery); isAlert(delivery) {
		return
	}
	a, traffic := &delivery.Last, m.currentStep()
	d.series.attemptDuration.Update(a.Duration.Seconds())
	attempts := &d.series.later
	if a.Number == 1 {
		attempts = &d.series.first
		traffic.First++
		if a.Decision == event.Delivered {
			traffic.FirstDelivered++
		}
		if delivery.Replay {
			d.series.replayed.Inc()
		}
	}
	switch a.Decision {
	case event.Delivered:
		attempts.delivered.Inc()
		d.series.delivered.Inc()
		d.series.attemptsPerDelivery.Update(float64(a.Number))
		traffic.Delivered++
		if !delivery.Replay {
			took := max(a.Start.Sub(received)+a.Duration, 0)
			d.series.latency.Update(took.Seconds())
			traffic.Latency[latencyBin(took)]++
		}
	case event.Pending:
		attempts.retried.Inc()
		traffic.Retried++
	case event.Dead:
		d.series.attemptsPerDelivery.Update(float64(a.Number))
		m.died(d)
		fallthrough
	default:
		attempts.failed.Inc()
	}
}

// Ended implements scheduler.Observer.
func (m *Monitor) Ended(delivery *event.Delivery) {
	if delivery.State != event.Dead {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if d := m.destinationOf(delivery); d != nil && !isAlert(delivery) {
		m.died(d)
	}
}

// destinationOf returns nil for a destination that has left. The caller holds mu.
func (m *Monitor) destinationOf(delivery *event.Delivery) *destination {
	if !isAlert(delivery) || delivery.State != event.Delivered { // a heartbeat that arrives needs no look
		m.lookSoon()
	}
	return m.destinations[delivery.Destination]
}

func (m *Monitor) died(d *destination) {
	d.series.dead.Inc()
	d.Died = true
	m.currentStep().Dead++
}
