package wal

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/webhook"
)

const day = 24 * time.Hour

// rig is a store on a fake clock, with shorthands that fail the test.
type rig struct {
	*Store
	t     testing.TB
	clock *clock.Fake
}

func newRig(t testing.TB, o Options) *rig {
	t.Helper()
	g := &rig{t: t, clock: clock.NewFake(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))}
	if o.Dir == "" {
		o.Dir, o.FS = "/data", disktest.New().FS()
	}
	o.Clock = g.clock
	var err error
	g.Store, err = Open(o)
	g.ok(err)
	t.Cleanup(func() { _ = g.Close() })
	return g
}

func (g *rig) ok(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *rig) request(eventID string, body []byte) (*event.Request, Admission) {
	return &event.Request{
		Request: webhook.Request{Method: "POST", Path: "/in/src", Body: body},
		State:   event.Accepted, Source: "src", EventID: eventID, ReceivedAt: g.clock.Now(),
		Routes: []event.Route{{Connection: "conn", Destination: "app"}},
	}, Admission{DedupeKeys: []string{eventID}, DedupeWindow: 7 * day, Quarantine: 1 << 20}
}

func (g *rig) add(eventID string, body []byte, edits ...func(*event.Request)) *event.Request {
	g.t.Helper()
	r, admission := g.request(eventID, body)
	for _, edit := range edits {
		edit(r)
	}
	g.ok(g.Append(r, admission))
	return r
}

func unrouted(r *event.Request) { r.Routes, r.NeedsRoute = nil, true }
func rejected(r *event.Request) { r.Routes, r.State, r.Reason = nil, event.Rejected, "bad signature" }

func (g *rig) edit(r *event.Request, edit func(*txn, *event.Delivery) error) {
	g.t.Helper()
	g.ok(g.apply(func(tx *txn) error {
		return tx.change(event.DeliveryID{Request: r.ID}, func(d *event.Delivery) error { return edit(tx, d) })
	}))
}

func addReplay(tx *txn, r *event.Request, d *event.Delivery) error {
	earlier, err := tx.Deliveries(r)
	if err != nil {
		return err
	}
	d.ID = event.DeliveryID{Request: r.ID, N: uint32(len(earlier))}
	d.Source, d.Replay, d.Size = r.Source, true, r.Size
	*d, _ = event.Retry(*d, d.Job, tx.now)
	return tx.put(&event.Delivery{}, d, nil)
}

func (g *rig) end(r *event.Request, state event.DeliveryState) *event.Request {
	g.t.Helper()
	g.edit(r, func(_ *txn, d *event.Delivery) error { d.State = state; return nil })
	return r
}

// fill adds n delivered requests with bodies that do not compress, quickly.
func (g *rig) fill(name string, n, size int) {
	g.t.Helper()
	random, body, buffer := rand.NewChaCha8([32]byte{}), make([]byte, size), new([]byte)
	for from := 0; from < n; from += 100 {
		g.ok(g.apply(func(tx *txn) (err error) {
			for i := from; i < min(n, from+100) && err == nil; i++ {
				_, _ = random.Read(body)
				r, admission := g.request(fmt.Sprint(name, i), body)
				r.BodySize = size
				err = errors.Join(tx.append(&pendingEntry{Entry: Entry{r, admission}, lastChunk: new(compress(buffer, body))}),
					tx.change(event.DeliveryID{Request: r.ID}, func(d *event.Delivery) error { d.State = event.Delivered; return nil }))
			}
			return err
		}))
	}
}

func (g *rig) expectSweep(age time.Duration, read, removed int) {
	g.t.Helper()
	swept, err := g.Sweep(g.t.Context(), age, math.MaxInt64)
	g.ok(err)
	if swept.Read != read || swept.Removed != removed {
		g.t.Fatalf("the sweep read %d and removed %d, want %d and %d", swept.Read, swept.Removed, read, removed)
	}
	g.checkCounts()
}

func (g *rig) sweepKeys(window time.Duration) {
	g.t.Helper()
	for done := false; !done; {
		var err error
		done, err = g.SweepEventKeys(func(string, time.Time) time.Duration { return window })
		g.ok(err)
	}
}

func (g *rig) scanCounts() map[bucket]int64 {
	g.t.Helper()
	scanned := map[bucket]int64{}
	for r, err := range g.Requests(Span{}) {
		g.ok(err)
		scanned[requestBucket(r)]++
		if r.State == event.Rejected {
			scanned[bucket{Class: quarantineBytes, Name: r.Source}] += QuarantineCost(r)
		}
		waits, err := g.Unrouted(r)
		if g.ok(err); waits {
			scanned[unroutedBucket(r)]++
		}
		deliveries, err := g.Deliveries(r)
		g.ok(err)
		for _, d := range deliveries {
			scanned[bucketOf(&d)]++
		}
		backlogOf(r, waits, deliveries, func(b bucket, n int64) { scanned[b] += n })
	}
	return scanned
}

