package gateway_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
	"holdfast/wal"
)

var (
	spoilAll  = flag.Bool("spoil-all", false, "spoil every block in TestEachBlockSpoiled, and not one of each kind")
	spoilSeed = flag.Uint64("spoil-seed", 0, "seed of TestEachBlockSpoiled; 0 draws one")
)

func TestEachBlockSpoiled(t *testing.T) {
	slow(t)
	seed := *spoilSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	random := rand.New(rand.NewPCG(seed, 0))
	m := buildMixedStore(t, random)
	blocks, err := m.disk.Blocks(filepath.Join(m.dir, "store"))
	check(t, err)
	t.Logf("-spoil-seed %d: %d blocks", seed, len(blocks))
	random.Shuffle(len(blocks), func(i, j int) { blocks[i], blocks[j] = blocks[j], blocks[i] })
	seen := map[string]bool{}
	for _, b := range blocks {
		if seen[b.Kind] && !*spoilAll {
			continue
		}
		seen[b.Kind] = true
		at, mask, repair := b.Offset+random.Int64N(int64(len(b.Data))), byte(1)<<random.IntN(8), random.IntN(4) == 0
		t.Run(fmt.Sprintf("%s %s at %d repair %t", b.Kind, filepath.Base(b.Path), at, repair), func(t *testing.T) {
			disk := m.disk.PowerCut(nil)
			check(t, disk.Flip(b.Path, at, mask))
			m.survive(t, disk, b, repair)
		})
	}
}

// survive runs a gateway on a spoiled disk. Only damage outside the tables may need a repair.
func (m *mixedStore) survive(t *testing.T, disk *disktest.Disk, b disktest.Block, repair bool) {
	options := wal.Options{Dir: m.dir, FS: disk.PowerCut(nil).FS(), Clock: clock.NewFake(m.now)}
	if !strings.HasSuffix(b.Path, ".sst") {
		if s, err := wal.Open(options); err == nil {
			check(t, s.Close())
		} else if repair = true; !errors.Is(err, wal.ErrDamaged) || !strings.Contains(err.Error(), "holdfast repair") {
			t.Fatalf("Open returned %v", err)
		}
	}
	if options.FS = disk.FS(); repair {
		_, err := wal.Repair(t.Context(), options)
		check(t, err)
	}

	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, "")
	g.Write(fmt.Sprintf("data_dir = %q\n", m.dir) + strings.ReplaceAll(mixedConfig, "APP", app.URL))
	g.Clock.Advance(m.now.Sub(g.Clock.Now()) + time.Minute)
	g.BootFrom(disk)
	// New traffic and old deliveries run into the damage, and the scrub finds it otherwise.
	fresh := m.newEvent(g, len(m.events), 1000)
	fresh.id, fresh.fate = g.Post(fresh.request).Request, fateOpen
	_, err := g.Ops.ResumeAll(t.Context())
	check(t, err)
	check(t, g.Store.Scrub(t.Context()))
	settled := func() bool { return !g.Store.Healing().Busy && g.Count(event.Pending) == 0 }
	g.Run(time.Second, "the pending deliveries", settled)
	decide(t, g, wire.Submission{Kind: wire.Retry, Filter: wire.Filter{State: wire.Dead}, Rate: new(0.0)})
	g.Run(time.Second, "the dead letters", settled)

	events := append(slices.Clone(m.events), fresh)
	got := checkNothingWrongWasSent(t, app, events)
	var lost []*mixedEvent
	for _, e := range events {
		if _, err := g.Store.Load(e.id, nil); errors.Is(err, wal.ErrNotFound) {
			lost = append(lost, e)
			continue
		} else if err != nil {
			t.Fatal(err)
		}
		for _, destination := range mixedDestinations {
			if owed := e.fate == fateOpen && e.goesTo(destination) && (!e.dead || destination == "plain"); owed && !got[destination][e.N] {
				t.Errorf("event %d did not reach %s", e.N, destination)
			}
		}
	}
	m.checkLoss(t, g, b, lost)
	checkCountsAgainstLog(t, g)
	m.checkDedupe(t, g, lost)
	g.Restart()
	checkCountsAgainstLog(t, g)
}

