package simulation_test

import (
	"slices"
	"time"

	"holdfast/scheduler"
)

// poisonRun sends a run of events that every destination fails on, and a good one that must get past them.
func (w *world) poisonRun() {
	w.calm(func(s *snapshot) bool { return len(s.jobs) == 0 || w.random.IntN(2) == 0 })
	if w.layout().target("plain") != "one" || !w.laneTakes("one") {
		return
	}
	w.locked(func() { w.poisoned = true })
	for range 12 {
		w.send(w.newEvent(&sentEvent{Poison: true, source: "a"}, nil))
	}
	w.senders.Wait()
	w.awaitLane("one")
	w.advance(time.Second)
	w.awaitLane("one")
	good := w.newEvent(&sentEvent{source: "a"}, nil)
	w.send(good)
	w.senders.Wait()

	const limit, step = 5 * time.Second, 100 * time.Millisecond
	for waited := time.Duration(0); !w.isCut(); waited += step {
		w.awaitLane("one")
		var over bool
		// A job may discard it, and a busy machine may have answered 503.
		w.locked(func() { over = good.reached["one"] || w.discarding || !good.acknowledged })
		if over {
			w.locked(func() { w.total["good events past poison"]++ })
			return
		}
		if waited > limit && !w.isCut() {
			w.t.Fatalf("event %d still waits behind poison after %v: %+v", good.N, waited, w.g.Scheduler.Lanes())
		}
		w.advance(step)
	}
}

func (w *world) laneTakes(name string) bool {
	for _, l := range w.g.Scheduler.Lanes() {
		if l.Destination == name {
			return l.PausedAt.IsZero() && l.ThrottledUntil.IsZero()
		}
	}
	return false
}

// awaitLane returns once a lane has nothing under way, so that a busy machine costs no time on the gateway's clock.
func (w *world) awaitLane(name string) {
	for quiet := 0; quiet < 3; quiet++ { // a search, the routing of what it found, and an attempt follow one another
		w.g.AwaitCommits()
		if slices.ContainsFunc(w.g.Scheduler.Lanes(), func(l scheduler.LaneStatus) bool { return l.Destination == name && l.Busy() }) {
			quiet = -1
			time.Sleep(time.Millisecond / 4)
		}
	}
}