func (g *rig) checkCounts() {
	g.t.Helper()
	if scanned, counted := g.scanCounts(), g.counts(); !maps.Equal(scanned, counted) {
		g.t.Fatalf("scanned %v, counted %v", scanned, counted)
	}
}

// spaces returns the letters of the key spaces in use.
func (g *rig) spaces() string {
	var spaces []byte
	for row, err := range g.scan(key{0}, key{0xff}, false) {
		if g.ok(err); !bytes.HasSuffix(spaces, row.key[:1]) {
			spaces = append(spaces, row.key[0])
		}
	}
	return string(spaces)
}

func TestUnfinishedRequestsPinOnlyThemselves(t *testing.T) {
	g := newRig(t, Options{})
	g.fill("a", 1500, 10)
	dead, waiting, pending := g.end(g.add("dead", nil), event.Dead), g.add("unrouted", nil, unrouted), g.add("pending", nil)
	g.fill("b", 1500, 10)
	g.clock.Advance(29 * day)
	g.expectSweep(30*day, 0, 0)
	g.clock.Advance(2 * day)
	g.end(g.add("new", nil), event.Dead)
	_, err := g.listMembers([]bucket{{Class: deliveriesQueued, Name: "app"}}, Span{}, 1)
	g.ok(err)
	g.expectSweep(30*day, 3003, 3000)
	g.clock.Advance(time.Hour)
	g.expectSweep(30*day, 0, 0)

	g.ok(g.apply(func(tx *txn) error { _, err := tx.endWait(waiting); return err }))
	g.expectSweep(30*day, 3, 1)

	// Finished just now: they stay for a whole retention, unread.
	g.end(dead, event.Delivered)
	g.end(pending, event.Discarded)
	g.expectSweep(30*day, 2, 0)
	g.clock.Advance(29 * day)
	g.expectSweep(30*day, 0, 0)
	g.clock.Advance(day)
	g.expectSweep(30*day, 3, 2)
}

func TestSweepNoticesOneLeavingAsAnotherDies(t *testing.T) {
	g := newRig(t, Options{})
	first := g.end(g.add("first", nil), event.Dead)
	g.expectSweep(0, 1, 0)
	g.expectSweep(0, 0, 0)
	g.end(first, event.Discarded)
	g.end(g.add("second", nil), event.Dead)
	g.clock.Advance(trustCountFor)
	g.expectSweep(0, 2, 1)
}

func TestSweepLeavesNoKeyBehind(t *testing.T) {
	for _, padding := range []int{0, minRangeRun} {
		g := newRig(t, Options{})
		g.fill("pad", padding, 10)
		large := g.add("large", make([]byte, 2*chunkSize+1))
		for range 3 {
			g.edit(large, func(tx *txn, d *event.Delivery) error {
				d.State = event.Delivered
				tx.setOutput(d, "text/plain", []byte("out"))
				return tx.record(d, event.Attempt{Status: 500})
			})
		}
		replay := event.Delivery{Connection: "conn", Destination: "other"}
		g.ok(g.apply(func(tx *txn) error {
			return errors.Join(addReplay(tx, large, &replay), tx.change(replay.ID, func(d *event.Delivery) error { d.State = event.Discarded; return nil }))
		}))
		g.add("large", nil)
		bad := g.add("", nil, rejected)
		g.add("recovered", nil, func(r *event.Request) { r.RecoveredFrom, r.Routes[0].Filtered = bad.ID, true })
		if got := g.spaces(); got != "abdeklmrsx" {
			t.Fatalf("before the sweep the spaces are %q", got)
		}
		g.expectSweep(0, padding+4, padding+4)
		g.sweepKeys(0)
		g.ok(g.Reclaim(t.Context(), true))
		if got := g.spaces(); got != "m" {
			t.Fatalf("after the sweep the spaces are %q", got)
		}
	}
}

func TestChangeBetweenReadingAndRemovingIsRespected(t *testing.T) {
	for name, meddle := range map[string]func(g *rig, done, bad *event.Request){
		"retry": func(g *rig, done, _ *event.Request) {
			g.edit(done, func(tx *txn, d *event.Delivery) error { *d, _ = event.Retry(*d, "", tx.now); return nil })
		},
		"replay": func(g *rig, done, _ *event.Request) {
			g.ok(g.apply(func(tx *txn) error {
				return addReplay(tx, done, &event.Delivery{Connection: "conn", Destination: "app"})
			}))
		},
		"eviction": func(g *rig, _, bad *event.Request) {
			g.ok(g.apply(func(tx *txn) error { tx.removeRequest(bad, nil); return nil }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t, Options{})
			g.fill("a", 20, 10)
			done, bad := g.end(g.add("done", nil), event.Delivered), g.add("", nil, rejected)
			pass := sweepPass{store: g.Store, now: g.Now(), cutoff: g.Now(), limit: math.MaxInt64}
			batch, err := pass.examine(event.ID{}, bad.ID.Next())
			g.ok(err)
			meddle(g, done, bad)
			st, err := pass.remove(batch)
			g.ok(err)
			if _, err := g.Load(done.ID, nil); err != nil || !st.unread {
				t.Fatalf("loading gives %v, and the stretch is %+v", err, st)
			}
			g.checkCounts()
		})
	}
}

