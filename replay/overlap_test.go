package replay_test

import (
	"testing"
	"time"

	"holdfast/replay"
)

func TestJobSkipsWhatIsNoLongerSafe(t *testing.T) {
	for _, kind := range []replay.Kind{replay.Retry, replay.Replay} {
		w := newWorld(t)
		w.bury(0, 2, "a")
		slow := w.submit(ask{Kind: kind, Filter: allDead, Rate: new(1.0)})
		duplicate := w.arrive(1, false)
		w.do(ask{Kind: replay.Replay, IDs: []string{duplicate.ID.String()}})
		check(t, w.store.Sync())
		w.stop()
		w = boot(t, w.disk, w.clock, w.app)
		j := w.finish(slow.ID)
		unsafe := j.Skips["counted as safe, but may have been processed since"]
		if j.MaybeProcessed != 0 || j.Delivered != 1 || unsafe != 1 {
			t.Errorf("%+v", j)
		}
		w.app.want(t, `/a {"n":1}`, 1)
		if j := w.do(ask{Kind: kind, Filter: allDead}); j.MaybeProcessed != 1 || j.Delivered != 1 {
			t.Errorf("counted with the warning: %+v", j)
		}
	}
}

func TestJobsOwnDeliveriesDoNotMakeItsOthersUnsafe(t *testing.T) {
	w := newWorld(t)
	w.configure(twoWays + "[connections.more]\nsource = 'src'\ndestination = 'a'")
	w.arrive(0, true)
	slow := w.submit(ask{Kind: replay.Replay, Filter: filter{Destination: "a"}, Rate: new(1.0)})
	w.await(slow.ID, "the first is delivered", func(j replay.Job) bool { return j.Delivered == 1 })
	w.clock.Advance(time.Second)
	if j := w.finish(slow.ID); j.MaybeProcessed != 0 || j.Delivered != 2 {
		t.Errorf("%+v", j)
	}
}

func TestPausedJobEndsOnceOthersHaveDoneItsWork(t *testing.T) {
	for _, kind := range []replay.Kind{replay.Retry, replay.Replay, replay.Discard} {
		w := newWorld(t)
		ids := w.bury(0, 300, "a")
		paused := w.submit(ask{Kind: replay.Retry, Filter: allDead, Rate: new(0.001)}).ID
		_, err := w.Pause(paused)
		check(t, err)
		w.do(ask{Kind: kind, IDs: ids[1:299]})
		j := w.await(paused, "one is left", func(j replay.Job) bool { return j.Remaining == 1 })
		if j.State != replay.Paused {
			t.Errorf("%+v", j)
		}
		w.do(ask{Kind: kind, IDs: ids[299:]})
		if j := w.finish(paused); j.State != replay.Done || j.Skipped != 299 {
			t.Errorf("%+v", j)
		}
	}
}
