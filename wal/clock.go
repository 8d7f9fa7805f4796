package wal

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"holdfast/internal/event"
)

// The store keeps a clock of its own, for IDs and due times. While the store runs, it
// goes at the rate of real time, whatever the wall clock does. Between runs a step cannot be
// told from a stop, so the clock jumps over the gap, for retries to fall due, and the
// timeline remembers the jump, so that nothing is removed or given up because of it.
const (
	// leastStep is the least change of the wall clock that counts as a step.
	leastStep = time.Second
	// shortStop is the longest gap that is simply taken for time that has passed.
	shortStop = time.Minute
	// timeToSync is how long after a start a step forwards is taken for the setting of a clock that stood still in the stop.
	timeToSync = 10 * time.Minute
)

type storeClock struct {
	timeline atomic.Pointer[timeline]
	stored   *timeline // the writer's own

	mu sync.Mutex // for replacing the timeline, and guards the rest
	// A step forwards is a gap, as far as it goes beyond highest, if it comes before
	// syncBy on the uptime, or if the wall clock has been behind since the start.
	highest time.Duration // an era's level
	syncBy  time.Duration
	behind  bool
}

func timelineKey() key { return metaKey("timeline") }

// startClock sets the store's clock going from last, where it stood at the last write.
// A store without a timeline had a clock that ran ahead of the wall clock by at most lead.
func (s *Store) startClock(last time.Time, lead time.Duration) error {
	c, t := &s.time, &timeline{eras: []era{{least: -lead - leastStep, most: leastStep}}}
	err := s.get(timelineKey(), func(value []byte) (err error) {
		t.eras, err = decodeEras(value)
		return err
	})
	if unlessNotFound(err) != nil {
		return err
	}
	wall, uptime := time.UnixMicro(s.clock.Now().UnixMicro()), s.clock.Uptime()
	if last = later(last, t.current().from); last.IsZero() {
		last = wall
	} else {
		c.syncBy = uptime + timeToSync
	}
	gap := wall.Sub(last) - t.current().offset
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
	return nil
}

// Now reads the store's clock. It never goes back.
func (s *Store) Now() time.Time {
	_, now := s.readClock()
	return now
}

func (s *Store) readClock() (*timeline, time.Time) {
	t := s.time.timeline.Load()
	now := t.at(s.clock.Uptime())
	if (s.clock.Now().Sub(now) - t.current().offset).Abs() > leastStep {
		return s.noteStep()
	}
	return t, now
}

func (t *timeline) at(uptime time.Duration) time.Time {
	return time.UnixMicro(t.origin.Add(uptime).UnixMicro())
}

// noteStep begins an era, if the wall clock has really stepped.
func (s *Store) noteStep() (*timeline, time.Time) {
	c := &s.time
	c.mu.Lock()
	defer c.mu.Unlock()
	before, wall, uptime := s.clock.Uptime(), s.clock.Now(), s.clock.Uptime()
	for uptime-before > leastStep/10 { // held up between the readings
		before, wall, uptime = uptime, s.clock.Now(), s.clock.Uptime()
	}
	t := c.timeline.Load()
	now := t.at(uptime)
	step := (wall.Sub(now) - t.current().offset).Truncate(time.Microsecond)
	if step.Abs() <= leastStep {
		return t, now
	}
	gap, doubted := time.Duration(0), !c.behind
	if level := t.current().level() + step; step > 0 && (c.behind || uptime < c.syncBy) {
		gap, c.behind, c.syncBy = max(level-c.highest, 0), false, 0
	}
	t = t.begin(now, wall, gap, doubted)
	c.timeline.Store(t)
	s.queue.signal() // to store it
	s.log.Warn("the system clock has stepped; nothing expires because of it", "by", step.Round(time.Second).String())
	return t, t.at(uptime)
}