func TestSweepTakesTheOldestFirstAndResumes(t *testing.T) {
	g := newRig(t, Options{})
	g.fill("e", 100, 1000)
	for left := 100; left > 0; {
		swept, err := g.Sweep(t.Context(), 0, 20_000)
		g.ok(err)
		if left -= swept.Removed; swept.Removed == 0 || swept.Removed > 20 {
			t.Fatalf("20 kB came to %d requests", swept.Removed)
		}
		for r, err := range g.Requests(Span{}) {
			g.ok(err)
			if want := fmt.Sprint("e", 100-left); r.EventID != want {
				t.Fatalf("the oldest is %s, want %s", r.EventID, want)
			}
			break
		}
	}
}

func TestDedupeKeysLastForTheirWindowAndTheirRequests(t *testing.T) {
	g := newRig(t, Options{})
	g.end(g.add("gone", nil), event.Delivered)
	g.end(g.add("dead", nil), event.Dead)
	g.end(g.add("repeated", nil), event.Delivered)
	g.expectSweep(0, 3, 2)
	expect := func(want string) {
		t.Helper()
		g.sweepKeys(7 * day)
		var found []string
		for _, id := range []string{"gone", "dead", "repeated"} {
			if ids, _ := g.ByEventID(id); len(ids) > 0 {
				found = append(found, id)
			}
		}
		if got := fmt.Sprint(found); got != want {
			t.Fatalf("the index holds %s, want %s", got, want)
		}
	}
	g.clock.Advance(7*day - time.Second)
	expect("[gone dead repeated]")
	if r := g.add("repeated", nil); r.State != event.Duplicate {
		t.Fatalf("a repeat of a removed request is %s", r.State)
	}
	g.clock.Advance(time.Second)
	expect("[dead repeated]")
	g.expectSweep(0, 1, 1)
	expect("[dead]")
}

func TestReclaimReturnsSpaceAroundDeadLetters(t *testing.T) {
	g := newRig(t, Options{Dir: t.TempDir(), MaxSize: 32 << 20})
	for i := range 12 {
		g.fill(fmt.Sprint(i, "-"), 250, 8<<10)
		g.end(g.add(fmt.Sprint("dead", i), nil), event.Dead)
	}
	g.expectSweep(0, 3012, 3000)
	g.ok(g.Reclaim(t.Context(), true))
	await.Success(t, "the space", func() error {
		u, err := g.Usage()
		if err == nil && (u.Used == 0 || u.Used >= 6<<20) {
			return fmt.Errorf("of 24 MB, %d bytes are still in use", u.Used)
		}
		return err
	})
}

func TestAlertsPassOnlyALackOfSpace(t *testing.T) {
	g := newRig(t, Options{})
	g.StopIntake(ErrNoSpace)
	r := &event.Request{Source: "src"}
	reserved := Entry{r, Admission{UseReserve: true}}
	if alert, other := g.admits(reserved), g.admits(Entry{Request: r}); alert != nil || !errors.Is(other, ErrUnavailable) {
		t.Fatalf("an alert gets %v, and a request %v", alert, other)
	}
	g.ok(g.Close())
	if err := g.admits(reserved); err == nil {
		t.Fatal("a closed store admits an alert")
	}
}

func TestBatchThatMeetsAFullDiskLeavesNoStrayChunks(t *testing.T) {
	g := newRig(t, Options{})
	first, a := g.request("one", make([]byte, 3*chunkSize))
	second, b := g.request("two", nil)
	g.post(false, func(*txn) { g.StopIntake(ErrNoSpace) }) // rides with the first chunk, or goes ahead of it
	if err := g.AppendAll([]Entry{{first, a}, {second, b}}); !errors.Is(err, ErrNoSpace) {
		g.ok(err)
	}
	for row, err := range g.under(stagingPrefix()) {
		g.ok(err)
		t.Errorf("the chunks of %s belong to no request", lastRequest(row.key))
	}
}

func BenchmarkSweep(b *testing.B) {
	g := newRig(b, Options{Dir: b.TempDir()})
	g.fill("e", b.N, 1000)
	b.ResetTimer()
	_, err := g.Sweep(b.Context(), 0, math.MaxInt64)
	g.ok(errors.Join(err, g.Reclaim(b.Context(), true)))
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "requests/s")
	requests := b.Elapsed()
	g.sweepKeys(0)
	b.ReportMetric(float64(b.N)/(b.Elapsed()-requests).Seconds(), "keys/s")
}
