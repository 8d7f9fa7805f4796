package monitor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

// The records are JSON. They are kept as bytes, to be compared with what would be stored now.
const stateRecords wal.Records[[]byte] = "monitor"

const (
	sourceKey      = "source/"      // and a name
	destinationKey = "destination/" // and a name
	alertsKey      = "alerts"
	incidentsKey   = "incidents"
	renamedKey     = "renamed"
)

// source is what is known of one source. The exported fields are stored.
type source struct {
	Configured  time.Time   `json:"configured"`
	LastRequest time.Time   `json:"last_request,omitzero"` // accepted or a duplicate
	LastTest    time.Time   `json:"last_test,omitzero"`
	Secrets     []secretUse `json:"secrets,omitempty"` // in the configuration's order
	Rejections  rejections  `json:"rejections,omitzero"`

	series *sourceSeries
}

type secretUse struct {
	Fingerprint string    `json:"fingerprint"`
	LastMatched time.Time `json:"last_matched,omitzero"`
}

func (s source) silentSince() time.Time {
	if s.LastRequest.IsZero() {
		return s.Configured
	}
	return s.LastRequest
}

// destination is what is known of one destination. Only Contact counts alerts. The exported fields are stored.
type destination struct {
	Contact contact `json:"contact,omitzero"`
	Failing failing `json:"failing,omitzero"`
	Died    bool    `json:"died,omitempty"` // a delivery has, since the last look
	// Dead is the store's count, alerts included. More after a crash means deaths that no look has seen.
	Dead int64 `json:"dead,omitempty"`

	series      *destinationSeries
	watched     time.Time // since when, by this process
	lastContact time.Time // of a pull consumer
}

// failing is the attempts that have failed, and are to be made again, since the last success.
type failing struct {
	Since    time.Time `json:"since"`
	Attempts int       `json:"attempts"`
	Cause    string    `json:"cause"`
}

// attempted takes in a delivery's latest attempt.
func (d *destination) attempted(delivery *event.Delivery) {
	d.Contact.attempted(delivery)
	switch a := &delivery.Last; {
	case isAlert(delivery):
	case a.Decision == event.Delivered:
		d.Failing = failing{}
	case a.Decision == event.Pending:
		d.Failing = failing{cmp.Or(d.Failing.Since, a.Start), d.Failing.Attempts + 1, delivery.Cause}
	}
}

func (m *Monitor) restoreSource(name string) *source {
	s := &source{Configured: m.clock.Now()}
	restore(m, sourceKey+name, s)
	return s
}

func (m *Monitor) restoreDestination(name string) *destination {
	d := &destination{watched: m.clock.Now(), series: m.metrics.ofDestination(name)}
	restore(m, destinationKey+name, d)
	d.Died = d.Died || m.gateway.Store.DestinationTotals(name).Dead > d.Dead
	d.Contact.inherited = !d.Contact.DownSince.IsZero()
	return d
}

// restore reads a record, if there is one. A bad one is no reason to turn webhooks away.
func restore[T any](m *Monitor, name string, into *T) {
	if stored, ok := m.saved[name]; ok {
		m.report("reading its note "+name, json.Unmarshal([]byte(stored), into))
	}
}

func (m *Monitor) load() error {
	for record, err := range stateRecords.Scan(m.gateway.Store, "", "", false) {
		if err != nil {
			return fmt.Errorf("reading the monitor's notes: %w", err)
		}
		m.saved[record.Key] = string(record.Value)
	}
	var alerts []alert
	var incidents []incident
	restore(m, renamedKey, &m.renamed)
	restore(m, alertsKey, &alerts)
	restore(m, incidentsKey, &incidents)
	for _, a := range alerts {
		m.alerts[a.key] = &a
	}
	for _, i := range incidents {
		m.incidents[i.key] = &i
	}
	m.publishAlerts()
	return nil
}

// save stores what differs from the last time, and so nothing while the gateway is idle. The caller holds looking.
func (m *Monitor) save() error {
	if m.config == nil { // Configure will
		return nil
	}
	values, traffic := m.snapshot()
	writes, statsErr := m.addTraffic(traffic)
	saved := make(map[string]string, len(values))
	for name, value := range values {
		encoded, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if saved[name] = string(encoded); saved[name] != m.saved[name] {
			writes = append(writes, stateRecords.Put(name, encoded))
		}
	}
	for name := range m.saved {
		if values[name] == nil {
			writes = append(writes, stateRecords.Delete(name))
		}
	}
	if err := m.gateway.Store.Save(writes...); err != nil {
		return err
	}
	m.saved = saved
	return statsErr
}

// snapshot copies what the records should hold, and takes the traffic that is not yet stored.
func (m *Monitor) snapshot() (values map[string]any, traffic step) {
	totals := m.gateway.Store.Totals().Destinations
	values = map[string]any{alertsKey: m.sortedAlerts(), renamedKey: m.renamed}
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, s := range copies(m.sources) {
		s.Secrets = slices.Clone(s.Secrets)
		values[sourceKey+name] = s
	}
	for name, d := range copies(m.destinations) {
		d.Dead = totals[name].Dead
		values[destinationKey+name] = d
	}
	byKey := func(a, b incident) int { return a.compare(b.key) }
	values[incidentsKey] = slices.SortedFunc(maps.Values(copies(m.incidents)), byKey)
	traffic, m.traffic = m.traffic, step{}
	return values, traffic
}
