package scheduler

import (
	"testing"
	"time"
)

// started returns how many attempts a pace lets go in the second after from.
func started(p *pace, rate float64, from time.Duration) (n int) {
	for now := from; now < from+time.Second; now = max(now, p.readyAt()) {
		p.spend(rate, now)
		n++
	}
	return n
}

func TestPaceKeepsItsRateAndSavesNothingUp(t *testing.T) {
	var p pace
	for _, from := range []time.Duration{time.Hour, 2 * time.Hour} {
		if n := started(&p, 100, from); n < 100 || n > 103 {
			t.Errorf("%d started", n)
		}
	}
	p.spend(1, 3*time.Hour)
	ready := p.readyAt()
	if p.refund(p.spend(1, ready)); p.readyAt() != ready {
		t.Errorf("a turn that came to nothing cost %v", p.readyAt()-ready)
	}
}

func TestSlowStartGrowsBack(t *testing.T) {
	var p pace
	p.startSlowly(time.Hour)
	first, second := started(&p, 0, time.Hour), started(&p, 0, time.Hour+time.Second)
	if first < slowStartRate || first > 4*slowStartRate || second < 3*first {
		t.Errorf("%d started in the first second and %d in the next", first, second)
	}
	for _, want := range []int{1, 2, 3, 3} {
		if got := p.concurrency(3); got != want {
			t.Errorf("the concurrency is %d, want %d", got, want)
		}
		p.answered(3)
	}
	if cost := p.spend(0, time.Hour+slowStartLength); cost != 0 {
		t.Errorf("an attempt still costs %v", cost)
	}
}

func TestRetryAfterStopsThePaceWithinBounds(t *testing.T) {
	var p pace
	p.wait(0, time.Hour)
	if p.wait(0, time.Second); p.readyAt() != maxWait {
		t.Errorf("it is ready after %v", p.readyAt())
	}
}

func TestNothingAgesInAPause(t *testing.T) {
	running := func(at time.Time) time.Time { return at }
	at := func(hours int) time.Time { return noon.Add(time.Duration(hours) * time.Hour) }
	paused := pause{}.set(true, running, at(1)).set(true, running, at(2))
	resumed := paused.set(false, running, at(4)).set(false, running, at(5))
	if during, after := paused.age(running, at(3)), resumed.age(running, at(6)); during != at(1) || after != at(3) {
		t.Errorf("the ages are %v during the pause and %v after it", during.Sub(noon), after.Sub(noon))
	}
}