// checkNothingWrongWasSent returns which events each destination got.
func checkNothingWrongWasSent(t *testing.T, app *gatewaytest.App, events []*mixedEvent) map[string]map[int]bool {
	got := map[string]map[int]bool{"plain": {}, "ordered": {}, "shaped": {}}
	latest := map[int]int{} // by line
	for _, r := range app.Received() {
		var body mixedEvent
		check(t, json.Unmarshal(r.Body, &body))
		e, destination := events[body.N], r.Target[1:]
		switch {
		case e.fate != fateOpen || !e.goesTo(destination) || e.dead && destination != "plain":
			t.Errorf("%s got event %d, whose fate was %d", destination, e.N, e.fate)
		case string(r.Body) != e.bodyAt(destination):
			t.Errorf("%s got event %d as %.100s", destination, e.N, r.Body)
		case destination == "ordered" && !got[destination][e.N]:
			if e.N < latest[e.Line] {
				t.Errorf("event %d came after %d", e.N, latest[e.Line])
			}
			latest[e.Line] = e.N
		}
		got[destination][e.N] = true
	}
	return got
}

// checkLoss requires that what is gone was in the block, and that the status says so.
func (m *mixedStore) checkLoss(t *testing.T, g *gatewaytest.Gateway, b disktest.Block, lost []*mixedEvent) {
	status, err := g.Ops.Status(t.Context())
	check(t, err)
	var events int64
	for _, e := range lost {
		if e.fate != fateRejected {
			events++
		}
		switch {
		case b.Kind == "log" && e.logged && len(lost) == 1: // one batch, of which the page may hold only a part
		case b.Kind == "data r" && bytes.Contains(b.Data, []byte(e.request.Headers.Get("X-GitHub-Delivery"))):
		case b.Kind == "data b" && len(e.Fill) > 64<<10 && len(lost) == 1:
		default:
			t.Errorf("event %d is gone, and was not in the block", e.N)
		}
		if at := g.Store.Wall(e.id.Time()); len(status.Holes) != 1 || at.Before(status.Holes[0].From) || at.After(status.Holes[0].To) {
			t.Fatalf("event %d of %v is gone, and the holes are %+v", e.N, at, status.Holes)
		}
	}
	for _, hole := range status.Holes {
		if told := hole.Sources["src"]; told != events && !hole.AtLeast {
			t.Errorf("%d events are gone, and the hole is %+v", events, hole)
		}
		if !slices.ContainsFunc(status.Troubles, func(t wire.Trouble) bool { return t.Type == wire.StorageDamaged && t.Severity == wire.Critical }) {
			t.Errorf("the troubles are %+v", status.Troubles)
		}
	}
}

// checkDedupe sends some events again. Only those that are lost may be taken anew.
func (m *mixedStore) checkDedupe(t *testing.T, g *gatewaytest.Gateway, lost []*mixedEvent) {
	for _, e := range m.events {
		want := event.Duplicate
		if slices.Contains(lost, e) {
			want = event.Accepted
		} else if e.N%5 != 0 {
			continue
		}
		if e.fate == fateRejected {
			continue
		}
		if r := storedRequest(t, g, g.Post(e.request).Request); r.State != want {
			t.Errorf("event %d, sent again, is %s", e.N, r.State)
		}
	}
	g.Run(time.Second, "what was sent again", func() bool { return g.Count(event.Pending) == 0 })
}

func checkCountsAgainstLog(t *testing.T, g *gatewaytest.Gateway) {
	t.Helper()
	check(t, g.Store.Inspect(func(view wal.Snapshot) error {
		_, err := gatewaytest.Audit(g.Store, view)
		return err
	}))
}
