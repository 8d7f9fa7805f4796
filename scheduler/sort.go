package scheduler

import (
	"errors"

	"holdfast/internal/event"
	"holdfast/wal"
)

// sort finds the connections of items that were read from an index, which does not
// name them, and passes the items on in order. It never waits for a router.
func (l *lane) sort() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.unsorted.len() > 0 {
		// The item stays in the list meanwhile, so that later ones queue behind it.
		first, generation := l.unsorted.all()[0], l.generation
		var err error
		if first.connection == "" {
			l.mu.Unlock()
			var d event.Delivery
			d, err = l.store.Delivery(first.id)
			first.connection = d.Connection
			if l.mu.Lock(); generation != l.generation {
				continue
			}
		}
		it := l.unsorted.pop()
		if it.connection = first.connection; err == nil {
			l.assign(it)
		} else {
			l.setAside(it, err)
			l.guardOrder(it, err)
		}
		l.advance()
	}
	l.sorting = false
}

// assign hands an item to its connection's router, if that has expressions.
func (l *lane) assign(it item) {
	if _, has := l.plan.Load().expressions[it.connection]; has {
		l.offer(l.router(it.connection), it)
	} else {
		l.ready(it)
	}
}

// setAside deals with an item whose connection could not be read. The caller holds mu.
func (l *lane) setAside(it item, err error) {
	switch {
	case errors.Is(err, wal.ErrDamaged) && l.started: // a worker makes it dead
		l.ready(it)
	case mayPass(err):
		l.log.Error("cannot read a delivery, which stays pending", "delivery", it.id, "error", err)
		l.admitAt(l.store.Now().Add(storeRetryDelay), it)
	}
}

// guardOrder keeps such an item's place with each connection that has order keys, as it may be theirs.
func (l *lane) guardOrder(it item, err error) {
	for connection, x := range l.plan.Load().expressions {
		if x.ordered && mayPass(err) {
			l.offer(l.router(connection), it)
		}
	}
}
