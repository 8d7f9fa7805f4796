package scheduler

import (
	"holdfast/internal/event"
	"holdfast/wal"
)

// overflow is where a router's deliveries begin to be on disk only. A slow router lets
// the lane read past them, for its other connections, and later reads that stretch itself.
// It then gets every connection's entries, and passes over the others'.
type overflow struct {
	queuedFrom *event.DeliveryID // nil if it has missed none
	dueFrom    *wal.DueEntry
	reading    bool
}

func (o *overflow) overflowed() bool { return o.queuedFrom != nil || o.dueFrom != nil }

// offer adds an item to a router's list, unless that is full or has missed earlier ones.
func (l *lane) offer(r *router, it item) {
	missed := r.queuedFrom != nil
	if it.scheduled {
		missed = r.dueFrom != nil
	}
	if !missed && r.items.len() < window {
		r.items.push(it)
		return
	}
	l.uncount(it)
	switch e := (wal.DueEntry{Micros: it.dueMicros, ID: it.id}); {
	case it.scheduled && (!missed || e.Compare(*r.dueFrom) < 0):
		r.dueFrom = new(e)
	case !it.scheduled && (!missed || it.id.Compare(*r.queuedFrom) < 0):
		r.queuedFrom = new(it.id)
	}
}

// refillRouter reads on the same terms as refill, so that a router neither floods the lane nor starves in it.
func (l *lane) refillRouter(r *router) {
	if r.reading || r.items.len() >= readSize {
		return
	}
	switch queued, due := r.queuedFrom, r.dueFrom; {
	case due != nil && l.due.len() < readSize:
		r.reading = true
		l.store.Post(true, func(tx *wal.Tx) { l.rereadDue(tx, r, due) })
	case queued != nil && l.fresh.len() < readSize:
		r.reading = true
		l.store.Post(true, func(tx *wal.Tx) { l.rereadQueued(tx, r, queued) })
	}
}

func (l *lane) rereadQueued(tx *wal.Tx, r *router, from *event.DeliveryID) {
	ids, err := tx.Members(wal.Bucket{Class: wal.DeliveriesQueued, Name: l.name}, wal.Span{Low: *from}, readSize)
	l.install(tx, &r.reading, err, func() {
		if r.queuedFrom != from { // it has moved back
			return
		}
		for _, id := range ids {
			r.items.push(item{id: id})
		}
		if r.queuedFrom = nil; len(ids) == readSize {
			r.queuedFrom = new(ids[readSize-1].Next())
		}
	})
}

func (l *lane) rereadDue(tx *wal.Tx, r *router, from *wal.DueEntry) {
	entries, err := tx.Due(l.name, *from, readSize)
	l.install(tx, &r.reading, err, func() {
		if r.dueFrom != from {
			return
		}
		r.dueFrom = nil
		now := l.store.Now()
		for _, e := range entries {
			if e.Due().After(now) { // the lane brings it in its time
				return
			}
			if !e.Routed {
				r.items.push(dueItem(e))
			}
		}
		if len(entries) == readSize {
			r.dueFrom = new(entries[readSize-1].Next())
		}
	})
}
