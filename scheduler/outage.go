package scheduler

import (
	"time"

	"holdfast/wal"
)

// probeChoices is how many of the soonest due deliveries a probe is drawn from.
const probeChoices = 64

// learn updates the breaker and the pace from an attempt. The caller holds mu.
func (l *lane) learn(p *plan, a *attempt) {
	v, wall := &a.verdict, a.record.Start.Add(a.record.Duration)
	if v.delivered {
		l.recent.LastSuccess, l.recent.Failing, l.lastDelivered = wall, 0, l.pause.running(a.ended)
	} else {
		l.recent.LastFailure, l.recent.LastCause = wall, v.cause
		l.recent.Failing++
	}
	if v.holdsLane {
		l.pace.hold(l.clock.Uptime(), v.retryAfter)
	}
	if current := l.plan.Load(); current == nil || current.carrier != p.carrier || !current.Breaker {
		return
	}
	// A delivery that keeps getting a 5xx while others succeed says nothing of the destination.
	poison := a.record.Status != 0 && a.before.Budget.Attempts > 0 && l.lastDelivered.After(a.before.Budget.Since)
	switch {
	case v.health == healthUp:
		l.pace.answered()
		if l.breaker.reset() {
			l.log.Info("destination is back", "destination", l.name)
			l.pace.startSlowly(l.clock.Uptime())
			l.store.Post(true, func(tx *wal.Tx) { l.expedite(tx, wal.DueEntry{Micros: tx.Now().UnixMicro() + 1}, wall) })
		}
	case v.health == healthDown && !poison && l.breaker.fail(a.id, wall, l.clock.Uptime()):
		l.log.Warn("destination is down; deliveries wait while it is probed", "destination", l.name, "cause", v.cause, "detail", a.record.Error)
	}
}

// expedite makes due now what failed in the outage that ended at the given
// time, a slice of the index at a time. A Retry-After still stands.
func (l *lane) expedite(tx *wal.Tx, from wal.DueEntry, recovered time.Time) {
	entries, err := tx.Due(l.name, from, readSize)
	for _, e := range entries {
		_ = tx.Change(e.ID, func(d *wal.Delivery) error { // one that fails just waits out its backoff
			if last := &d.Last; last.RetryAfter || last.Start.After(recovered) || last.Status != 0 && last.Status/100 != 5 || !d.Due.After(tx.Now()) {
				return wal.ErrUnchanged
			}
			d.Due = tx.Now()
			return nil
		})
	}
	if err == nil && len(entries) == readSize {
		l.store.Post(true, func(tx *wal.Tx) { l.expedite(tx, entries[readSize-1].Next(), recovered) })
	}
}

// probe tries an open breaker's destination, with an untried delivery if there is one. The caller holds mu.
func (l *lane) probe(p *plan, now time.Duration) {
	l.breaker.takeTurn(now)
	if l.fresh.len() > 0 {
		l.begin(p, l.take(&l.fresh), true, now)
		return
	}
	last := l.breaker.lastProbe
	l.store.Post(true, func(tx *wal.Tx) {
		entries, err := tx.Due(l.name, wal.DueEntry{}, probeChoices)
		if err != nil {
			return // the next probe tries again
		}
		e, found := l.drawProbe(tx, entries, last)
		tx.After(func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			p := l.plan.Load()
			if !l.started || !l.breaker.open() || l.pause.active() || l.inFlight >= p.Concurrency {
				return
			}
			if found {
				l.breaker.lastProbe = e.ID
				l.begin(p, dueItem(e), true, l.clock.Uptime())
				return
			}
			for len(entries) == 0 && l.due.len() > 0 { // all stale
				l.take(&l.due)
			}
			l.breaker.idle = l.due.len() == 0
			l.advance()
		})
	})
}

// drawProbe picks a waiting delivery at random, and the previous one only for want of another.
func (l *lane) drawProbe(tx *wal.Tx, entries []wal.DueEntry, previous wal.DeliveryID) (choice wal.DueEntry, found bool) {
	for _, i := range l.random.Perm(len(entries)) {
		d, err := tx.Delivery(entries[i].ID)
		if err != nil || d.Last.RetryAfter && d.Due.After(tx.Now()) {
			continue
		}
		if choice, found = entries[i], true; d.ID != previous {
			break
		}
	}
	return choice, found
}
