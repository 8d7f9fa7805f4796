package monitor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// The notes are JSON, named source/NAME, destination/NAME, alerts, incidents and renamed.
const stateNotes wal.Notes = "monitor"

const (
	sourceNote      = "source/"
	destinationNote = "destination/"
	alertsNote      = "alerts"
	incidentsNote   = "incidents"
	renamedNote     = "renamed"
)

// source is what is known of one source. The exported fields are stored.
type source struct {
	Configured  time.Time   `json:"configured"`
	LastRequest time.Time   `json:"last_request,omitzero"` // accepted or a duplicate
	Secrets     []secretUse `json:"secrets,omitempty"`     // in the configuration's order
	Rejections  rejections  `json:"rejections,omitzero"`

	series *sourceSeries
	// namesakes counts what waits under this name for the sources that had it before. It is replaced whole.
	namesakes map[wal.Class]map[string]int64
}

type secretUse struct {
	Fingerprint string    `json:"fingerprint"`
	LastMatched time.Time `json:"last_matched,omitzero"`
}

func (s *source) silentSince() time.Time {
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
	restore(m, sourceNote+name, s)
	return s
}

func (m *Monitor) newDestination(name string, dead int64) *destination {
	d := &destination{watched: m.clock.Now(), series: m.metrics.addDestination(name)}
	restore(m, destinationNote+name, d)
	d.Died = d.Died || dead > d.Dead
	d.Contact.inherited = !d.Contact.DownSince.IsZero()
	return d
}

// restore reads a note, if there is one. A bad one is no reason to turn webhooks away.
func restore[T any](m *Monitor, name string, into *T) {
	if stored, ok := m.saved[name]; ok {
		m.report("reading its note "+name, json.Unmarshal([]byte(stored), into))
	}
}

func (m *Monitor) load() error {
	for note, err := range m.gateway.Store.Notes(stateNotes, "", "", false) {
		if err != nil {
			return fmt.Errorf("reading the monitor's notes: %w", err)
		}
		m.saved[note.Name] = string(note.Value)
	}
	restore(m, renamedNote, &m.renamed)
	var alerts []alert
	restore(m, alertsNote, &alerts)
	for _, a := range alerts {
		m.alerts[a.key] = &a
	}
	m.show()
	var incidents []incident
	restore(m, incidentsNote, &incidents)
	for _, i := range incidents {
		m.incidents[i.key] = &i
	}
	return nil
}

func deadCounts(counts map[wal.Bucket]int64) map[string]int64 {
	dead := map[string]int64{}
	for b, n := range counts {
		if b.Class == wal.DeliveriesDead {
			dead[b.Name] += n
		}
	}
	return dead
}

// save stores what differs from the last time, and so nothing while the gateway is idle.
func (m *Monitor) save() error {
	notes, traffic, err := m.snapshot()
	if err != nil {
		return err
	}
	err = m.gateway.Store.Update(func(tx *wal.Tx) error {
		for name, value := range notes {
			if m.saved[name] != value {
				tx.SetNote(stateNotes, name, []byte(value))
			}
		}
		for name := range m.saved {
			if _, kept := notes[name]; !kept {
				tx.DeleteNote(stateNotes, name)
			}
		}
		if traffic.Traffic == (wire.Traffic{}) {
			return nil
		}
		return addStats(tx, traffic)
	})
	if err == nil {
		m.saved = notes
	}
	return err
}

// snapshot returns the notes as they should be, and takes the traffic that is not yet stored.
func (m *Monitor) snapshot() (notes map[string]string, traffic step, err error) {
	dead := deadCounts(m.gateway.Store.Counts())
	sources, destinations := make(map[string]source, len(m.sources)), make(map[string]destination, len(m.destinations))

	m.mu.Lock()
	for name, s := range m.sources {
		copied := *s
		copied.Secrets = append([]secretUse(nil), s.Secrets...)
		sources[name] = copied
	}
	for name, d := range m.destinations {
		d.Dead = dead[name]
		destinations[name] = *d
	}
	incidents := slices.SortedFunc(maps.Values(copies(m.incidents)), func(a, b incident) int { return a.compare(b.key) })
	traffic = m.unstored()
	m.traffic, m.latency = step{}, [latencyBins]int64{}
	m.mu.Unlock()

	notes = map[string]string{}
	return notes, traffic, errors.Join(
		encode(notes, sourceNote, sources), encode(notes, destinationNote, destinations),
		encode(notes, alertsNote, map[string][]*alert{"": m.sortedAlerts()}),
		encode(notes, incidentsNote, map[string][]incident{"": incidents}),
		encode(notes, renamedNote, map[string]time.Time{"": m.renamed}),
	)
}

func encode[T any](notes map[string]string, prefix string, records map[string]T) error {
	for name, record := range records {
		value, err := json.Marshal(record)
		if err != nil {
			return err
		}
		notes[prefix+name] = string(value)
	}
	return nil
}
