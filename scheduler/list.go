package scheduler

import (
	"slices"
	"sync/atomic"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

// item is a lane's note that a delivery wants sending.
type item struct {
	wal.IndexEntry
	connection string         // "" until it is known
	passed     bool           // a router has found that it may be sent as it is
	drawn      bool           // out of turn, as a probe; its own entry keeps its place
	request    *event.Request // handed over by ingest, to save reading it back
}

// decided reports whether the item need not pass a router.
func (it *item) decided() bool { return it.Routed || it.passed }

// Bodies handed over by ingest are bounded for all lanes together, and a
// lane that does not use them soon lets go, so that it starves no other.
const (
	handoverBytes = 24 << 20
	handoverTime  = time.Second
)

// handover counts the bodies in one window's lists.
type handover struct {
	own int64
	all *atomic.Int64
}

// add counts an item's body, or takes it away if there is no room.
func (h *handover) add(it *item) {
	if it.request == nil {
		return
	}
	cost := handoverCost(it.request)
	h.own += cost
	// One body of any size may pass: reading it back would take the same memory.
	if all := h.all.Add(cost); all > handoverBytes && all > cost {
		h.remove(it)
		it.request = nil
	}
}

func (h *handover) remove(it *item) {
	if it.request != nil {
		cost := handoverCost(it.request)
		h.own -= cost
		h.all.Add(-cost)
	}
}

func handoverCost(r *event.Request) int64 {
	const structures = 1024
	return int64(structures + r.HeadSize() + len(r.Body))
}

// list is a queue of items, whose bodies it counts.
type list struct {
	bodies *handover
	items  []item
	head   int
}

func (q *list) len() int { return len(q.items) - q.head }

func (q *list) all() []item { return q.items[q.head:] }

func (q *list) push(it item) {
	if len(q.items) == cap(q.items) && q.head > len(q.items)/2 {
		q.items, q.head = slices.Delete(q.items, 0, q.head), 0
	}
	q.bodies.add(&it)
	q.items = append(q.items, it)
}

func (q *list) pushFront(items ...item) {
	for i := range items {
		q.bodies.add(&items[i])
	}
	q.items = slices.Insert(q.items, q.head, items...)
}

func (q *list) pop() item {
	it := q.items[q.head]
	q.bodies.remove(&it)
	q.items[q.head] = item{}
	if q.head++; q.len() == 0 {
		q.items, q.head = q.items[:0], 0
	}
	return it
}

func (q *list) dropBodies() {
	for i := q.head; i < len(q.items); i++ {
		q.bodies.remove(&q.items[i])
		q.items[i].request = nil
	}
}
