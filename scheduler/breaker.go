package scheduler

import (
	"slices"
	"time"

	"holdfast/wal"
)

const (
	// breakerThreshold is how many different deliveries must fail in a row.
	breakerThreshold = 5
	firstProbeAfter  = time.Second
	maxProbeGap      = 30 * time.Second
)

// breaker stops a lane from spending attempts on a destination that is down. Its durations are uptimes.
type breaker struct {
	failed    []wal.DeliveryID // since the destination last answered
	downSince time.Time        // zero while closed
	gap       time.Duration
	nextProbe time.Duration
	lastProbe wal.DeliveryID
	// idle says that the last search found nothing to probe with, so the next arrival may go at once.
	idle bool
}

func (b *breaker) open() bool { return !b.downSince.IsZero() }

// fail reports whether this failure opened the breaker.
func (b *breaker) fail(id wal.DeliveryID, wall time.Time, now time.Duration) bool {
	if b.open() || slices.Contains(b.failed, id) {
		return false
	}
	if b.failed = append(b.failed, id); len(b.failed) < breakerThreshold {
		return false
	}
	b.downSince, b.gap, b.nextProbe = wall, firstProbeAfter, now+firstProbeAfter
	return true
}

// reset reports whether the breaker was open.
func (b *breaker) reset() bool {
	wasOpen := b.open()
	*b = breaker{failed: b.failed[:0]}
	return wasOpen
}

// takeTurn books the next probe. It is counted from this one's start, so that a hanging probe delays none.
func (b *breaker) takeTurn(now time.Duration) {
	b.gap = min(2*b.gap, maxProbeGap)
	b.nextProbe, b.idle = now+b.gap, false
}
