package scheduler

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"time"

	"holdfast/internal/event"
)

const (
	// doubtAfter is how many different deliveries must fail in a row to put their destination in doubt.
	doubtAfter      = 5
	firstProbeAfter = time.Second
	maxProbeGap     = 30 * time.Second
	// sameProbes is how many of an outage's first probes use one delivery, for a handler that fails each event once.
	sameProbes = 3

	// never is an uptime that does not come.
	never time.Duration = math.MaxInt64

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
	crashing bool               // it was a 500, which is more often an event's fault than an outage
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
	probeSoon time.Duration // unless 0, stands in for nextProbe; see missed
	probes    int
	lastProbe event.DeliveryID // at first, the delivery that opened it

	// These outlive a run.
	patience   int           // the length of run that opens the breaker in a relapse
	relievedAt time.Duration // when the last doubt ended
}

type death struct {
	id      event.DeliveryID
	attempt int
	cause   string
	at      time.Duration
}

func (b *breaker) open() bool    { return !b.downSince.IsZero() }
func (b *breaker) doubted() bool { return len(b.run) >= doubtAfter }

// learnFailure hears of an attempt that may show the destination to be down, and reports whether it opened the
// breaker. It makes a refusal retriable if that is in doubt. lastDelivered is on the clock of Budget.Since.
func (b *breaker) learnFailure(a *attempt, lastDelivered, wall time.Time, now time.Duration) (opened bool) {
	v, d := &a.verdict, &a.before
	// A delivery that keeps failing while others succeed says nothing of the destination.
	poison := v.health != healthUnreachable && d.Budget.Delay > 0 && lastDelivered.After(d.Budget.Since)
	if !poison {
		b.crashing = a.record.Status == http.StatusInternalServerError
		opened = b.fail(d.ID, v.health, wall, now)
	}
	if v.health == healthRefusing && !v.retriable {
		// A restart forgets the run, but a delivery that was spared in it stays so until another succeeds.
		spared := d.Budget.Delay > 0 && refusesAll(d.Last.Status) && !poison
		if v.retriable = b.doubted() || spared; !v.retriable && !poison {
			b.killed = append(b.killed, death{d.ID, d.Last.Number + 1, v.cause, now})
		}
	}
	return opened
}

// wrongDeaths returns, once, the recent deaths of a run that has since put the destination in doubt.
func (b *breaker) wrongDeaths(now time.Duration) (deaths []death) {
	if b.doubted() {
		deaths, b.killed = b.killed, nil
	}
	return slices.DeleteFunc(deaths, func(d death) bool { return now-d.at > recent })
}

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

// resume is for an operator's resume, and reports whether that closed the breaker.
// Only many attempts can show that a run of 500s is the events' fault, so it takes the operator's word for it.
func (b *breaker) resume(now time.Duration) (closed bool) {
	if closed = b.open() && b.crashing; closed {
		*b = breaker{patience: maxPatience, relievedAt: now}
	}
	b.hurry(now)
	return closed
}

// arrived hears of an untried delivery.
func (b *breaker) arrived() { b.noUntried, b.news = false, true }

// searchAgain is for a probe that passes its router. That is no news,
// which would keep every search from being at random.
func (b *breaker) searchAgain() { b.noUntried = false }

// nextDraws returns when an untried delivery next goes ahead, and when the regular probe does.
// Without room to spare, only a delivery that has just come goes ahead.
func (b *breaker) nextDraws(roomToSpare bool) (untried, inTurn time.Duration) {
	untried, inTurn = never, never
	if b.news || b.doubted() && !b.noUntried && roomToSpare {
		untried = b.nextUntried
	}
	if b.open() {
		inTurn = cmp.Or(b.probeSoon, b.nextProbe)
	}
	return untried, inTurn
}

// searchUntried says where to look for an untried delivery. It is the one that came last and,
// while no other comes, by turns one at random. If there is none, the next to come goes at once.
func (b *breaker) searchUntried(now time.Duration) (onlyRecent, atRandom bool) {
	atRandom = b.atRandom && !b.news
	// Set before the search, so that an arrival meanwhile undoes it.
	b.noUntried, b.news, b.atRandom = true, false, !atRandom
	return now-b.doubtedAt > recent && !b.crashing, atRandom
}

// foundUntried ends a search that began at the given time.
func (b *breaker) foundUntried(began time.Duration) {
	if b.nextUntried, b.noUntried = began+2*time.Second, false; b.crashing {
		b.nextUntried = began + time.Second
	}
}

// takeTurn books the next probe, counted from this one's start so that a hanging probe delays none. It says whether
// this one repeats the last. Later ones take by turns a delivery that has failed and a queued one.
func (b *breaker) takeTurn(now time.Duration) (again, queuedFirst bool) {
	b.gap = min(2*b.gap, maxProbeGap)
	b.nextProbe, b.probeSoon = now+b.gap, 0
	b.probes++
	return b.probes <= sameProbes, b.probes%2 == 0
}

// missed books another probe in place of one that has come to no attempt. 0 takes that back.
func (b *breaker) missed(again time.Duration) {
	if b.open() {
		b.probeSoon = again
	}
}

// hurry is for when the cause may have been mended: probes go at once, and then as in a new outage.
func (b *breaker) hurry(now time.Duration) {
	b.gap, b.nextProbe, b.probeSoon, b.probes = firstProbeAfter/2, now, 0, 0
	b.doubtedAt, b.nextUntried = now, now
	b.arrived()
}
