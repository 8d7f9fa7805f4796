package replay

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"holdfast/wal"
)

const (
	// A job keeps about a second of its own work ahead of live traffic in a lane, within these bounds.
	minWindow = 64
	maxWindow = 2048
	// failingStreak is how many failures without a success make a job pause itself.
	failingStreak = 25
	// failingGrace lets the breaker's first probes show that the fault was brief, or lay with a few events.
	failingGrace = 5 * time.Second
	// catchUp is how much lost time a job makes up for, and tick the least between two of its writes.
	catchUp = 250 * time.Millisecond
	tick    = 10 * time.Millisecond
)

// flow decides how fast a job goes. It starts afresh after a restart or a resume.
type flow struct {
	destinations []string      // the job's, sorted
	began, at    time.Duration // uptimes
	tokens       float64
	totals       wal.JobTotals  // as last observed
	recent       float64        // successes, fading over a second
	streak       int64          // deliveries that died since the last success
	failing      map[string]int // each lane's failures that came before the job
	wellAt       time.Duration  // when it last saw a success, or no lane failing
}

func newFlow(now time.Duration, totals wal.JobTotals, destinations map[string]int64, health map[string]Health) *flow {
	f := &flow{began: now, at: now, wellAt: now, tokens: 1, totals: totals, failing: map[string]int{}}
	f.destinations = slices.Sorted(maps.Keys(destinations))
	for name := range destinations {
		f.failing[name] = health[name].Failing
	}
	return f
}

func (f *flow) observe(now time.Duration, totals wal.JobTotals, rate float64) {
	elapsed, delivered := (now - f.at).Seconds(), totals.Delivered-f.totals.Delivered
	f.tokens = min(f.tokens+rate*elapsed, 1+rate*catchUp.Seconds())
	f.recent = f.recent*math.Exp(-elapsed) + float64(delivered+totals.Skipped-f.totals.Skipped)
	f.streak += totals.Failed - f.totals.Failed
	if delivered > 0 {
		f.streak, f.wellAt = 0, now
	}
	f.at, f.totals = now, totals
}

// room is how many more deliveries may join those that wait for their lanes.
func (f *flow) room(waiting int64) int64 {
	window := int64(min(minWindow+f.recent, maxWindow))
	if room := window - waiting; room >= window/8 { // less is not worth a write
		return room
	}
	return 0
}

// allow cuts n down to what the rate permits now, and says when to ask again if it did.
func (f *flow) allow(n int64, rate float64) (allowed int64, wait time.Duration) {
	const rounding = 1e-6
	if rate == 0 || f.tokens >= float64(n) {
		return n, 0
	}
	whole, part := math.Modf(f.tokens + rounding)
	return int64(whole), max(tick, time.Duration(math.Ceil((1-part)/rate*float64(time.Second))))
}

// trouble says why j should stop sending, if it should, and whether it should pause for a person too.
func (f *flow) trouble(j *Job, health map[string]Health) (why string, lasting bool) {
	hasMore := j.Cursor < j.Selected
	if f.streak >= failingStreak && hasMore {
		return fmt.Sprintf("its last %d deliveries all died", f.streak), true
	}
	for _, name := range f.destinations {
		h := health[name]
		f.failing[name] = min(f.failing[name], h.Failing)
		if since := h.Failing - f.failing[name]; h.Down && since > 0 || since >= failingStreak && hasMore {
			why = fmt.Sprintf("%s is failing again: %s", name, h.Cause)
		}
	}
	if why == "" || j.Started == 0 {
		f.wellAt = f.at
		return "", false
	}
	return why, f.at-f.wellAt >= failingGrace
}
