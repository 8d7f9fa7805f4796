package scheduler

import (
	"errors"
	"testing"
	"time"
)

func TestRouterStallsForLongerEachTimeAndKeepsItsOrder(t *testing.T) {
	r := newRouter("conn", nil)
	for _, n := range upTo(2 * roundSize) {
		r.offer(queuedItem(n))
	}
	for _, want := range []float64{1, 2, 4, 8, 16, 30, 30} {
		r.endRound(r.beginRound(), errors.New("no jq"), time.Hour)
		if got := r.resumeAt - time.Hour; got.Seconds() != want || r.takesProbe(time.Hour) {
			t.Errorf("it stalls for %v, want %v s", got, want)
		}
	}
	items := r.beginRound()
	if r.endRound(items[1:], nil, 0); items[0].ID != id(1) || r.items.pop().ID != id(2) || r.failure != nil {
		t.Errorf("the round began with %v, and the failure is %v", items[0].ID, r.failure)
	}
}

func TestRouterTakesOneProbeAtATimeAheadOfTheRest(t *testing.T) {
	r := newRouter("conn", nil)
	r.offer(queuedItem(1))
	slow, probe := r.beginRound(), queuedItem(9)
	probe.drawn = true
	r.sendBack(probe)
	if r.endRound(slow[1:], nil, 0); r.takesProbe(0) {
		t.Error("it takes a second probe before it has come to the first")
	}
	r.offer(queuedItem(2))
	items := r.beginRound()
	if r.endRound(nil, nil, 0); items[0].ID != probe.ID || !r.takesProbe(0) {
		t.Errorf("the round began with %v; it takes another probe: %t", items[0].ID, r.takesProbe(0))
	}
}
