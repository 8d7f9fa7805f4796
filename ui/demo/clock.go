package demo

import (
	"sync"
	"time"

	"holdfast/internal/clock"
)

// lateClock runs at the real rate, but starts behind and can skip ahead.
type lateClock struct {
	mu           sync.Mutex
	lag, skipped time.Duration
	timers       map[*lateTimer]time.Duration // by the uptime at which each is due
}

type lateTimer struct {
	*time.Timer
	clock *lateClock
}

func newLateClock(lag time.Duration) *lateClock {
	return &lateClock{lag: lag, timers: map[*lateTimer]time.Duration{}}
}

func (c *lateClock) behind() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lag - c.skipped
}

func (c *lateClock) Now() time.Time { return time.Now().Add(-c.behind()) }

func (c *lateClock) Uptime() time.Duration { return clock.System{}.Uptime() + c.lag - c.behind() }

func (c *lateClock) AfterFunc(d time.Duration, f func()) clock.Timer {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &lateTimer{clock: c}
	t.Timer = time.AfterFunc(d, func() {
		if t.Stop() {
			f()
		}
	})
	c.timers[t] = clock.System{}.Uptime() + c.skipped + d
	return t
}

// Stop is true for only one of its callers, of which the timer's own firing is one.
func (t *lateTimer) Stop() bool {
	t.clock.mu.Lock()
	defer t.clock.mu.Unlock()
	_, waiting := t.clock.timers[t]
	delete(t.clock.timers, t)
	t.Timer.Stop()
	return waiting
}

func (c *lateClock) skip(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped += d
	now := clock.System{}.Uptime() + c.skipped
	for t, due := range c.timers {
		t.Reset(due - now)
	}
}
