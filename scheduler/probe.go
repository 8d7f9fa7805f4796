package scheduler

import (
	"time"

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

// drawProbes chooses what a destination in doubt is to be tried with next. The caller holds mu.
func (l *lane) drawProbes(now time.Duration) {
	b := &l.breaker
	if !b.doubted() || l.pause.active() || l.drawing || l.probes.len() > 0 {
		return
	}
	switch {
	case !b.noNewest && b.nextNewest <= now:
		l.drawNewest(now)
	case b.open() && b.nextProbe <= now:
		l.drawInTurn(now)
	default:
		if !b.noNewest {
			l.wakeAt(b.nextNewest, now)
		}
		if b.open() {
			l.wakeAt(b.nextProbe, now)
		}
	}
}

// drawNewest looks for the untried delivery that came last. Without one, the next to come goes at once.
func (l *lane) drawNewest(now time.Duration) {
	var since time.Time
	if now-l.breaker.doubtedAt > recent {
		since = l.store.Now().Add(-recent)
	}
	l.breaker.noNewest = true // before the search, so that an arrival meanwhile undoes it
	l.draw(func(tx *wal.Tx) (item, bool) { return l.newestUntried(tx, since) }, func(item) {
		l.breaker.nextNewest, l.breaker.noNewest = now+newestGap, false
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
			if queued, ok := l.firstQueued(tx, wal.Span{}); ok {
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
			if ok && l.generation == generation && l.breaker.doubted() {
				it.drawn = true
				l.probes.push(it)
				found(it)
			}
			l.advance()
		})
	})
}

// newestUntried looks at the ends of both indexes.
func (l *lane) newestUntried(tx *wal.Tx, since time.Time) (newest item, found bool) {
	span := wal.Span{NewestFirst: true}
	if !since.IsZero() {
		span.Low.Request = wal.FirstID(since)
	}
	if newest, found = l.firstQueued(tx, span); found {
		since = newest.id.Request.Time()
	}
	due, _ := tx.LatelyDue(l.name, window) // retries that have come due lie among them
	for _, e := range due {
		if e.Untried && !e.Due().Before(since) && l.mayProbe(tx, e.ID) != nil {
			return dueItem(e), true
		}
	}
	return newest, found
}

func (l *lane) firstQueued(tx *wal.Tx, span wal.Span) (item, bool) {
	queued, _ := tx.Members(wal.Bucket{Class: wal.DeliveriesQueued, Name: l.name}, span, probeChoices)
	for _, id := range queued {
		if l.mayProbe(tx, id) != nil {
			return item{id: id}, true
		}
	}
	return item{}, false
}

// anyWaiting returns the previous probe if it is wanted again. Otherwise it picks one
// of the soonest due at random, and the previous one only for want of another.
func (l *lane) anyWaiting(tx *wal.Tx, previous wal.DeliveryID, again bool) (choice item, found bool) {
	if d := l.mayProbe(tx, previous); d != nil && d.Stage == wal.Scheduled {
		if choice, found = dueItem(d.DueEntry()), true; again {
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
func (l *lane) mayProbe(tx *wal.Tx, id wal.DeliveryID) *wal.Delivery {
	d, err := tx.Delivery(id)
	if err != nil || earliestRetry(&d).After(tx.Now()) || l.claimed(&d) {
		return nil
	}
	return &d
}
