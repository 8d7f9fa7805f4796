package scheduler

import (
	"math"
	"time"
)

const (
	// paceSlack lets a lane make up for a timer that fired late, and bounds its bursts.
	paceSlack = 25 * time.Millisecond
	// maxWait is the longest that one Retry-After stops a whole lane.
	maxWait = 5 * time.Minute

	slowStartRate     = 10 // attempts a second
	slowStartDoubling = 500 * time.Millisecond
	slowStartLength   = 10 * slowStartDoubling
)

// pace says when, and how many at once, a lane may start attempts. Its durations are uptimes.
type pace struct {
	nextStart time.Duration
	waitUntil time.Duration // as a Retry-After asked
	slowUntil time.Duration
	// limit, unless 0, caps the concurrency after an outage. It grows with each success.
	limit int
}

func (p *pace) readyAt() time.Duration { return max(p.nextStart, p.waitUntil) }

func (p *pace) concurrency(configured int) int {
	if p.limit == 0 {
		return configured
	}
	return p.limit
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

func (p *pace) wait(now, wish time.Duration) { p.waitUntil = max(p.waitUntil, now+min(wish, maxWait)) }

func (p *pace) startSlowly(now time.Duration) { p.slowUntil, p.limit = now+slowStartLength, 1 }

func (p *pace) answered(configured int) {
	if p.limit > 0 {
		p.limit++
	}
	if p.limit >= configured {
		p.limit = 0
	}
}
