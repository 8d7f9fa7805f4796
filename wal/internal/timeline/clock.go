// Package timeline gives the store a clock of its own, for IDs, due times and ages.
//
// While the store runs, that clock goes at the rate of real time, whatever the wall clock does. Between
// runs a step cannot be told from a stop, so it jumps over the gap, for retries to fall due, and the
// timeline remembers the jump, so that nothing is removed or given up because of it.
package timeline

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"holdfast/internal/clock"
)

const (
	// leastStep is the least change of the wall clock that counts as a step.
	leastStep = time.Second
	// shortStop is the longest gap that is simply taken for time that has passed.
	shortStop = time.Minute
	// timeToSync is how long after a start a step forwards is taken
	// for the setting of a clock that stood still in the stop.
	timeToSync = 10 * time.Minute
)

// Clock is the store's clock. It is safe for concurrent use.
type Clock struct {
	system clock.Clock
	onStep func(by time.Duration)

	timeline atomic.Pointer[timeline]
	stored   *timeline // see Unsaved

	mu sync.Mutex // for replacing the timeline, and guards the rest
	// A step forwards is a gap, as far as it goes beyond highest, if it comes before
	// syncBy on the uptime, or if the wall clock has been behind since the start.
	highest time.Duration // an era's level
	syncBy  time.Duration
	behind  bool
}

// Start sets a clock going from last, where it stood at the last write, and from the eras that were saved.
// A store without any had a clock that ran ahead of the wall clock by at most lead.
// onStep hears of each step of the wall clock, after which there are eras to save.
func Start(system clock.Clock, eras []Era, last time.Time, lead time.Duration, onStep func(by time.Duration)) *Clock {
	if len(eras) == 0 {
		eras = []Era{{Least: -lead - leastStep, Most: leastStep}}
	}
	c, t := &Clock{system: system, onStep: onStep}, &timeline{eras: eras}
	wall, uptime := time.UnixMicro(c.system.Now().UnixMicro()), c.system.Uptime()
	if last = Later(last, t.current().From); last.IsZero() {
		last = wall
	} else {
		c.syncBy = uptime + timeToSync
	}
	gap := wall.Sub(last) - t.current().Offset
	if gap.Abs() <= leastStep || gap > 0 && gap <= shortStop {
		last, gap = last.Add(max(gap, 0)), 0
	}
	t.origin, c.highest, c.behind = last.Add(-uptime), t.current().level()+max(gap, 0), gap < 0
	if gap != 0 || len(t.eras) == 1 {
		t = t.begin(last, wall, max(gap, 0), false)
	} else {
		t.weighGaps()
		c.stored = t
	}
	c.timeline.Store(t)
	return c
}

// Now reads the store's clock. It never goes back.
func (c *Clock) Now() time.Time {
	_, now := c.readClock()
	return now
}

func (c *Clock) readClock() (*timeline, time.Time) {
	t := c.timeline.Load()
	now := t.at(c.system.Uptime())
	if (c.system.Now().Sub(now) - t.current().Offset).Abs() > leastStep {
		return c.noteStep()
	}
	return t, now
}

func (t *timeline) at(uptime time.Duration) time.Time {
	return time.UnixMicro(t.origin.Add(uptime).UnixMicro())
}

// noteStep begins an era, if the wall clock has really stepped.
func (c *Clock) noteStep() (*timeline, time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, wall, uptime := c.system.Uptime(), c.system.Now(), c.system.Uptime()
	for uptime-before > leastStep/10 { // held up between the readings
		before, wall, uptime = uptime, c.system.Now(), c.system.Uptime()
	}
	t := c.timeline.Load()
	now := t.at(uptime)
	step := (wall.Sub(now) - t.current().Offset).Truncate(time.Microsecond)
	if step.Abs() <= leastStep {
		return t, now
	}
	gap, doubted := time.Duration(0), !c.behind
	if level := t.current().level() + step; step > 0 && (c.behind || uptime < c.syncBy) {
		gap, c.behind, c.syncBy = max(level-c.highest, 0), false, 0
	}
	t = t.begin(now, wall, gap, doubted)
	c.timeline.Store(t)
	c.onStep(step)
	return t, t.at(uptime)
}

