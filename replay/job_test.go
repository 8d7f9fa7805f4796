package replay_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/storetest"
	"holdfast/internal/wire"
	"holdfast/replay"
	"holdfast/wal"
)

// keepPace lets tenths of a second pass, and holds the job to 50 deliveries in each.
func keepPace(w *world, id string, started int64, tenths int) {
	w.t.Helper()
	for range tenths {
		w.clock.Advance(100 * time.Millisecond)
		started += 50
		j := w.await(id, "the job keeps up", func(j replay.Job) bool { return j.Delivered >= min(started, j.Selected) })
		if got := j.Selected - j.Remaining; got > started {
			w.t.Fatalf("%d started where the rate allows %d", got, started)
		}
	}
}

func TestPowerCutHalfwayLosesNoneAndKeepsTheRate(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	w := newWorld(t)
	w.bury(0, 1000, "a")
	id := w.submit(ask{Kind: replay.Retry, Filter: allDead, Rate: new(500.0)}).ID
	keepPace(w, id, 1, 10)
	check(t, w.store.Sync())
	w.clock.Advance(100 * time.Millisecond)
	await.Until(t, "more are in flight", func() bool { all, _ := w.app.count("/a"); return all > 510 })
	after := w.disk.PowerCut(nil)
	w.stop()

	w = boot(t, after, w.clock, w.app)
	j := w.await(id, "the job goes on", func(j replay.Job) bool { return j.Open == 0 && j.Delivered%50 == 2 })
	keepPace(w, id, j.Delivered, 10)
	if j = w.finish(id); j.Delivered != 1000 || w.dead("a") != 0 {
		t.Errorf("%+v", j)
	}
	if all, different := w.app.count("/a"); different != 1000 || all > 1050 {
		t.Errorf("%d requests for %d events; only the 50 in flight may be repeated", all, different)
	}
}

func TestSelectionIsFixedAndPreviewBindsIt(t *testing.T) {
	w := newWorld(t)
	w.bury(0, 600, "a")
	preview, err := w.Preview(t.Context(), ask{Kind: replay.Retry, Filter: allDead})
	if err != nil || preview.Selected != 600 || preview.Rate != replay.DefaultRate || w.dead("a") != 600 {
		t.Fatal(preview, err)
	}
	w.clock.Advance(time.Second)
	w.bury(600, 610, "a")
	check(t, w.lanes.Pause("a"))
	id := w.submit(ask{Kind: replay.Retry, Filter: allDead, Rate: new(0.0), AsOf: preview.AsOf}).ID
	w.bury(610, 620, "a")
	j := w.await(id, "it says why it waits", func(j replay.Job) bool { return strings.Contains(j.Reason, "paused") })
	if j.Open > 64 {
		t.Errorf("%d are open in a lane that does not move", j.Open)
	}
	check(t, w.lanes.Resume("a"))
	if j := w.finish(id); j.Delivered != 600 || w.dead("a") != 20 {
		t.Errorf("%+v, with %d dead", j, w.dead("a"))
	}
}

func TestTwinsAndOverlapsSendOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for _, kinds := range [][2]replay.Kind{
		{replay.Retry, replay.Retry}, {replay.Replay, replay.Replay},
		{replay.Retry, replay.Replay}, {replay.Replay, replay.Retry},
	} {
		t.Run(fmt.Sprint(kinds), func(t *testing.T) {
			w := newWorld(t)
			w.bury(0, 300, "a")
			check(t, w.lanes.Pause("a"))
			var twins [4]replay.Job
			var submitting sync.WaitGroup
			for i := range twins {
				submitting.Go(func() {
					twins[i], _, _ = w.Submit(t.Context(), ask{Kind: kinds[0], Filter: allDead, Rate: new(0.0)})
				})
			}
			submitting.Wait()
			for _, twin := range twins {
				if twin.ID == "" || twin.ID != twins[0].ID {
					t.Fatalf("%+v", twins)
				}
			}
			overlap := w.submit(ask{Kind: kinds[1], Filter: filter{Source: "src", Destination: "a"}, Rate: new(0.0)})
			check(t, w.lanes.Resume("a"))
			sum := w.finish(twins[0].ID).Delivered + w.finish(overlap.ID).Delivered
			if sum != 300 || overlap.Selected < 200 {
				t.Errorf("%d delivered; the overlap selected %d", sum, overlap.Selected)
			}
			w.app.want(t, "/a", 300)
		})
	}
}

