package scheduler

import (
	"slices"
	"time"

	"holdfast/wal"
)

const (
	// doubtAfter is how many different deliveries must fail in a row to put their destination in doubt.
	doubtAfter      = 5
	firstProbeAfter = time.Second
	maxProbeGap     = 30 * time.Second

	// While a destination is in doubt, its newest untried delivery goes ahead of the others once in
	// newestGap, so that good events get past bad ones. It must be recent, or the doubt must be.
	newestGap = 2 * time.Second
	recent    = time.Minute

	// A breaker that closes within falseAlarm was opened by bad events, or by a blip. If doubt
	// comes again soon, it takes a longer run of failures to open, or one that lasts for maxDoubt.
	falseAlarm     = 5 * time.Second
	patienceGrowth = 4
	maxPatience    = 320
	maxDoubt       = 10 * time.Second
)

// breaker stops a lane from spending attempts on a destination that is down. Its durations are uptimes.
//
// A run of failures may be the destination's fault or the events' own, and only
// trying other events tells which. So a run first raises doubt, and then, as a rule at once, opens the breaker.
type breaker struct {
	run      []wal.DeliveryID // that have failed since the destination last answered
	refusing bool             // the run's latest failure was healthRefusing
	// killed are the refusals that were taken for final, as the run was still short.
	killed []death

	doubtedAt  time.Duration
	nextNewest time.Duration
	noNewest   bool // the last search found none, and none has come since

	downSince time.Time // zero while closed
	gap       time.Duration
	nextProbe time.Duration
	probes    int
	lastProbe wal.DeliveryID // at first, the delivery that opened it

	// These outlive a run.
	patience   int           // the length of run that opens the breaker after a false alarm
	relievedAt time.Duration // when the last doubt ended
}

type death struct {
	id      wal.DeliveryID
	attempt int
	at      time.Duration
}

func (b *breaker) open() bool    { return !b.downSince.IsZero() }
func (b *breaker) doubted() bool { return len(b.run) >= doubtAfter }

// fail adds a failure to the run, and reports whether it opened the breaker.
func (b *breaker) fail(id wal.DeliveryID, h health, wall time.Time, now time.Duration) bool {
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
	if now-b.relievedAt > recent {
		b.patience = 0
	}
	// After a false alarm this is likely another, and good events need not wait for a pause.
	if b.doubtedAt, b.nextNewest = now, now; b.patience == 0 {
		b.nextNewest += firstProbeAfter
	}
}

// answered ends the run, and reports whether the breaker was open.
func (b *breaker) answered(now time.Duration) bool {
	if len(b.run) == 0 {
		return false
	}
	next := breaker{patience: b.patience, relievedAt: b.relievedAt}
	if b.doubted() {
		next.relievedAt = now
	}
	wasOpen := b.open()
	if wasOpen {
		if next.patience = 0; now-b.doubtedAt < falseAlarm {
			next.patience = min(max(b.patience, doubtAfter)*patienceGrowth, maxPatience)
		}
	}
	*b = next
	return wasOpen
}

// takeTurn books the next probe. It is counted from this one's start, so that a hanging probe delays none.
func (b *breaker) takeTurn(now time.Duration) {
	b.gap = min(2*b.gap, maxProbeGap)
	b.nextProbe = now + b.gap
	b.probes++
}

// hurry is for when the cause may have been mended: probes go at once, and then as in a new outage.
func (b *breaker) hurry(now time.Duration) {
	b.gap, b.nextProbe, b.probes = firstProbeAfter/2, now, 0
	b.doubtedAt, b.nextNewest, b.noNewest = now, now, false
}