// writeTimeline stores the timeline if it has changed.
func (tx *Tx) writeTimeline() {
	if c := &tx.store.time; c.timeline.Load() != c.stored {
		c.stored = c.timeline.Load()
		e := tx.encoder()
		c.stored.encode(e)
		tx.set(timelineKey(), *e)
	}
}

// Running converts a time on the store's clock to a clock that stands still while Holdfast is stopped.
func (s *Store) Running(at time.Time) time.Time { return s.time.timeline.Load().running(at) }

// Age returns how long ago, at the least, a time on the store's clock was. Whatever expires goes by this.
func (s *Store) Age(at time.Time) time.Duration {
	t, now := s.readClock()
	return t.age(at, now)
}

func (t *timeline) age(at, now time.Time) time.Duration {
	return t.running(now).Sub(t.running(at)) + t.eras[t.find(at)].certain
}

// Since is Age for an earlier reading of the wall clock.
func (s *Store) Since(reading time.Time) time.Duration { return s.Age(s.when(reading)) }

// when converts an earlier reading of the wall clock to the store's clock.
func (s *Store) when(reading time.Time) time.Time {
	t, now := s.readClock()
	at, _ := t.locate(reading, now)
	return at
}

// cutoff returns the latest time on the store's clock that is at least age old.
func (s *Store) cutoff(age time.Duration) time.Time {
	t, now := s.readClock()
	for i, latest := len(t.eras)-1, now; ; i-- {
		e := &t.eras[i]
		at := earlier(t.running(now).Add(e.skipped+e.certain-age), earlier(latest, t.end(i, now)))
		if latest = e.from.Add(-time.Millisecond); i == 0 || at.After(latest) { // as in find
			return at
		}
	}
}

// Wall converts a time on the store's clock, such as a Due, to the wall clock as it is set now.
func (s *Store) Wall(at time.Time) time.Time {
	if at.IsZero() {
		return at
	}
	t, _ := s.readClock()
	return t.wall(at)
}

func (t *timeline) wall(at time.Time) time.Time {
	return t.running(at).Add(t.current().level() - t.eras[t.find(at)].likely)
}

// Restate converts an earlier reading of the wall clock to the wall clock as it is set now.
func (s *Store) Restate(reading time.Time) time.Time {
	if reading.IsZero() {
		return reading
	}
	t, now := s.readClock()
	_, i := t.locate(reading, now)
	if i <= 0 {
		return reading
	}
	return reading.Add(t.current().level() - t.eras[i].level() - t.eras[i].likely)
}

// noteArrival widens the current era's bounds to hold r, which may have been slow to arrive, or have straddled a step.
func (s *Store) noteArrival(r *event.Request) {
	c, offset := &s.time, r.ReceivedAt.Sub(r.ID.Time())
	if e := c.timeline.Load().current(); offset >= e.least && offset <= e.most || r.ReceivedAt.IsZero() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t := *c.timeline.Load()
	t.eras = slices.Clone(t.eras)
	e := &t.eras[t.find(r.ID.Time())]
	e.least, e.most = min(e.least, offset-leastStep), max(e.most, offset+leastStep)
	c.timeline.Store(&t)
}

// Between returns a span that holds every request received from since to
// until; a zero time leaves that end open. It may hold others.
func (s *Store) Between(since, until time.Time) (span Span) {
	const slack = 2 * time.Millisecond // IDs hold whole milliseconds
	t, now := s.readClock()
	low, high := now, time.Time{}
	for i, e := range t.eras {
		first, last := later(since.Add(-e.most), e.from), until.Add(-e.least)
		if until.IsZero() {
			last = now
		}
		if last = earlier(last, t.end(i, last)); !first.After(last.Add(slack)) {
			low, high = earlier(low, first), later(high, last)
		}
	}
	if !since.IsZero() {
		span.Low.Request = event.FirstID(low.Add(-slack))
	}
	if !until.IsZero() {
		span.High.Request = event.FirstID(high.Add(slack)).Next()
	}
	return span
}
