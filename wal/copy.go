package wal

import (
	"sync/atomic"

	"holdfast/internal/event"
)

// Copy is a delivery as it once stood. While it is current, it spares the writer reading it again.
type Copy struct {
	event.Delivery
	asOf uint64 // how many groups had been committed before it was read
}

const changeSlotBits = 14

// changeMarks tell whether a Copy is current. Deliveries share slots, which can only make one seem stale.
type changeMarks struct {
	committed atomic.Uint64               // groups
	changedIn [1 << changeSlotBits]uint64 // the number of a group; the writer's own
}

func (m *changeMarks) slot(id event.DeliveryID) *uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	return &m.changedIn[(id.Request.Seq+uint64(id.N)<<19)*goldenRatio>>(64-changeSlotBits)]
}

func (m *changeMarks) note(id event.DeliveryID) { *m.slot(id) = m.committed.Load() + 1 }

// current is for pending deliveries alone, since retention removes the others without a mark.
func (m *changeMarks) current(c *Copy) bool {
	return c.State == event.Pending && *m.slot(c.ID) <= c.asOf
}

// Copy returns one of r's deliveries as it stands. t is its ticket, or nil.
func (s *Store) Copy(r *event.Request, id event.DeliveryID, t *Ticket) (c Copy, err error) {
	c.asOf = s.marks.committed.Load()
	if t != nil && t.valid() {
		c.Delivery = t.delivery()
	} else {
		c.Delivery, err = s.DeliveryOf(r, id)
	}
	return c, err
}
