package scheduler

import (
	"errors"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

// claim is a lane's hold on a delivery, from its turn until its outcome is stored.
type claim struct {
	key        string // of its order, once it is about to be sent
	generation int    // of the backlog that it was taken from
	undecided  bool   // it was not routed when it was taken, so it may yet join any key
}

// activate claims a delivery, or parks the item behind whoever has it.
func (l *lane) activate(it item) bool {
	if _, taken := l.active[it.id]; taken {
		it.request = nil
		l.parked = append(l.parked, it)
		return false
	}
	l.active[it.id] = claim{generation: l.generation, undecided: !it.routed}
	return true
}

// claimKey keeps two deliveries of one order key from being in flight together,
// which the store alone cannot when an earlier one is retried. It parks the item if the key is busy.
func (l *lane) claimKey(it item, d *event.Delivery) bool {
	key := orderKey(d)
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, busy := l.busyKeys[key]; busy {
		delete(l.active, it.id)
		it.request = nil
		l.parked = append(l.parked, it)
		return false
	}
	l.busyKeys[key], l.active[it.id] = struct{}{}, claim{key: key, generation: l.active[it.id].generation}
	return true
}

func orderKey(d *event.Delivery) string { return d.Connection + "\x00" + d.OrderKey }

// claimed reports whether a delivery, or another of its order key, has its turn, or its router is stalled.
func (l *lane) claimed(d *event.Delivery) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, active := l.active[d.ID]
	_, busy := l.busyKeys[orderKey(d)]
	r := l.routers[d.Connection]
	return active || busy || !d.Routed && r != nil && r.resumeAt > l.clock.Uptime()
}

// release gives up the claim on a delivery.
func (l *lane) release(id event.DeliveryID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.deactivate(id) {
		l.advance()
	}
}

// deactivate reports whether anything may have been waiting for the claim.
func (l *lane) deactivate(id event.DeliveryID) bool {
	if key := l.active[id].key; key != "" {
		delete(l.busyKeys, key)
	}
	delete(l.active, id)
	parked := l.parked
	l.parked = nil
	for _, it := range parked {
		l.admit(it)
	}
	waited := len(parked) > 0 || l.routerWaits
	l.routerWaits = false
	return waited
}

// forgotten reports whether the window has been dropped since a delivery was claimed.
func (l *lane) forgotten(id event.DeliveryID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.active[id].generation != l.generation
}

// putBack gives up the claim on a delivery that still wants sending, after the given delay.
func (l *lane) putBack(it item, delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	forgotten := l.active[it.id].generation != l.generation
	l.deactivate(it.id)
	l.breaker.arrived() // a search passes over what is claimed
	switch {
	case forgotten: // it is read again, and then keeps its place in the order of arrival
	case delay > 0:
		it.request = nil
		l.admitAt(l.store.Now().Add(delay), it)
	default:
		l.admit(it)
	}
	l.advance()
}

// settle changes a claimed delivery, and releases it once that is committed.
func (l *lane) settle(tx *wal.Tx, it item, known *wal.Copy, edit func(*event.Delivery) error) (err error) {
	// Registered first, so that the claim is gone before the lane hears of a new due time.
	tx.After(func() {
		if err == nil || errors.Is(err, wal.ErrUnchanged) {
			l.release(it.id)
		} else {
			l.giveUp(it, err)
		}
	})
	return tx.ChangeKnown(it.id, known, edit)
}

// storeRetryDelay is the wait after the store fails to read, as when out of file descriptors.
const storeRetryDelay = 10 * time.Second

// mayPass reports whether err is a failure of the store that a later try may not meet.
func mayPass(err error) bool {
	return err != nil && !errors.Is(err, wal.ErrUnchanged) && !errors.Is(err, wal.ErrNotFound) && !errors.Is(err, wal.ErrDamaged)
}

// giveUp releases a delivery that the store could not read or change.
func (l *lane) giveUp(it item, err error) {
	if errors.Is(err, wal.ErrNotFound) { // discarded, and already removed
		l.release(it.id)
		return
	}
	l.log.Error("cannot read a delivery, which stays pending", "delivery", it.id, "error", err)
	l.putBack(it, storeRetryDelay)
}