func TestIdempotencyKeyOutlastsTheJobAndARestart(t *testing.T) {
	w := newWorld(t)
	s := ask{Kind: replay.Retry, IDs: w.bury(0, 1, "a"), IdempotencyKey: "k"}
	first := w.do(s)
	w.stop()
	w = boot(t, w.disk, w.clock, w.app)
	if again, existing, err := w.Submit(t.Context(), s); again.ID != first.ID || !existing {
		t.Errorf("%+v, %v", again, err)
	}
	w.app.want(t, "/a", 1)
	s.Kind = replay.Replay
	_, _, err := w.Submit(t.Context(), s)
	wantRefusal(t, err, wire.CodeConflict, first.ID)
}

func TestPausesItselfWhenTheDestinationFailsAgain(t *testing.T) {
	for _, status := range []int64{400, 500} {
		w := newWorld(t)
		w.bury(0, 600, "a")
		w.app.status.Store(status)
		id := w.submit(ask{Kind: replay.Retry, Filter: allDead, Rate: new(0.0)}).ID
		j := w.await(id, "it pauses", func(j replay.Job) bool {
			w.clock.Advance(100 * time.Millisecond)
			return j.State == replay.Paused
		})
		if j.Remaining < 400 || !strings.Contains(j.Reason, fmt.Sprint(status)) && !strings.Contains(j.Reason, "died") {
			t.Errorf("%+v", j)
		}
		w.app.status.Store(200)
		await.Until(t, "the lane is idle", func() bool {
			w.clock.Advance(time.Second)
			j, _ = w.Job(id)
			return j.Open == 0
		})
		_, err := w.Resume(id)
		check(t, err)
		if end := w.finish(id); end.Delivered != 600-j.Failed {
			t.Errorf("%+v", end)
		}
	}
}

func TestDeliveriesThatWaitForLaterDoNotHoldAJobUp(t *testing.T) {
	w := newWorld(t)
	ids := w.bury(0, 200, "a")
	check(t, w.lanes.Pause("a"))
	id := w.submit(ask{Kind: replay.Retry, Filter: allDead, Rate: new(0.0)}).ID
	for _, text := range ids[:64] {
		d := w.delivery(text)
		later := event.Outcome{Attempt: event.Attempt{Decision: event.Pending}, Due: d.Due.Add(time.Hour)}
		check(t, storetest.Do(w.store, &wal.RecordAttempt{ID: d.ID, Outcome: later}))
	}
	check(t, w.lanes.Resume("a"))
	w.await(id, "the rest are delivered", func(j replay.Job) bool {
		return j.Delivered == 136 && strings.Contains(j.Reason, "later")
	})
}

func TestPauseAndCancelSurviveARestartAndAddUp(t *testing.T) {
	w := newWorld(t)
	w.bury(0, 300, "a")
	check(t, w.lanes.Pause("a"))
	id := w.submit(ask{Kind: replay.Retry, Filter: allDead, Rate: new(0.0)}).ID
	_, err := w.Pause(id)
	check(t, err)
	w.stop()
	w = boot(t, w.disk, w.clock, w.app)
	if j, _ := w.Job(id); j.State != replay.Paused || j.Open != 64 {
		t.Fatalf("%+v", j)
	}
	_, err = w.Cancel(id)
	check(t, err)
	w.clock.Advance(5 * time.Second)
	j := w.finish(id)
	if j.State != replay.Cancelled || j.Skipped != 300 || j.Skips["cancelled"] != 236 || w.dead("a") != 236 {
		t.Errorf("%+v", j)
	}
	_, err = w.Resume(id)
	wantRefusal(t, err, wire.CodeConflict, "cancelled")
	check(t, w.lanes.Resume("a"))
	await.Until(t, "those started are delivered", func() bool { all, _ := w.app.count("/a"); return all == 64 })

	for _, verb := range []string{"start", "pause", "cancel"} {
		if f, err := audited.Get(w.store, verb); f != allDead {
			t.Errorf("the record of the %s is %+v, %v", verb, f, err)
		}
	}
}

