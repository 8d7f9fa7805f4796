package scheduler

import (
	"context"
	"errors"
	"math"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

const (
	// readSize is how many index entries a lane reads at once.
	readSize = 512
	// window bounds each of a lane's lists and its wheel.
	window = 4 * readSize
	// horizon is how far ahead the wheel is filled.
	horizon = time.Minute

	// Bodies handed over by ingest are bounded for all lanes together, and a
	// lane that does not use them soon lets go, so that it starves no other.
	handOverBytes = 24 << 20
	handOverTime  = time.Second
)

var endOfTime = wal.DueEntry{Micros: math.MaxInt64}

// backlog is the part of a lane's two indexes that is in memory. The store's
// writer makes both the reads and the announcements, in one order, so nothing
// falls between them. An entry may be here twice; the second proves stale.
type backlog struct {
	unsorted fifo[item] // on their way to a router, or past; see sort
	fresh    fifo[item] // ready for a first attempt
	due      fifo[item] // ready, from the due index
	probes   fifo[item] // go before all others, and even while the breaker is open
	wheel    wheel[item]
	dueTurn  bool
	routers  map[string]*router // by connection

	// Queued deliveries from nextQueued on are on disk only, unless following.
	nextQueued event.DeliveryID
	following  bool
	// Due entries from nextDue on are on disk only.
	nextDue wal.DueEntry

	readingQueued, readingDue bool
	// epoch voids a read that began before nextQueued or nextDue moved back.
	epoch int
	// generation counts how often the whole window was dropped.
	generation int
	// letGoAt is the uptime at which waiting items lose their bodies; 0 if none has one.
	letGoAt time.Duration
}

// forget drops the window, to be read again from the start.
func (l *lane) forget() {
	l.letGo()
	l.backlog = backlog{epoch: l.epoch + 1, generation: l.generation + 1, readingQueued: l.readingQueued, readingDue: l.readingDue}
	l.parked, l.routers = nil, map[string]*router{}
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
}

func (l *lane) hasReady() bool { return l.fresh.len()+l.due.len() > 0 }

// takeReady alternates, so that neither retries nor new events can starve the other.
func (l *lane) takeReady() item {
	if l.dueTurn = !l.dueTurn; l.fresh.len() == 0 || l.dueTurn && l.due.len() > 0 {
		return l.take(&l.due)
	}
	return l.take(&l.fresh)
}

func (l *lane) take(from *fifo[item]) item {
	it := from.pop()
	l.uncount(it)
	return it
}

// count is for an item that enters the lists. It may lose its body, now or after handOverTime.
func (l *lane) count(it *item) {
	if it.request == nil {
		return
	}
	// One body of any size may pass: reading it back would take the same memory.
	cost := handOverCost(it.request)
	if held := l.handedOver.Add(cost); held > handOverBytes && held > cost {
		l.handedOver.Add(-cost)
		it.request = nil
	} else if l.letGoAt == 0 {
		now := l.clock.Uptime()
		l.letGoAt = now + handOverTime
		l.wakeAt(l.letGoAt, now)
	}
}

func (l *lane) uncount(it item) {
	if it.request != nil {
		l.handedOver.Add(-handOverCost(it.request))
	}
}

func handOverCost(r *event.Request) int64 {
	const structures = 1024
	return int64(structures + r.HeadSize() + len(r.Body))
}

// admit puts an item that is due now on the list where it belongs.
func (l *lane) admit(it item) {
	if !l.started || it.drawn { // it will be read again, or is here already
		return
	}
	switch l.count(&it); {
	case it.routed || len(l.plan.Load().expressions) == 0:
		l.ready(it)
	case it.connection == "" || l.unsorted.len() > 0:
		l.unsorted.push(it)
	default:
		l.assign(it)
	}
}

func (l *lane) ready(it item) {
	if it.scheduled {
		l.due.push(it)
	} else {
		l.fresh.push(it)
	}
}

func (l *lane) admitAt(at time.Time, it item) {
	if l.started {
		l.wheel.add(at, it)
		l.wakeBy(at.Truncate(wheelTick).Add(wheelTick))
	}
}

func (l *lane) letGo() {
	lists := []*fifo[item]{&l.unsorted, &l.fresh, &l.due}
	for _, r := range l.routers {
		lists = append(lists, &r.items)
	}
	for _, list := range lists {
		items := list.all()
		for i := range items {
			l.uncount(items[i])
			items[i].request = nil
		}
	}
	l.letGoAt = 0
}

// tick does what the passing of time calls for, and books the next.
func (l *lane) tick() {
	if now := l.clock.Uptime(); l.letGoAt > now {
		l.wakeAt(l.letGoAt, now)
	} else {
		l.letGo()
	}
	l.wheel.advance(l.store.Now(), l.admit)
	if next, ok := l.wheel.next(); ok {
		l.wakeBy(next)
	}
}

// queued hears of a new delivery.
func (l *lane) queued(t *wal.Ticket, r *event.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.breaker.arrived()
	if l.following && t.ID.Compare(l.nextQueued) >= 0 {
		if l.following = l.fresh.len()+l.unsorted.len() < window; l.following {
			l.nextQueued = t.ID.Next()
			l.admit(item{id: t.ID, connection: t.Route.Connection, ticket: t, request: r})
		}
	}
	l.advance()
}

// scheduled hears of a new due entry.
func (l *lane) scheduled(e wal.DueEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e.Untried {
		l.breaker.arrived()
	}
	if e.Compare(l.nextDue) < 0 && !l.takeDue(e, l.store.Now()) {
		l.nextDue = e
		l.epoch++
	}
	l.advance()
}

// takeDue brings an entry into memory, if it is near enough and there is room.
func (l *lane) takeDue(e wal.DueEntry, now time.Time) bool {
	it := dueItem(e)
	switch wait := e.Due().Sub(now); {
	case l.dueInMemory() >= window: // the wheel empties into that list, so it too must wait
		return false
	case wait <= 0:
		l.admit(it)
	case wait <= horizon && l.wheel.size < window:
		l.admitAt(e.Due(), it)
	default:
		return false
	}
	return true
}

// dueInMemory leaves the unsorted list a window of its own, so that new events cannot crowd out retries.
func (l *lane) dueInMemory() int { return l.due.len() + max(l.unsorted.len()-window, 0) }

// refill asks the writer for more of either index when the lane is running low.
func (l *lane) refill() {
	if !l.following && !l.readingQueued && l.fresh.len()+l.unsorted.len() < readSize {
		l.readingQueued = true
		l.store.Post(true, l.readQueued)
	}
	if l.nextDue == endOfTime || l.readingDue || l.dueInMemory() >= readSize {
		return
	}
	at := l.nextDue.Due()
	if l.wheel.size < window/2 {
		at = at.Add(-horizon / 2)
	}
	if at.After(l.store.Now()) {
		l.wakeBy(at)
		return
	}
	l.readingDue = true
	l.store.Post(true, l.readDue)
}

func (l *lane) readQueued(tx *wal.Tx) {
	l.mu.Lock()
	from, epoch := l.nextQueued, l.epoch
	l.mu.Unlock()
	ids, err := tx.Members(wal.Bucket{Class: wal.DeliveriesQueued, Name: l.name}, wal.Span{Low: from}, readSize)
	l.install(tx, &l.readingQueued, err, func() {
		if epoch != l.epoch {
			return
		}
		for _, id := range ids {
			l.admit(item{id: id})
			l.nextQueued = id.Next()
		}
		l.following = len(ids) < readSize
	})
}

func (l *lane) readDue(tx *wal.Tx) {
	l.mu.Lock()
	from, epoch := l.nextDue, l.epoch
	l.mu.Unlock()
	entries, err := tx.Due(l.name, from, readSize)
	l.install(tx, &l.readingDue, err, func() {
		if epoch != l.epoch {
			return
		}
		now := l.store.Now()
		for _, e := range entries {
			if !l.takeDue(e, now) {
				l.nextDue = e
				return
			}
			l.nextDue = e.Next()
		}
		if len(entries) < readSize {
			l.nextDue = endOfTime
		}
	})
}

// install applies a read once its group is committed, so that nothing is sent on the strength of an unsynced change.
func (l *lane) install(tx *wal.Tx, reading *bool, err error, apply func()) {
	finish := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		*reading = false
		if err == nil && l.started {
			apply()
		}
		l.advance()
	}
	if err == nil {
		tx.After(finish)
		return
	}
	l.log.Error("cannot read a destination's queue", "destination", l.name, "error", err)
	if !errors.Is(err, wal.ErrHealing) {
		l.clock.AfterFunc(storeRetryDelay, finish)
		return
	}
	go func() {
		if l.store.AwaitHealing(context.Background()) {
			finish()
		} else {
			l.clock.AfterFunc(storeRetryDelay, finish)
		}
	}()
}
