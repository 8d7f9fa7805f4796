package scheduler

import (
	"slices"
	"time"

	"holdfast/internal/event"
)

const (
	// doubtAfter is how many different deliveries must fail in a row to put their destination in doubt.
	doubtAfter      = 5
	firstProbeAfter = time.Second
	maxProbeGap     = 30 * time.Second

	// recent bounds the age of the untried deliveries that go ahead, and of the deaths that are taken back.
	recent = time.Minute

	// Doubt that comes back within relapse of the breaker's closing is likely the events' fault. It
	// then takes a longer run of failures to open the breaker, or one that lasts for maxDoubt.
	relapse        = 10 * time.Second
	patienceGrowth = 4
	maxPatience    = 320
	maxDoubt       = 10 * time.Second
)

// breaker stops a lane from spending attempts on a destination that is down. Its durations are uptimes.
//
// A run of failures may be the destination's fault or the events' own, and only
// trying other events tells which. So a run first raises doubt, and then, as a rule at once, opens the breaker.
type breaker struct {
	run      []event.DeliveryID // that have failed since the destination last answered
	refusing bool               // the run's latest failure was healthRefusing
	crashing bool               // it was a 500, which an application gives for an event, and a proxy seldom for an outage
	// killed are the refusals that were taken for final, as the run was still short.
	killed []death

	doubtedAt   time.Duration
	nextUntried time.Duration
	noUntried   bool // the last search found none, and none has come since
	news        bool // an untried delivery has come since the last search
	atRandom    bool // without news, whether the next is drawn at random

	downSince time.Time // zero while closed
	gap       time.Duration
	nextProbe time.Duration
	probes    int
	lastProbe event.DeliveryID // at first, the delivery that opened it

	// These outlive a run.
	patience   int           // the length of run that opens the breaker in a relapse
	relievedAt time.Duration // when the last doubt ended
}

type death struct {
	id      event.DeliveryID
	attempt int
	at      time.Duration
}

func (b *breaker) open() bool    { return !b.downSince.IsZero() }
func (b *breaker) doubted() bool { return len(b.run) >= doubtAfter }

// fail adds a failure to the run, and reports whether it opened the breaker.
func (b *breaker) fail(id event.DeliveryID, h health, wall time.Time, now time.Duration) bool {
	if b.refusing = h == healthRefusing; b.open() {
		return false
	}
	if !slices.Contains(b.run, id) {
		if b.run = append(b.run, id); len(b.run) == doubtAfter {
			b.doubt(now)
		}
	}
	if !b.doubted() || h != healthUnreachable && len(b.run) < b.patience && now-b.doubtedAt < maxDoubt {
		return false
	}
	b.downSince, b.gap, b.nextProbe, b.lastProbe = wall, firstProbeAfter, now+firstProbeAfter, id
	return true
}

func (b *breaker) doubt(now time.Duration) {
	if now-b.relievedAt > relapse {
		b.patience = 0
	}
	// In a relapse, good events need not wait for a pause.
	if b.doubtedAt, b.nextUntried = now, now; b.patience == 0 {
		b.nextUntried += firstProbeAfter
	}
}

// answered ends the run, and reports whether the breaker was open.
func (b *breaker) answered(now time.Duration) bool {
	if b.nextUntried = now + firstProbeAfter; len(b.run) == 0 {
		return false
	}
	next := breaker{nextUntried: b.nextUntried, news: b.news, patience: b.patience, relievedAt: b.relievedAt}
	if b.doubted() {
		next.relievedAt = now
	}
	wasOpen := b.open()
	if wasOpen {
		next.patience = min(max(b.patience, doubtAfter)*patienceGrowth, maxPatience)
	}
	*b = next
	return wasOpen
}

// trust closes the breaker on an operator's word that a run of 500s is the events' fault.
func (b *breaker) trust(now time.Duration) {
	*b = breaker{patience: maxPatience, relievedAt: now}
}

// untriedGap returns how long after one untried delivery the next goes ahead.
func (b *breaker) untriedGap() time.Duration {
	if b.crashing {
		return time.Second
	}
	return 2 * time.Second
}

// arrived hears of an untried delivery.
func (b *breaker) arrived() { b.noUntried, b.news = false, true }

// takeTurn books the next probe. It is counted from this one's start, so that a hanging probe delays none.
func (b *breaker) takeTurn(now time.Duration) {
	b.gap = min(2*b.gap, maxProbeGap)
	b.nextProbe = now + b.gap
	b.probes++
}

// hurry is for when the cause may have been mended: probes go at once, and then as in a new outage.
func (b *breaker) hurry(now time.Duration) {
	b.gap, b.nextProbe, b.probes = firstProbeAfter/2, now, 0
	b.doubtedAt, b.nextUntried = now, now
	b.arrived()
}
