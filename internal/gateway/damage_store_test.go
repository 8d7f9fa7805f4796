package gateway_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// mixedConfig sends each event to plain, to ordered, and if it is wanted to shaped.
const mixedConfig = `
[sources.src]
provider = "github"
secret = "source-secret"
[sources.stray]
provider = "none"

[destinations.plain]
url = "APP/plain"
[destinations.ordered]
url = "APP/ordered"
[destinations.shaped]
url = "APP/shaped"

[connections.a-plain]
source = "src"
destination = "plain"
[connections.b-ordered]
source = "src"
destination = "ordered"
order_by = '.body.line'
[connections.c-shaped]
source = "src"
destination = "shaped"
filter = '.body.wanted'
transform = '{n: .body.n, shaped: .body.fill[:200]}'
`

var mixedDestinations = []string{"plain", "ordered", "shaped"}

// fate is what had become of an event before the damage.
type fate int

const (
	fateDelivered fate = iota
	fateDiscarded
	fateRejected
	fateOpen // pending or dead
)

type mixedEvent struct {
	N      int    `json:"n"`
	Line   int    `json:"line"`
	Wanted bool   `json:"wanted"`
	Fill   string `json:"fill"`

	request *webhook.Request
	id      event.ID
	fate    fate
	dead    bool
	logged  bool // it is only in the WAL
}

// goesTo reports whether the event passes a destination's filter.
func (e *mixedEvent) goesTo(destination string) bool { return e.Wanted || destination != "shaped" }

// bodyAt is what a destination must get.
func (e *mixedEvent) bodyAt(destination string) string {
	if destination == "shaped" {
		return fmt.Sprintf(`{"n":%d,"shaped":%q}`, e.N, e.Fill[:200])
	}
	return string(e.request.Body)
}

// mixedStore has every kind of record, with older versions and deletions of them in other tables.
type mixedStore struct {
	events []*mixedEvent
	disk   *disktest.Disk
	dir    string
	now    time.Time
	random *rand.Rand
}

func (m *mixedStore) newEvent(g *gatewaytest.Gateway, n, size int) *mixedEvent {
	fill := make([]byte, size/2)
	for i := range fill {
		fill[i] = byte(m.random.Uint32())
	}
	e := &mixedEvent{N: n, Line: n % 3, Wanted: n%4 != 0, Fill: hex.EncodeToString(fill)}
	body, _ := json.Marshal(e)
	e.request = g.Event("src", body)
	return e
}

func (m *mixedStore) send(t *testing.T, g *gatewaytest.Gateway, n int, f fate) (events []*mixedEvent) {
	for i := range n {
		size := 1000
		if i == 7 {
			size = 70_000 // which is kept apart from its request
		}
		g.Clock.Advance(10 * time.Millisecond)
		e := m.newEvent(g, len(m.events), size)
		if e.fate = f; i%10 == 9 {
			e.fate = fateRejected
			e.request.Headers.Set("X-Hub-Signature-256", "sha256="+strings.Repeat("0", 64))
			e.id = postRejected(t, g, e.request)
		} else {
			e.id = g.Post(e.request).Request
			events = append(events, e)
		}
		if m.events = append(m.events, e); i%10 == 5 {
			g.Post(e.request) // a duplicate
			g.Send("stray", "{}")
		}
	}
	return events
}

func discardEvery(t *testing.T, g *gatewaytest.Gateway, step int, events []*mixedEvent) {
	sub := wire.Submission{Kind: wire.Discard}
	for i := 0; i < len(events); i += step {
		events[i].fate, sub.IDs = fateDiscarded, append(sub.IDs, events[i].id.String())
	}
	decide(t, g, sub)
}

func buildMixedStore(t *testing.T, random *rand.Rand) *mixedStore {
	m, app := &mixedStore{random: random}, gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, strings.ReplaceAll(mixedConfig, "APP", app.URL))
	idle := func() { g.Run(time.Second, "an idle gateway", func() bool { return g.Count(event.Pending) == 0 }) }

	// Finished requests that retention has removed since.
	flood(t, g, 40)
	g.Restart()
	g.Clock.Advance(time.Second)
	_, err := g.Store.Sweep(t.Context(), 0, math.MaxInt64)
	check(t, err)

	// Delivered after a failure each, and then dead letters.
	var failed sync.Map
	var refuse atomic.Bool
	app.Handle(func(w http.ResponseWriter, r gatewaytest.Received) {
		if refuse.Load() && r.Target == "/plain" && !strings.Contains(string(r.Body), `"line":0`) {
			w.WriteHeader(http.StatusUnprocessableEntity)
		} else if _, again := failed.LoadOrStore(r.Header.Get("Holdfast-Delivery-Id"), true); !again && strings.Contains(string(r.Body), `"line":1`) {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	m.send(t, g, 30, fateDelivered)
	idle()
	refuse.Store(true)
	var dead []*mixedEvent
	for _, e := range m.send(t, g, 40, fateDelivered) {
		if e.dead = e.Line != 0; e.dead {
			e.fate, dead = fateOpen, append(dead, e)
		}
	}
	idle()
	_, err = g.Ops.PauseAll(t.Context())
	check(t, err)
	g.Restart()

	pending := m.send(t, g, 70, fateOpen)
	last := pending[len(pending)-1]
	g.Await("the routers", func() bool {
		shaped := g.Delivery(event.DeliveryID{Request: last.id, N: 2})
		return g.Delivery(event.DeliveryID{Request: last.id, N: 1}).Routed && (shaped.Routed || shaped.State == event.Filtered)
	})
	g.Restart()
	discardEvery(t, g, 3, dead)
	discardEvery(t, g, 4, pending)
	g.Restart()

	before := len(m.events)
	m.send(t, g, 30, fateOpen)
	for _, e := range m.events[before:] {
		e.logged = true
	}
	for range 4 { // damage to the last writes cannot be told from a power cut
		check(t, g.Store.Save(wal.Records[[]byte]("test").Put("last", nil)))
	}
	m.disk, m.dir, m.now = g.Disk.PowerCut(nil), g.Config().DataDir, g.Clock.Now()
	g.Kill()
	return m
}
