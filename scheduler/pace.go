package scheduler

import (
	"math"
	"time"
)

const (
	// paceSlack lets a lane make up for a timer that fired late, and bounds its bursts.
	paceSlack = 25 * time.Millisecond
	// maxHold is the longest that one Retry-After holds a whole lane.
	maxHold = 5 * time.Minute

	slowStartRate     = 10 // attempts a second
	slowStartDoubling = 500 * time.Millisecond
	slowStartLength   = 10 * slowStartDoubling
)

// pace says when, and how many at once, a lane may start attempts. Its durations are uptimes.
type pace struct {
	nextStart time.Duration
	heldUntil time.Duration
	slowUntil time.Duration
	// window, unless 0, caps the concurrency after an outage. It grows with each success.
	window int
}

func (p *pace) readyAt() time.Duration { return max(p.nextStart, p.heldUntil) }

func (p *pace) concurrency(configured int) int {
	if p.window == 0 {
		return configured
	}
	return p.window
}

// spend books one attempt and returns what it cost, for a refund if none is made.
func (p *pace) spend(rate float64, now time.Duration) time.Duration {
	if left := p.slowUntil - now; left > 0 {
		slow := slowStartRate * math.Exp2(float64(slowStartLength-left)/float64(slowStartDoubling))
		if rate == 0 || slow < rate {
			rate = slow
		}
	}
	if rate == 0 {
		return 0
	}
	cost := time.Duration(float64(time.Second) / rate)
	p.nextStart = max(p.nextStart, now-paceSlack) + cost
	return cost
}

func (p *pace) refund(cost time.Duration) { p.nextStart -= cost }

func (p *pace) hold(now, wish time.Duration) { p.heldUntil = max(p.heldUntil, now+min(wish, maxHold)) }

func (p *pace) startSlowly(now time.Duration) { p.slowUntil, p.window = now+slowStartLength, 1 }

func (p *pace) answered(configured int) {
	if p.window > 0 {
		p.window++
	}
	if p.window >= configured {
		p.window = 0
	}
}
