package monitor

import (
	"context"
	"errors"
	"maps"
	"time"
)

const (
	// busyLook bounds the rate of writes, and what a crash can cost the statistics.
	busyLook = 5 * time.Second
	idleLook = time.Minute
	// calmAfter is how long after the last 503 ingest counts as available again.
	calmAfter = time.Minute
)

// Run looks whenever a look is due, until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	for {
		select {
		case <-m.wake:
			m.Look(ctx)
		case <-m.unsaved:
			m.looking.Lock()
			m.report("storing a new trouble", m.save())
			m.looking.Unlock()
		case <-ctx.Done():
			_, _ = m.gateway.Status(ctx) // so that Describe notes an outage that began since the last look
			return
		}
	}
}

// Close stores what has happened since the last look. Run, ingest and the lanes have stopped.
func (m *Monitor) Close() {
	m.looking.Lock()
	defer m.looking.Unlock()
	// The last outcomes are reported once the writer has committed them.
	if m.config != nil && m.gateway.Store.Barrier() == nil {
		m.report("storing statistics and alerts", m.save())
	}
	m.cancelLook()
}

// Look judges the gateway now, and returns once its alerts and statistics are stored.
func (m *Monitor) Look(ctx context.Context) {
	m.looking.Lock()
	defer m.looking.Unlock()
	m.cancelLook()
	began, died := m.clock.Uptime(), m.takeDeaths()
	status, _ := m.gateway.Status(ctx) // an error is of the jobs, which the next look reads again
	err := errors.Join(m.survey(&status, died), m.surveyLeftovers())
	m.forgetPassed(status.Healthy)
	j := m.judge(&status)
	m.report("judging the gateway", errors.Join(err, m.tell(j, died), m.heartbeat(j)))
	m.report("storing statistics and alerts", m.save())

	m.mu.Lock()
	defer m.mu.Unlock()
	m.lookWithin(began + j.next - m.clock.Uptime())
}

// takeDeaths returns the destinations at which a delivery has died since the last look.
func (m *Monitor) takeDeaths() map[string]bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	died := map[string]bool{}
	for name, d := range m.destinations {
		died[name], d.Died = d.Died, false
	}
	return died
}

// forgetPassed drops old incidents, and the 503s once they have stopped.
func (m *Monitor) forgetPassed(healthy bool) {
	store, low := m.gateway.Store, m.gateway.Disk().Low
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seenLow = m.seenLow || low
	maps.DeleteFunc(m.incidents, func(_ key, i *incident) bool { return store.Since(i.Last) >= incidentLife })
	// However late this look is, the alert is raised before the requests are forgotten.
	if healthy && m.alert(ingestUnavailable, ingestSubject) != nil && store.Since(m.turnedAway.last) >= calmAfter {
		m.turnedAway = turnedAway{}
	}
}

// Wake has Run look now. Its first look waits for this.
func (m *Monitor) Wake() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lookWithin(0)
}

// lookSoon notes that something has happened. The caller holds mu.
func (m *Monitor) lookSoon() {
	if !m.busy {
		m.busy = true
		m.lookWithin(busyLook)
	}
}

// lookWithin brings the next look forward. The caller holds mu.
func (m *Monitor) lookWithin(d time.Duration) {
	due := m.clock.Uptime() + d
	if m.timer != nil {
		if m.due <= due {
			return
		}
		m.timer.Stop()
	}
	m.due, m.timer = due, m.clock.AfterFunc(d, func() { signal(m.wake) })
}

func (m *Monitor) cancelLook() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.timer != nil {
		m.timer.Stop()
	}
	m.timer, m.busy = nil, false
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
