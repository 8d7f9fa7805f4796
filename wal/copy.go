package wal

import (
	"sync/atomic"

	"holdfast/internal/event"
)

// copyTable spares a delivery that is being sent its reads of the store: the lane's while it has a
// ticket, and otherwise the writer's, which gets a copy of what the lane has read. Without those copies,
// a backlog of 100,000 drains 21% slower (the recovery benchmark).
//
// Deliveries share slots, which can only cost a read.
type copyTable struct {
	committed atomic.Uint64 // how many groups have been
	slots     [1 << copySlotBits]copySlot
}

const copySlotBits = 13

type copySlot struct {
	ticket    atomic.Pointer[ticket]
	copy      atomic.Pointer[deliveryCopy]
	changedIn uint64 // the number of the last group that wrote one of its deliveries; the writer's own
}

// deliveryCopy is of a pending delivery, since retention removes the others without a note.
type deliveryCopy struct {
	event.Delivery
	asOf uint64 // how many groups had been committed before it was read
}

func (c *copyTable) slot(id event.DeliveryID) *copySlot {
	const goldenRatio = 0x9e3779b97f4a7c15
	return &c.slots[(id.Request.Seq+uint64(id.N)<<19)*goldenRatio>>(64-copySlotBits)]
}

// note tells of a write to a delivery.
func (c *copyTable) note(id event.DeliveryID) {
	slot := c.slot(id)
	slot.changedIn = c.committed.Load() + 1
	slot.copy.Store(nil)
}

// current returns a copy of a delivery that nothing has written since, or nil.
func (c *copyTable) current(id event.DeliveryID) *deliveryCopy {
	slot := c.slot(id)
	if known := slot.copy.Load(); known != nil && known.ID == id && slot.changedIn <= known.asOf {
		return known
	}
	return nil
}

// DeliveryToSend is DeliveryOf for a lane, which is about to submit a change to it.
// It returns ErrHealing for one that may have finished, until the rebuild has ended.
func (s *Store) DeliveryToSend(r *event.Request, id event.DeliveryID) (event.Delivery, error) {
	slot := s.copies.slot(id)
	if t := slot.ticket.Load(); t != nil && t.id == id && t.valid() {
		return t.delivery(), nil
	}
	asOf, before := s.copies.committed.Load(), s.engine.Damage()
	d, err := s.DeliveryOf(r, id)
	// A healing may have ended or begun during the read.
	if mayHaveFinished(before, id, true) || mayHaveFinished(s.engine.Damage(), id, true) {
		return event.Delivery{}, ErrHealing
	}
	if d.State == event.Pending {
		slot.copy.Store(&deliveryCopy{d, asOf})
	}
	return d, err
}
