package replay_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// keepPace lets tenths of a second pass, and holds the job to 50 deliveries in each.
func keepPace(w *world, id string, started int64, tenths int) {
	w.t.Helper()
	for range tenths {
		w.clock.Advance(100 * time.Millisecond)
		started += 50
		j := w.await(id, "the job keeps up", func(j wire.Job) bool { return j.Delivered >= min(started, j.Selected) })
		if got := j.Selected - j.Remaining; got > started {
			w.t.Fatalf("%d started where the rate allows %d", got, started)
		}
	}
}

func TestPowerCutHalfwayLosesNoneAndKeepsTheRate(t *testing.T) {
	w := newWorld(t)
	w.bury(0, 1000, "a")
	id := w.submit(wire.Submission{Kind: wire.Retry, Filter: allDead, Rate: new(500.0)}).ID
	keepPace(w, id, 1, 10)
	check(t, w.store.Sync())
	w.clock.Advance(100 * time.Millisecond)
	eventually(t, "more are in flight", func() bool { all, _ := w.app.count("/a"); return all > 510 })
	after := w.disk.PowerCut(nil)
	w.stop()

	w = boot(t, after, w.clock, w.app)
	j := w.await(id, "the job goes on", func(j wire.Job) bool { return j.Open == 0 && j.Delivered%50 == 2 })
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
	preview, err := w.Preview(t.Context(), wire.Submission{Kind: wire.Retry, Filter: allDead})
	if err != nil || preview.Selected != 600 || preview.Rate != wire.DefaultRate || w.dead("a") != 600 {
		t.Fatal(preview, err)
	}
	w.clock.Advance(time.Second)
	w.bury(600, 610, "a")
	check(t, w.lanes.Pause("a"))
	id := w.submit(wire.Submission{Kind: wire.Retry, Filter: allDead, Rate: new(0.0), AsOf: preview.AsOf}).ID
	w.bury(610, 620, "a")
	if j := w.await(id, "it says why it waits", func(j wire.Job) bool { return strings.Contains(j.Reason, "paused") }); j.Open > 64 {
		t.Errorf("%d are open in a lane that does not move", j.Open)
	}
	check(t, w.lanes.Resume("a"))
	if j := w.finish(id); j.Delivered != 600 || w.dead("a") != 20 {
		t.Errorf("%+v, with %d dead", j, w.dead("a"))
	}
}

func TestTwinsAndOverlapsSendOnce(t *testing.T) {
	for _, kinds := range [][2]wire.Kind{{wire.Retry, wire.Retry}, {wire.Replay, wire.Replay}, {wire.Retry, wire.Replay}, {wire.Replay, wire.Retry}} {
		t.Run(fmt.Sprint(kinds), func(t *testing.T) {
			w := newWorld(t)
			w.bury(0, 300, "a")
			check(t, w.lanes.Pause("a"))
			var twins [4]wire.Job
			var submitting sync.WaitGroup
			for i := range twins {
				submitting.Go(func() {
					twins[i], _ = w.Submit(t.Context(), wire.Submission{Kind: kinds[0], Filter: allDead, Rate: new(0.0)})
				})
			}
			submitting.Wait()
			for _, twin := range twins {
				if twin.ID == "" || twin.ID != twins[0].ID {
					t.Fatalf("%+v", twins)
				}
			}
			overlap := w.submit(wire.Submission{Kind: kinds[1], Filter: wire.Filter{Source: "src", Destination: "a"}, Rate: new(0.0)})
			check(t, w.lanes.Resume("a"))
			if sum := w.finish(twins[0].ID).Delivered + w.finish(overlap.ID).Delivered; sum != 300 || overlap.Selected < 200 {
				t.Errorf("%d delivered; the overlap selected %d", sum, overlap.Selected)
			}
			w.app.want(t, "/a", 300)
		})
	}
}

func TestIdempotencyKeyOutlastsTheJobAndARestart(t *testing.T) {
	w := newWorld(t)
	s := wire.Submission{Kind: wire.Retry, IDs: w.bury(0, 1, "a"), IdempotencyKey: "k"}
	first := w.do(s)
	w.stop()
	w = boot(t, w.disk, w.clock, w.app)
	if again := w.submit(s); again.ID != first.ID || !again.Existing {
		t.Errorf("%+v", again)
	}
	w.app.want(t, "/a", 1)
	s.Kind = wire.Replay
	_, err := w.Submit(t.Context(), s)
	wantCode(t, err, wire.CodeConflict, first.ID)
}

