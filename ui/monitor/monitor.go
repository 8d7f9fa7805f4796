// Package monitor keeps the one list of troubles, and the alerts, statistics and metrics that go with it.
//
// Ingest and the lanes report into memory (observe.go). A look is one round of the
// monitor's own work, a few seconds after anything happens and otherwise once a minute
// (look.go). It reads what counts cannot tell (survey.go), sends alerts (alerts.go) and
// stores what has changed (state.go, stats.go). Looks, status and metrics all get their
// troubles from one judgement (troubles.go).
package monitor

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/provider"
	"holdfast/internal/wire"
	"holdfast/wal"
	"holdfast/wal/upkeep"
)

// Gateway is what a Monitor watches.
type Gateway struct {
	Store  *wal.Store
	Status func(context.Context) (wire.Status, error)
	Disk   func() upkeep.Disk
	Emit   func(eventType string, body []byte) error
	// LastContact is when a pull destination's consumer was last here, or zero.
	LastContact func(destination string) time.Time
	// Stalls says, by connection, why expressions cannot be run for a destination.
	Stalls func(destination string) map[string]error
	// Age is how much of retry.max_age a pending delivery has spent.
	Age func(*event.Delivery) time.Duration
}

// Monitor is safe for concurrent use.
type Monitor struct {
	clock    clock.Clock
	log      *slog.Logger
	gateway  Gateway
	metrics  *registry
	wake     chan struct{} // a look is due
	unsaved  chan struct{} // a new trouble should be stored now, so that a crash does not erase it
	errorLog rate.Sometimes

	looking       sync.Mutex // one look or Configure at a time; guards this group
	alerts        map[key]*alert
	seen          map[key]time.Time // since when looks have found each trouble
	saved         map[string]string // the records, as the store has them
	lastHeartbeat *time.Duration    // on the uptime; nil before the first
	renamed       time.Time         // the last rename that has been followed

	// The store's writer takes mu, so nothing waits for the store while holding it.
	// Replacing the configuration, sources or destinations takes both locks.
	mu sync.Mutex
	facts
	sources      map[string]*source
	destinations map[string]*destination
	incidents    map[key]*incident
	traffic      step // not yet stored
	busy         bool // something has happened since the last look
	timer        clock.Timer
	due          time.Duration // of timer, on the uptime
}

// facts can be copied under the lock and read outside it, since their maps and slices are replaced whole.
type facts struct {
	config     *config.Config
	started    time.Time
	findings   map[string]finding // by destination
	leftovers  map[leftoverKey]map[string]int64
	raised     []alert // those whose trouble is there now, by key
	turnedAway turnedAway
	refusal    refusal
	seenLow    bool // the disk, by this process
}

// New returns a monitor that can only be reported to until Watch and Configure have been called.
func New(c clock.Clock, log *slog.Logger) *Monitor {
	return &Monitor{
		clock: c, log: log, metrics: newRegistry(), errorLog: rate.Sometimes{Interval: time.Minute},
		wake: make(chan struct{}, 1), unsaved: make(chan struct{}, 1),
		alerts: map[key]*alert{}, incidents: map[key]*incident{}, saved: map[string]string{},
	}
}

// Watch reads what the monitor knew of g when it last ran.
func (m *Monitor) Watch(g Gateway) error {
	m.gateway, m.started = g, m.clock.Now()
	return m.load()
}

// Configure starts the series of new names at zero and drops those of names that left.
func (m *Monitor) Configure(c *config.Config) error {
	m.looking.Lock()
	defer m.looking.Unlock()
	sources, destinations := map[string]*source{}, map[string]*destination{}
	for name := range c.Sources {
		if name == config.AlertSource {
			continue
		}
		if sources[name] = m.sources[m.knownAs(c, name)]; sources[name] == nil {
			sources[name] = m.restoreSource(m.knownAs(c, name))
		}
	}
	for name := range c.Destinations {
		if destinations[name] = m.destinations[name]; destinations[name] == nil {
			destinations[name] = m.restoreDestination(name)
		}
	}
	starting := m.config == nil
	if starting {
		m.report("reading the latest attempts", m.catchUp(destinations))
	}
	m.metrics.dropDeparted(c)

	hashKey := m.gateway.Store.HashKey()
	m.mu.Lock()
	m.config, m.sources, m.destinations, m.leftovers = c, sources, destinations, nil
	m.followRenames(&c.Past)
	for name, d := range destinations {
		d.Contact.pointAt(provider.Fingerprint(hashKey, c.Destinations[name].URL.Address()), m.clock.Now())
	}
	for name, s := range sources {
		s.series = m.metrics.ofSource(name) // which stay with a name, while all else follows a rename
		matched := map[string]time.Time{}
		for _, use := range s.Secrets {
			matched[use.Fingerprint] = use.LastMatched
		}
		s.Secrets = nil
		for _, secret := range c.Sources[name].Secrets {
			fingerprint := provider.Fingerprint(hashKey, secret)
			s.Secrets = append(s.Secrets, secretUse{fingerprint, matched[fingerprint]})
		}
	}
	m.mu.Unlock()
	if starting {
		m.report("reading the latest requests", m.catchUpSources())
	}
	m.publishAlerts()
	return m.save()
}

func (m *Monitor) report(doing string, err error) {
	if err != nil {
		m.errorLog.Do(func() { m.log.Error("monitoring failed", "while", doing, "error", err) })
	}
}

// Describe completes a status with what the monitor knows, and then adds its troubles and alerts.
func (m *Monitor) Describe(status *wire.Status) {
	m.addMemory(status)
	j := m.judge(status)
	status.Holes = Holes(m.gateway.Store.Losses())
	for _, t := range j.found {
		status.Troubles = append(status.Troubles, t.Trouble)
	}
	for _, a := range j.raised {
		if t := j.byKey[a.key]; t != nil {
			alert := wire.Alert{Type: a.Type, Subject: a.Subject, Text: t.alertText(), Since: a.Since}
			status.Alerts = append(status.Alerts, alert)
		}
	}
}

// addMemory adds the disk, each source's last request and secrets, and what the lanes have forgotten in a restart.
func (m *Monitor) addMemory(status *wire.Status) {
	disk := m.gateway.Disk()
	status.Disk = wire.Disk{
		Used: disk.Used, Free: disk.Free, MaxSize: disk.MaxSize, Reserve: disk.Reserve, Headroom: disk.Headroom,
	}
	consumers := map[string]time.Time{} // before mu, since this takes the scheduler's locks
	for _, described := range status.Destinations {
		consumers[described.Name] = m.gateway.LastContact(described.Name)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range status.Destinations {
		described := &status.Destinations[i]
		if d := m.destinations[described.Name]; d != nil {
			wasUp := d.Contact.DownSince.IsZero()
			if d.Contact.describe(described); wasUp && !d.Contact.DownSince.IsZero() {
				m.lookWithin(0) // so that the start of an outage is stored once it has been shown
			}
			d.lastContact = cmp.Or(consumers[described.Name], d.lastContact)
		}
	}
	for i := range status.Sources {
		described := &status.Sources[i]
		if s := m.sources[described.Name]; s != nil {
			described.LastRequest, described.LastTest = s.LastRequest, s.LastTest
			for n, use := range s.Secrets {
				secret := wire.SecretStatus{Number: n + 1, LastMatched: use.LastMatched}
				described.Secrets = append(described.Secrets, secret)
			}
		}
	}
}