// Unsaved returns the eras if they have changed since it last did. Only the writer calls it, and Resave.
func (c *Clock) Unsaved() []Era {
	t := c.timeline.Load()
	if t == c.stored {
		return nil
	}
	c.stored = t
	return t.eras
}

// Resave makes Unsaved return the eras once more.
func (c *Clock) Resave() { c.stored = nil }

// Running converts a time on the store's clock to a clock that stands still while Holdfast is stopped.
func (c *Clock) Running(at time.Time) time.Time { return c.timeline.Load().running(at) }

// Age returns how long before now, at the least, a time on the store's clock was. Whatever expires goes by this.
func (c *Clock) Age(at, now time.Time) time.Duration {
	t := c.timeline.Load()
	return t.running(now).Sub(t.running(at)) + t.eras[t.find(at)].certain
}

// Since is Age for an earlier reading of the wall clock.
func (c *Clock) Since(reading time.Time) time.Duration { return c.Age(c.When(reading), c.Now()) }

// When converts an earlier reading of the wall clock to the store's clock.
func (c *Clock) When(reading time.Time) time.Time {
	t, now := c.readClock()
	at, _ := t.locate(reading, now)
	return at
}

// Cutoff returns the latest time on the store's clock that is at least age old.
func (c *Clock) Cutoff(age time.Duration) time.Time {
	t, now := c.readClock()
	for i, latest := len(t.eras)-1, now; ; i-- {
		e := &t.eras[i]
		at := earlier(t.running(now).Add(e.Skipped+e.certain-age), earlier(latest, t.end(i, now)))
		if latest = e.From.Add(-time.Millisecond); i == 0 || at.After(latest) { // as in find
			return at
		}
	}
}

// Wall converts a time on the store's clock, such as a Due, to the wall clock as it is set now.
func (c *Clock) Wall(at time.Time) time.Time {
	if at.IsZero() {
		return at
	}
	t, _ := c.readClock()
	return t.wall(at)
}

func (t *timeline) wall(at time.Time) time.Time {
	return t.running(at).Add(t.current().level() - t.eras[t.find(at)].likely)
}

// Restate converts an earlier reading of the wall clock to the wall clock as it is set now.
func (c *Clock) Restate(reading time.Time) time.Time {
	if reading.IsZero() {
		return reading
	}
	t, now := c.readClock()
	_, i := t.locate(reading, now)
	if i <= 0 {
		return reading
	}
	return reading.Add(t.current().level() - t.eras[i].level() - t.eras[i].likely)
}

// NoteArrival lets Between find what the wall clock saw begin at reading, and the store took in at at.
// It may have been slow to arrive, or have straddled a step.
func (c *Clock) NoteArrival(reading, at time.Time) {
	offset := reading.Sub(at)
	if e := c.timeline.Load().current(); offset >= e.Least && offset <= e.Most || reading.IsZero() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t := *c.timeline.Load()
	t.eras = slices.Clone(t.eras)
	e := &t.eras[t.find(at)]
	e.Least, e.Most = min(e.Least, offset-leastStep), max(e.Most, offset+leastStep)
	c.timeline.Store(&t)
}

// Between returns times on the store's clock that hold every arrival from since to
// until on the wall clock, and maybe others. A zero time leaves that end open.
func (c *Clock) Between(since, until time.Time) (low, high time.Time) {
	const slack = 2 * time.Millisecond // IDs hold whole milliseconds
	t, now := c.readClock()
	low = now
	for i, e := range t.eras {
		first, last := Later(since.Add(-e.Most), e.From), until.Add(-e.Least)
		if until.IsZero() {
			last = now
		}
		if last = earlier(last, t.end(i, last)); !first.After(last.Add(slack)) {
			low, high = earlier(low, first), Later(high, last)
		}
	}
	return low.Add(-slack), high.Add(slack)
}
