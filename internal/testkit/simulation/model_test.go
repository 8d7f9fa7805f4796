package simulation_test

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
)

// tally counts what a run has been through.
type tally map[string]int

// sentEvent is what a provider has to say. It may be sent many times.
type sentEvent struct {
	N      int  `json:"n"`
	Key    int  `json:"key"`
	Keep   bool `json:"keep"`
	Broken bool `json:"broken"` // the transform fails on it
	Poison bool `json:"poison"` // the applications fail on it, until they are mended

	source     string
	id, kind   string // which other events may have too
	body, wire []byte

	acknowledged bool
	reached      map[string]bool // the destinations that have taken it
}

// eventHeader tells the model which event a stored request carries.
const eventHeader = "X-Event-Number"

// passes reports whether the filter that a connection has for a destination lets e through.
func (e *sentEvent) passes(connection, destination string) bool {
	return e.Keep || connection == "plain" && destination == "one"
}

// request is one that the gateway is bound to have, since it acknowledged, sent or showed it.
type request struct {
	*sentEvent
	bound   string        // by what
	since   time.Duration // no later than its arrival
	routes  []string      // connections that were configured throughout its arrival
	state   event.RequestState
	last    []event.Delivery // as of the latest audit
	waiting bool             // unrouted or conflicting, as of the latest audit
	decided bool             // a person has ended its conflict
	removed bool
}

// delivery is what the outside knows of one.
type delivery struct {
	inFlight  bool
	succeeded bool
	failed    bool
	wrongKeys [2]bool // the secrets under which its signature was refused
	over      bool    // it must not be sent again: it has succeeded in this life, or ended on disk
	ended     bool    // on disk
	touched   bool    // an operator, or the breaker, may have retried or discarded it
}

// line is the deliveries of one order key at one destination.
type line struct {
	destination string
	key         int
}

// model is what providers, destinations and the operator have seen. What they see between a cut and the next boot never happened.
type model struct {
	t     *testing.T
	mu    sync.Mutex
	total tally
	dice  *rand.Rand

	afterCut *disktest.Disk // nil while there is power
	// elapsed is the time that has really passed. Nothing may age faster, however the wall clock steps.
	elapsed     time.Duration
	unseenSteps int
	layouts     []layout
	moods       map[string]mood
	poisoned    bool // the applications fail on poison
	// pausedAt is how many events there were when a destination's pause was acknowledged. A resumed one is absent.
	pausedAt map[string]int

	events     []*sentEvent
	firstSent  []time.Duration // by event
	requests   map[event.ID]*request
	deliveries map[event.DeliveryID]*delivery
	accepted   map[int][]acceptance // by event
	furthest   map[line]event.DeliveryID
	busy       map[line]bool

	jobs       []string // acknowledged, and not yet seen to finish
	selecting  bool     // a retry by filter is being submitted
	discarding bool     // a job that can discard has been at work since the latest audit
}

// acceptance bounds when a request was accepted.
type acceptance struct {
	id       event.ID
	source   string
	from, to time.Duration
}

func newModel(t *testing.T, seed uint64, total tally) *model {
	return &model{
		t: t, total: total, dice: rand.New(rand.NewPCG(seed, 1)), layouts: []layout{{}}, moods: map[string]mood{}, pausedAt: map[string]int{},
		requests: map[event.ID]*request{}, deliveries: map[event.DeliveryID]*delivery{}, accepted: map[int][]acceptance{},
		furthest: map[line]event.DeliveryID{}, busy: map[line]bool{},
	}
}

func (m *model) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

// witness runs f unless the power is off.
func (m *model) witness(f func()) {
	m.locked(func() {
		if m.afterCut == nil {
			f()
		}
	})
}

func (m *model) isCut() (cut bool) {
	m.locked(func() { cut = m.afterCut != nil })
	return cut
}

func (m *model) cut(disk *disktest.Disk, when string) {
	m.witness(func() {
		m.afterCut = disk.PowerCut(m.dice)
		m.total["power cuts"]++
		m.total["cuts "+when]++
	})
}

func (m *model) restorePower() (disk *disktest.Disk) {
	m.locked(func() {
		disk, m.afterCut = m.afterCut, nil
		for _, d := range m.deliveries {
			d.over = d.ended
		}
	})
	return disk
}

// layout needs mu, except on the test's goroutine, the only one that changes layouts.
func (m *model) layout() layout { return m.layouts[len(m.layouts)-1] }

// bind notes that the gateway must have a request from now on.
func (m *model) bind(id event.ID, e *sentEvent, by string) *request {
	r := m.requests[id]
	if r == nil {
		r = &request{sentEvent: e, bound: by, since: m.firstSent[e.N]}
		m.requests[id] = r
	}
	if r.sentEvent != e {
		m.t.Errorf("%s stands for both event %d and event %d", id, r.N, e.N)
	}
	return r
}

func (m *model) delivery(id event.DeliveryID) *delivery {
	if m.deliveries[id] == nil {
		m.deliveries[id] = &delivery{}
	}
	return m.deliveries[id]
}
