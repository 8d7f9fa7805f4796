package scheduler

import (
	"slices"
	"sync/atomic"
	"time"

	"holdfast/wal"
)

const (
	// windowSize bounds each of a window's lists, and its wheel.
	windowSize = 4 * readSize
	// horizon is how far ahead the wheel is filled.
	horizon = time.Minute
)

// windowOwner is what a window needs from outside. Times are on the store's clock.
type windowOwner interface {
	now() time.Time
	// wakeBy asks for a call of tick.
	wakeBy(time.Time)
	// read begins a read at the cursor, and later gives install what it found.
	read(c *cursor, install func([]wal.IndexEntry))
}

// window is the part of a destination's two indexes that is in memory. The store's
// writer makes both the reads and the announcements, in one order, so nothing
// falls between them. An entry may be here twice; the second proves stale.
//
// An item whose connection has expressions goes to that connection's router before it is ready.
type window struct {
	owner       windowOwner
	expressions map[string]expressions // as in the plan
	bodies      handover

	queuedCursor, dueCursor cursor

	wheel    wheel[item]        // not yet due
	unsorted list               // waiting for their connection to be looked up, or behind one that is
	routers  map[string]*router // by connection; each exists while it has work
	fresh    list               // ready for a first attempt
	due      list               // ready, from the due index
	probes   list               // go before all others, and even while the breaker is open
	dueTurn  bool
}

func newWindow(owner windowOwner, expressions map[string]expressions, allBodies *atomic.Int64) *window {
	w := &window{owner: owner, expressions: expressions, routers: map[string]*router{}}
	w.bodies.all, w.dueCursor.next = allBodies, dueIndex
	for _, q := range [...]*list{&w.unsorted, &w.fresh, &w.due, &w.probes} {
		q.bodies = &w.bodies
	}
	return w
}

// queued hears of a new delivery.
func (w *window) queued(it item) {
	c := &w.queuedCursor
	if !c.atEnd || it.Compare(c.next) < 0 {
		return
	}
	if c.atEnd = w.queuedInMemory() < windowSize; c.atEnd {
		c.next = it.Next()
		w.admit(it)
	}
}

// scheduled hears of a new due entry.
func (w *window) scheduled(e wal.IndexEntry) {
	if w.dueCursor.passed(e) && !w.admitDue(e, w.owner.now()) {
		w.dueCursor.rewind(e)
	}
}

func (w *window) queuedInMemory() int { return w.fresh.len() + w.unsorted.len() }

// dueInMemory leaves the unsorted list a windowSize of its own, so that new events cannot crowd out retries.
func (w *window) dueInMemory() int { return w.due.len() + max(w.unsorted.len()-windowSize, 0) }

// admitDue brings an entry into memory, if it is near enough and there is room.
func (w *window) admitDue(e wal.IndexEntry, now time.Time) bool {
	switch wait := e.Due().Sub(now); {
	case w.dueInMemory() >= windowSize: // the wheel empties into that list, so it too must wait
		return false
	case wait <= 0:
		w.admit(item{IndexEntry: e})
	case wait <= horizon && w.wheel.size < windowSize:
		w.admitAt(e.Due(), item{IndexEntry: e})
	default:
		return false
	}
	return true
}

func (w *window) admitAt(at time.Time, it item) {
	it.request = nil
	w.wheel.add(at, it)
	w.owner.wakeBy(at.Truncate(wheelTick).Add(wheelTick))
}

// admit puts an item that is due now on the list where it belongs.
func (w *window) admit(it item) {
	switch {
	case it.decided() || len(w.expressions) == 0:
		w.ready(it)
	case it.connection == "" || w.unsorted.len() > 0:
		w.unsorted.push(it)
	default:
		w.assign(it)
	}
}

// assign hands an item to its connection's router, if that has expressions.
func (w *window) assign(it item) {
	if _, has := w.expressions[it.connection]; has {
		w.router(it.connection).offer(it)
	} else {
		w.ready(it)
	}
}

// router returns a connection's router, and makes one if need be.
func (w *window) router(connection string) *router {
	if w.routers[connection] == nil {
		w.routers[connection] = newRouter(connection, &w.bodies)
	}
	return w.routers[connection]
}

func (w *window) ready(it item) {
	switch {
	case it.drawn:
		w.probes.push(it)
	case it.Scheduled:
		w.due.push(it)
	default:
		w.fresh.push(it)
	}
}

func (w *window) hasReady() bool { return w.fresh.len()+w.due.len() > 0 }

// takeReady alternates, so that neither retries nor new events can starve the other.
func (w *window) takeReady() item {
	if w.dueTurn = !w.dueTurn; w.fresh.len() == 0 || w.dueTurn && w.due.len() > 0 {
		return w.due.pop()
	}
	return w.fresh.pop()
}

// tick admits what has fallen due.
func (w *window) tick() {
	w.wheel.advance(w.owner.now(), w.admit)
	if next, ok := w.wheel.next(); ok {
		w.owner.wakeBy(next)
	}
}

func (w *window) dropBodies() {
	for _, q := range [...]*list{&w.unsorted, &w.fresh, &w.due, &w.probes} {
		q.dropBodies()
	}
	for _, r := range w.routers {
		r.items.dropBodies()
	}
}

// refill reads more of either index wherever the window is running low.
func (w *window) refill() {
	if c := &w.queuedCursor; c.wantsRead() && w.queuedInMemory() < readSize {
		w.owner.read(c, func(entries []wal.IndexEntry) {
			c.endRead(entries, func(e wal.IndexEntry) bool {
				w.admit(item{IndexEntry: e})
				return true
			})
		})
	}
	if w.dueCursor.wantsRead() && w.dueInMemory() < readSize {
		w.refillDue()
	}
	for _, r := range w.routers {
		// On the same terms as above, so that a router neither floods the lane nor starves in it.
		if r.items.len() < readSize && w.fresh.len() < readSize {
			w.refillRouter(r, &r.queuedCursor)
		}
		if r.items.len() < readSize && w.due.len() < readSize {
			w.refillRouter(r, &r.dueCursor)
		}
	}
}

func (w *window) refillDue() {
	at := w.dueCursor.next.Due()
	if w.wheel.size < windowSize/2 {
		at = at.Add(-horizon / 2)
	}
	if at.After(w.owner.now()) {
		w.owner.wakeBy(at)
		return
	}
	w.owner.read(&w.dueCursor, func(entries []wal.IndexEntry) {
		now := w.owner.now()
		w.dueCursor.endRead(entries, func(e wal.IndexEntry) bool { return w.admitDue(e, now) })
	})
}

// refillRouter reads a stretch that r has missed. r gets every connection's entries, and passes over the others'.
func (w *window) refillRouter(r *router, c *cursor) {
	if !c.wantsRead() {
		return
	}
	w.owner.read(c, func(entries []wal.IndexEntry) {
		now := w.owner.now()
		// The window's own cursor brings the rest in their time.
		entries = slices.DeleteFunc(entries, func(e wal.IndexEntry) bool { return e.Scheduled && e.Due().After(now) })
		c.endRead(entries, func(e wal.IndexEntry) bool {
			if !e.Routed {
				r.items.push(item{IndexEntry: e})
			}
			return true
		})
	})
}
