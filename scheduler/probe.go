package scheduler

import (
	"slices"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

const (
	// probeChoices is how many deliveries, at either end of an index, a probe is drawn from.
	probeChoices = 64
	// sameProbes is how many of an outage's first probes use one delivery, for a handler that fails each event at first.
	sameProbes = 3
	// probeAgainAfter is the wait after a probe that came to no attempt.
	probeAgainAfter = 10 * time.Millisecond
)

// wary is true of a destination in doubt, and then until its concurrency has grown back, since one bad event can fill that.
func (l *lane) wary() bool { return l.breaker.doubted() || l.pace.window > 0 }

// drawProbes chooses what a wary lane tries next, ahead of all else. The caller holds mu.
func (l *lane) drawProbes(p *plan, now time.Duration) {
	b := &l.breaker
	if !l.wary() || l.pause.active() || l.drawing || l.probes.len() > 0 {
		return
	}
	// Bad events may hang, so half of the concurrency is kept for new ones.
	untried := b.news || b.doubted() && !b.noUntried && 2*l.inFlight < p.Concurrency
	switch {
	case untried && b.nextUntried <= now:
		l.drawUntried(now)
	case b.open() && b.nextProbe <= now:
		l.drawInTurn(now)
	default:
		if untried {
			l.wakeAt(b.nextUntried, now)
		}
		if b.open() {
			l.wakeAt(b.nextProbe, now)
		}
	}
}

// drawUntried lets good events get past bad ones. It takes the untried delivery that came last
// and, while no other comes, by turns one at random. Without any, the next to come goes at once.
func (l *lane) drawUntried(now time.Duration) {
	b := &l.breaker
	var since time.Time
	if now-b.doubtedAt > recent && !b.crashing {
		since = l.store.Now().Add(-recent)
	}
	atRandom := b.atRandom && !b.news
	b.noUntried, b.news, b.atRandom = true, false, !atRandom // before the search, so that an arrival meanwhile undoes it
	l.draw(func(tx *wal.Tx) (item, bool) { return l.untried(tx, since, atRandom) }, func(item) {
		b.nextUntried, b.noUntried = now+b.untriedGap(), false
	})
}

// drawInTurn takes the breaker's regular turn, by turns with a delivery that has failed and one that has not.
func (l *lane) drawInTurn(now time.Duration) {
	b := &l.breaker
	b.takeTurn(now)
	previous, again := b.lastProbe, b.probes <= sameProbes
	queuedFirst := !again && b.probes%2 == 0
	l.draw(func(tx *wal.Tx) (item, bool) {
		waiting, found := l.anyWaiting(tx, previous, again)
		if !found || queuedFirst {
			if queued, ok := l.oldestQueued(tx); ok {
				return queued, true
			}
		}
		return waiting, found
	}, func(it item) { l.breaker.lastProbe = it.id })
}

// draw has the writer search for a probe, and calls found with mu held if there is one.
// A read that fails finds nothing, and a later probe tries again.
func (l *lane) draw(search func(*wal.Tx) (item, bool), found func(item)) {
	l.drawing = true
	generation := l.generation
	l.store.Post(true, func(tx *wal.Tx) {
		it, ok := search(tx)
		tx.After(func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.drawing = false
			if ok && l.generation == generation && l.wary() {
				it.drawn = true
				l.probes.push(it)
				found(it)
			}
			l.advance()
		})
	})
}

// untried chooses among the deliveries at the ends of both indexes.
func (l *lane) untried(tx *wal.Tx, since time.Time, atRandom bool) (item, bool) {
	var choices []item
	queued, _ := tx.Members(wal.Bucket{Class: wal.DeliveriesQueued, Name: l.name}, wal.Span{NewestFirst: true}, window)
	for _, id := range queued {
		choices = append(choices, item{id: id})
	}
	due, _ := tx.LatelyDue(l.name, window)
	for _, e := range due {
		if e.Untried {
			choices = append(choices, dueItem(e))
		}
	}
	choices = slices.DeleteFunc(choices, func(it item) bool { return it.readySince().Before(since) })
	if atRandom {
		l.random.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
	} else {
		slices.SortStableFunc(choices, func(a, b item) int { return b.readySince().Compare(a.readySince()) })
	}
	for _, it := range choices[:min(len(choices), probeChoices)] {
		if l.mayProbe(tx, it.id) != nil {
			return it, true
		}
	}
	return item{}, false
}

func (it item) readySince() time.Time {
	if it.scheduled {
		return time.UnixMicro(it.dueMicros)
	}
	return it.id.Request.Time()
}

func (l *lane) oldestQueued(tx *wal.Tx) (item, bool) {
	queued, _ := tx.Members(wal.Bucket{Class: wal.DeliveriesQueued, Name: l.name}, wal.Span{}, probeChoices)
	for _, id := range queued {
		if l.mayProbe(tx, id) != nil {
			return item{id: id}, true
		}
	}
	return item{}, false
}

// anyWaiting returns the previous probe if it is wanted again. Otherwise it picks one
// of the soonest due at random, and the previous one only for want of another.
func (l *lane) anyWaiting(tx *wal.Tx, previous event.DeliveryID, again bool) (choice item, found bool) {
	if d := l.mayProbe(tx, previous); d != nil && d.Stage == event.Scheduled {
		if choice, found = dueItem(wal.DueEntryOf(d)), true; again {
			return choice, true
		}
	}
	entries, _ := tx.Due(l.name, wal.DueEntry{}, probeChoices)
	for _, i := range l.random.Perm(len(entries)) {
		if e := entries[i]; e.ID != previous && l.mayProbe(tx, e.ID) != nil {
			return dueItem(e), true
		}
	}
	return choice, found
}

// mayProbe returns a delivery if it could be sent now, ahead of its time.
func (l *lane) mayProbe(tx *wal.Tx, id event.DeliveryID) *event.Delivery {
	d, err := tx.Delivery(id)
	if err != nil || earliestRetry(&d).After(tx.Now()) || l.claimed(&d) {
		return nil
	}
	return &d
}
