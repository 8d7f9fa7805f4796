package scheduler

import (
	"math/rand/v2"
	"slices"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

const (
	// probeChoices is how many deliveries, at either end of an index, a probe is drawn from.
	probeChoices = 64
	// probeAgainAfter is the wait after a probe that came to no attempt.
	probeAgainAfter = 10 * time.Millisecond
	// probeRouteTime is how long a probe may take to pass its router, before one of another connection is drawn.
	probeRouteTime = 100 * time.Millisecond
)

// wary is true of a destination in doubt, and then until its concurrency has grown back,
// since one bad event can fill that.
func (l *lane) wary() bool { return l.breaker.doubted() || l.pace.limit > 0 }

// drawProbes chooses what a wary lane tries next, ahead of all else. The caller holds mu.
func (l *lane) drawProbes(p *plan, now time.Duration) {
	if !l.wary() || l.pause.active() || l.drawing || l.window.probes.len() > 0 {
		return
	}
	// Bad events may hang, so half of the concurrency is kept for new ones.
	switch untried, inTurn := l.breaker.nextDraws(2*l.workers.busy < p.Concurrency); {
	case untried <= now:
		l.drawUntried(now)
	case inTurn <= now:
		l.drawInTurn(now)
	case min(untried, inTurn) != never:
		l.wakeAt(min(untried, inTurn), now)
	}
}

// drawUntried lets good events get past bad ones.
func (l *lane) drawUntried(now time.Duration) {
	onlyRecent, atRandom := l.breaker.searchUntried(now)
	var since time.Time
	if onlyRecent {
		since = l.now().Add(-recent)
	}
	l.draw(wal.Scan{Limit: windowSize, Latest: true}, func(entries []wal.IndexEntry) []wal.IndexEntry {
		return untriedChoices(entries, since, atRandom, l.random)
	}, func(w *window, it item, found bool) {
		if found {
			w.probes.push(it)
			l.breaker.foundUntried(now)
		}
	})
}

// drawInTurn takes the breaker's regular turn.
func (l *lane) drawInTurn(now time.Duration) {
	previous := l.breaker.lastProbe
	again, queuedFirst := l.breaker.takeTurn(now)
	l.draw(wal.Scan{Limit: probeChoices}, func(entries []wal.IndexEntry) []wal.IndexEntry {
		return turnChoices(entries, previous, again, queuedFirst, l.random)
	}, func(w *window, it item, found bool) {
		if !found && len(w.routers) > 0 && w.hasReady() { // all the choices may be waiting for a slow expression
			it, found = w.takeReady(), true
		}
		if found {
			w.probes.push(it)
			l.breaker.lastProbe = it.ID
		}
	})
}

// draw scans both indexes, and looks among the choices for the first that could be sent now.
// It calls use with mu held. A read that fails finds nothing, and a later draw tries again.
func (l *lane) draw(
	queued wal.Scan, choices func([]wal.IndexEntry) []wal.IndexEntry, use func(w *window, it item, found bool),
) {
	w, due := l.window, queued
	l.drawing, due.From = true, dueIndex
	l.store.ScanIndexes(l.name, func(entries []wal.IndexEntry, _ error) {
		it, found := l.firstSendable(choices(entries))
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.drawing = false; l.window == w && l.wary() {
			use(w, it, found)
		}
		l.advance()
	}, queued, due)
}

func (l *lane) firstSendable(choices []wal.IndexEntry) (item, bool) {
	for _, e := range choices {
		d, err := l.store.Delivery(e.ID)
		if e.Scheduled {
			e = wal.DueEntryOf(&d)
		}
		if err == nil && e.Describes(&d) && !earliestRetry(&d).After(l.now()) && l.mayProbe(&d) {
			return item{IndexEntry: e, connection: d.Connection, drawn: true}, true
		}
	}
	return item{}, false
}

func (l *lane) mayProbe(d *event.Delivery) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.window == nil || l.claims.block(d) {
		return false
	}
	r := l.window.routers[d.Connection]
	return d.Routed || r == nil || r.takesProbe(l.clock.Uptime())
}

// untriedChoices returns the untried entries that fell due since the given time, the latest first or at random.
func untriedChoices(entries []wal.IndexEntry, since time.Time, atRandom bool, random *rand.Rand) []wal.IndexEntry {
	entries = slices.DeleteFunc(entries, func(e wal.IndexEntry) bool {
		return e.Scheduled && !e.Untried || e.Due().Before(since)
	})
	if atRandom {
		shuffle(entries, random)
	} else {
		slices.SortStableFunc(entries, func(a, b wal.IndexEntry) int { return b.Due().Compare(a.Due()) })
	}
	return entries[:min(len(entries), probeChoices)]
}

// turnChoices puts first the previous probe if it is wanted again, or the oldest queued if it is their
// turn. Otherwise it takes the due entries at random, and the previous one only for want of another.
func turnChoices(
	entries []wal.IndexEntry, previous event.DeliveryID, again, queuedFirst bool, random *rand.Rand,
) []wal.IndexEntry {
	var queued, due []wal.IndexEntry
	for _, e := range entries {
		if !e.Scheduled {
			queued = append(queued, e)
		} else if e.ID != previous {
			due = append(due, e)
		}
	}
	shuffle(due, random)
	switch same := []wal.IndexEntry{{ID: previous, Scheduled: true}}; {
	case again:
		return slices.Concat(same, due, queued)
	case queuedFirst:
		return slices.Concat(queued, due, same)
	default:
		return slices.Concat(due, same, queued)
	}
}

func shuffle(entries []wal.IndexEntry, random *rand.Rand) {
	random.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
}