func TestPausesItselfWhenTheDestinationFailsAgain(t *testing.T) {
	for _, status := range []int64{400, 500} {
		w := newWorld(t)
		w.bury(0, 600, "a")
		w.app.status.Store(status)
		id := w.submit(wire.Submission{Kind: wire.Retry, Filter: allDead, Rate: new(0.0)}).ID
		j := w.await(id, "it pauses", func(j wire.Job) bool {
			w.clock.Advance(100 * time.Millisecond)
			return j.State == wire.JobPaused
		})
		if j.Remaining < 400 || !strings.Contains(j.Reason, fmt.Sprint(status)) && !strings.Contains(j.Reason, "died") {
			t.Errorf("%+v", j)
		}
		w.app.status.Store(200)
		eventually(t, "the lane settles", func() bool {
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
	id := w.submit(wire.Submission{Kind: wire.Retry, Filter: allDead, Rate: new(0.0)}).ID
	for _, text := range ids[:64] {
		d := w.delivery(text)
		check(t, w.store.Apply(func(tx *wal.Tx) error {
			return tx.Change(d.ID, func(d *event.Delivery) error { d.Due = d.Due.Add(time.Hour); return nil })
		}))
	}
	check(t, w.lanes.Resume("a"))
	w.await(id, "the rest are delivered", func(j wire.Job) bool { return j.Delivered == 136 && strings.Contains(j.Reason, "later") })
}

func TestPauseAndCancelSurviveARestartAndAddUp(t *testing.T) {
	w := newWorld(t)
	w.bury(0, 300, "a")
	check(t, w.lanes.Pause("a"))
	id := w.submit(wire.Submission{Kind: wire.Retry, Filter: allDead, Rate: new(0.0)}).ID
	_, err := w.Pause(id)
	check(t, err)
	w.stop()
	w = boot(t, w.disk, w.clock, w.app)
	if j, _ := w.Job(id); j.State != wire.JobPaused || j.Open != 64 {
		t.Fatalf("%+v", j)
	}
	_, err = w.Cancel(id)
	check(t, err)
	w.clock.Advance(5 * time.Second)
	if j := w.finish(id); j.State != wire.JobCancelled || j.Skipped != 300 || j.Skips["cancelled"] != 236 || w.dead("a") != 236 {
		t.Errorf("%+v", j)
	}
	_, err = w.Resume(id)
	wantCode(t, err, wire.CodeConflict, "cancelled")
	check(t, w.lanes.Resume("a"))
	eventually(t, "those started are delivered", func() bool { all, _ := w.app.count("/a"); return all == 64 })

	actions, err := w.Actions("", 10)
	check(t, err)
	var told []string
	for _, a := range actions.Items {
		told = append(told, a.Action+" "+a.Filter.String())
	}
	if got := strings.Join(told, ", "); got != "job.cancel state=dead, job.pause state=dead, retry state=dead" {
		t.Error(got)
	}
}

func TestHistoryIsPrunedAndIdlenessWritesNothing(t *testing.T) {
	w := newWorld(t)
	old := w.do(wire.Submission{Kind: wire.Discard, IDs: w.bury(0, 1, "a")})
	w.clock.Advance(91 * 24 * time.Hour)
	w.bury(1, 600, "a")
	if j := w.do(wire.Submission{Kind: wire.Discard, Filter: allDead}); j.Discarded != 599 || w.dead("a") != 0 {
		t.Errorf("%+v", j)
	}
	_, err := w.Job(old.ID)
	wantCode(t, err, wire.CodeNotFound, old.ID)
	if actions, _ := w.Actions("", 10); len(actions.Items) != 1 {
		t.Errorf("%+v", actions)
	}
	for note, err := range w.store.Notes("selection", "", "", false) {
		check(t, err)
		t.Errorf("%s is left over", note.Name)
	}

	w.bury(600, 610, "a")
	w.submit(wire.Submission{Kind: wire.Retry, Filter: allDead, Rate: new(0.001)})
	eventually(t, "one is delivered", func() bool { return w.store.Count(wal.Bucket{Class: wal.DeliveriesDelivered, Name: "a"}) == 1 })
	check(t, w.store.Sync())
	var writes atomic.Int64
	w.disk.Intercept(func(op disktest.Op) error {
		if !op.OfWitness() {
			writes.Add(1)
		}
		return nil
	})
	w.clock.Advance(time.Minute)
	time.Sleep(300 * time.Millisecond) // several of the runner's looks
	if writes.Load() > 0 {
		t.Errorf("%d writes while waiting", writes.Load())
	}
}

func BenchmarkDrain(b *testing.B) {
	w := newWorld(b)
	w.bury(0, b.N, "a")
	b.ResetTimer()
	w.do(wire.Submission{Kind: wire.Retry, Filter: allDead})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "deliveries/s")
}

func TestReplaySkipsWhatARetryDeliveredMeanwhile(t *testing.T) {
	w := newWorld(t)
	ids := w.bury(0, 2, "a")
	slow := w.submit(wire.Submission{Kind: wire.Replay, Filter: wire.Filter{Destination: "a"}, Rate: new(1.0)})
	w.do(wire.Submission{Kind: wire.Retry, IDs: ids[1:]})
	w.clock.Advance(time.Second)
	if j := w.finish(slow.ID); j.Delivered != 1 || j.Skipped != 1 {
		t.Errorf("%+v", j)
	}
	w.app.want(t, "/a", 2)
}
