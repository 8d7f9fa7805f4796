// Package monitor tells a healthy gateway from one that merely looks it.
//
// Ingest and the lanes report into memory (observe.go). A look, a few seconds
// after anything happens and otherwise once a minute, reads what counts cannot
// tell (survey.go), sends what there is to tell (alerts.go) and stores what has
// changed (state.go, stats.go). Looks, status and metrics all get their troubles
// from one judgement (troubles.go).
package monitor

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/provider"
	"holdfast/internal/wire"
	"holdfast/wal"
	"holdfast/wal/upkeep"
)

const (
	// busyLook bounds the rate of writes, and what a crash can cost the statistics.
	busyLook = 5 * time.Second
	idleLook = time.Minute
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
}

// Monitor is safe for concurrent use.
type Monitor struct {
	clock    clock.Clock
	log      *slog.Logger
	gateway  Gateway
	started  time.Time
	metrics  *registry
	wake     chan struct{}
	unsaved  chan struct{} // see saveSoon
	errorLog rate.Sometimes

	looking  sync.Mutex // one look or Configure at a time; guards the next six
	alerts   map[key]*alert
	seen     map[key]time.Time // since when looks have found each trouble
	saved    map[string]string // the notes, as the store has them
	lastBeat time.Duration     // on the uptime
	beaten   bool
	renamed  time.Time // the last rename that what is known has followed

	// The store's writer takes mu, so nothing waits for the store while holding it.
	// Replacing one of the first three takes both locks.
	mu           sync.Mutex
	config       *config.Config
	sources      map[string]*source
	destinations map[string]*destination
	traffic      step // not yet stored
	latency      [latencyBins]int64
	turnedAway   turnedAway
	refusal      refusal
	incidents    map[key]*incident
	findings     map[string]finding // replaced whole, as is raised
	raised       []alert
	seenLow      bool // the disk, by this process
	stirred      bool // something has happened since the last look
	timer        clock.Timer
	due          time.Duration // of timer, on the uptime
}

// New returns a monitor that can only be reported to until Watch and Configure have been.
func New(c clock.Clock, log *slog.Logger) *Monitor {
	return &Monitor{
		clock: c, log: log, metrics: newRegistry(), wake: make(chan struct{}, 1), errorLog: rate.Sometimes{Interval: time.Minute},
		unsaved: make(chan struct{}, 1), alerts: map[key]*alert{}, incidents: map[key]*incident{}, saved: map[string]string{},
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
	series := map[string]*sourceSeries{} // which stay with their names
	for name := range c.Sources {
		if name == config.AlertSource {
			continue
		}
		if sources[name] = m.sources[m.knownAs(c, name)]; sources[name] == nil {
			sources[name] = m.restoreSource(m.knownAs(c, name))
		}
		if old := m.sources[name]; old != nil {
			series[name] = old.series
		} else {
			series[name] = m.metrics.addSource(name)
		}
	}
	dead := deadCounts(m.gateway.Store.Counts())
	for name := range c.Destinations {
		if destinations[name] = m.destinations[name]; destinations[name] == nil {
			destinations[name] = m.newDestination(name, dead[name])
		}
	}
	if m.config == nil {
		m.report("reading the latest attempts", m.catchUp(destinations))
	}
	for name, s := range m.sources {
		if sources[name] == nil {
			s.series.remove()
		}
	}
	for name, d := range m.destinations {
		if destinations[name] == nil {
			d.series.remove()
		}
	}

	m.mu.Lock()
	m.config, m.sources, m.destinations = c, sources, destinations
	m.followRenames(&c.Past)
	for name, d := range destinations {
		d.Contact.pointAt(provider.Fingerprint(m.gateway.Store.HashKey(), c.Destinations[name].URL.Address()), m.clock.Now())
	}
	for name, s := range sources {
		before := s.Secrets
		s.Secrets, s.series, s.namesakes = nil, series[name], nil
		for _, secret := range c.Sources[name].Secrets {
			use := secretUse{Fingerprint: provider.Fingerprint(m.gateway.Store.HashKey(), secret)}
			if i := slices.IndexFunc(before, func(old secretUse) bool { return old.Fingerprint == use.Fingerprint }); i >= 0 {
				use = before[i]
			}
			s.Secrets = append(s.Secrets, use)
		}
	}
	m.mu.Unlock()
	m.show()
	return m.save()
}

// Wake has Run look now. Its first look waits for this.
func (m *Monitor) Wake() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lookWithin(0)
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
	m.due, m.timer = due, m.clock.AfterFunc(d, func() {
		select {
		case m.wake <- struct{}{}:
		default:
		}
	})
}

// cancelLook forgets the next look. The caller holds mu.
func (m *Monitor) cancelLook() {
	if m.timer != nil {
		m.timer.Stop()
	}
	m.timer, m.stirred = nil, false
}

// Run looks whenever a look is due, until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	for {
		select {
		case <-m.wake:
			m.Look(ctx)
		case <-m.unsaved:
			m.saveNow()
		case <-ctx.Done():
			_, _ = m.gateway.Status(ctx) // so that Describe notes an outage that began since the last look
			return
		}
	}
}

// Look judges the gateway now, and returns once its alerts and statistics are stored.
func (m *Monitor) Look(ctx context.Context) {
	m.looking.Lock()
	defer m.looking.Unlock()
	m.mu.Lock()
	m.cancelLook()
	m.mu.Unlock()

	began := m.clock.Uptime()
	next, err := (&look{Monitor: m}).run(ctx)
	m.report("judging the gateway", err)
	m.report("storing statistics and alerts", m.save())

	m.mu.Lock()
	defer m.mu.Unlock()
	m.lookWithin(began + next - m.clock.Uptime())
}

// saveSoon has Run store what is known ahead of the next look, so that a crash does not erase a new trouble.
func (m *Monitor) saveSoon() {
	select {
	case m.unsaved <- struct{}{}:
	default:
	}
}

func (m *Monitor) saveNow() {
	m.looking.Lock()
	defer m.looking.Unlock()
	if m.config != nil { // otherwise Configure will
		m.report("storing a new trouble", m.save())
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
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cancelLook()
}

func (m *Monitor) report(doing string, err error) {
	if err != nil {
		m.errorLog.Do(func() { m.log.Error("monitoring failed", "while", doing, "error", err) })
	}
}

// Describe adds to a status the disk, each source's last request and secrets, and what the lanes have forgotten in a restart.
func (m *Monitor) Describe(status *wire.Status) {
	disk := m.gateway.Disk()
	status.Disk = wire.Disk{Used: disk.Used, Free: disk.Free, MaxSize: disk.MaxSize, Reserve: disk.Reserve, Headroom: disk.Headroom}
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
				m.lookWithin(0) // so that a start of an outage that has been shown is stored
			}
			d.lastContact = cmp.Or(consumers[described.Name], d.lastContact)
		}
	}
	for i := range status.Sources {
		described := &status.Sources[i]
		if s := m.sources[described.Name]; s != nil {
			described.LastRequest = s.LastRequest
			for n, secret := range s.Secrets {
				described.Secrets = append(described.Secrets, wire.SecretStatus{Number: n + 1, LastMatched: secret.LastMatched})
			}
		}
	}
}

func (m *Monitor) sortedAlerts() []*alert {
	return slices.SortedFunc(maps.Values(m.alerts), func(a, b *alert) int { return a.compare(b.key) })
}