func TestHistoryIsPrunedAndIdlenessWritesNothing(t *testing.T) {
	w := newWorld(t)
	old := w.do(ask{Kind: replay.Discard, IDs: w.bury(0, 1, "a")})
	w.clock.Advance(91 * 24 * time.Hour)
	w.bury(1, 600, "a")
	if j := w.do(ask{Kind: replay.Discard, Filter: allDead}); j.Discarded != 599 || w.dead("a") != 0 {
		t.Errorf("%+v", j)
	}
	_, err := w.Job(old.ID)
	wantRefusal(t, err, wire.CodeNotFound, old.ID)
	for batch, err := range wal.Records[[]byte]("selection").Scan(w.store, "", "", false) {
		check(t, err)
		t.Errorf("%s is left over", batch.Key)
	}

	w.bury(600, 610, "a")
	w.submit(ask{Kind: replay.Retry, Filter: allDead, Rate: new(0.001)})
	await.Until(t, "one is delivered", func() bool { return w.store.DestinationTotals("a").Delivered == 1 })
	check(t, w.store.Sync())
	var writes atomic.Int64
	w.disk.Intercept(func(op disktest.Op) error {
		if !op.OfWitness() {
			writes.Add(1)
		}
		return nil
	})
	w.clock.Advance(time.Minute)
	looks := w.looks.Load()
	await.Until(t, "three more steps", func() bool { return w.looks.Load() > looks+3 })
	check(t, w.store.Barrier())
	if writes.Load() > 0 {
		t.Errorf("%d writes while waiting", writes.Load())
	}
}

func TestReplaySkipsWhatARetryDeliveredMeanwhile(t *testing.T) {
	w := newWorld(t)
	ids := w.bury(0, 2, "a")
	slow := w.submit(ask{Kind: replay.Replay, Filter: filter{Destination: "a"}, Rate: new(1.0)})
	w.do(ask{Kind: replay.Retry, IDs: ids[1:]})
	w.clock.Advance(time.Second)
	if j := w.finish(slow.ID); j.Delivered != 1 || j.Skipped != 1 {
		t.Errorf("%+v", j)
	}
	w.app.want(t, "/a", 2)
}

func TestTheStoreTellsOfProgress(t *testing.T) {
	w := newWorld(t)
	ids := w.bury(0, 3, "a")
	check(t, w.lanes.Pause("a"))
	id := w.submit(ask{Kind: replay.Retry, Filter: allDead, Rate: new(0.0)}).ID
	var told atomic.Int64
	w.store.WatchJobs(func() { told.Add(1) })
	want := wal.JobProgress{JobTotals: wal.JobTotals{Open: 3}}
	if got := w.store.JobProgress(id); got != want {
		t.Errorf("at first: %+v", got)
	}
	for i, decision := range []event.DeliveryState{event.Pending, event.Dead, event.Delivered} {
		outcome := event.Outcome{Attempt: event.Attempt{Decision: decision}, Due: w.store.Now().Add(time.Hour)}
		check(t, storetest.Do(w.store, &wal.RecordAttempt{ID: w.delivery(ids[i]).ID, Outcome: outcome}))
	}
	want = wal.JobProgress{JobTotals: wal.JobTotals{Open: 1, Failed: 1, Delivered: 1}, Later: 1}
	if got := w.store.JobProgress(id); got != want || told.Load() != 3 {
		t.Errorf("%+v, told %d times", got, told.Load())
	}
}
