package scheduler

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"holdfast/internal/clock"
	"holdfast/wal"
)

// laneBodyBytes bounds the large bodies that one lane has in flight; a larger one goes alone.
const laneBodyBytes = 64 << 20

// item is a lane's note that a delivery wants sending.
type item struct {
	id        wal.DeliveryID
	scheduled bool  // it came from the due index, and not from the queue of first attempts
	dueMicros int64 // if scheduled
	routed    bool  // it need not pass the router
	ticket    *wal.Ticket
	request   *wal.Request // handed over by ingest, to save reading it back
}

func dueItem(e wal.DueEntry) item {
	return item{id: e.ID, scheduled: true, dueMicros: e.Micros, routed: e.Routed}
}

// turn is an item with leave to be attempted.
type turn struct {
	item
	plan  *plan
	probe bool
	cost  time.Duration
}

// lane delivers to one destination. It has no goroutine of its own: whoever
// changes something calls advance, which starts what may start and sets one timer.
type lane struct {
	*Scheduler
	name   string
	plan   atomic.Pointer[plan] // nil when the destination has left, or at shutdown; set under mu
	bodies *semaphore.Weighted
	deaths rate.Sometimes // bounds the log

	mu sync.Mutex
	backlog
	started bool
	pause   pause
	pace    pace
	breaker breaker
	recent  LaneStatus
	// lastDelivered is on the running clock; see pause.running.
	lastDelivered time.Time

	// active holds a delivery, and its order key if any, from its turn until its outcome is stored.
	active   map[wal.DeliveryID]string
	busyKeys map[string]struct{}
	parked   []item // waiting for one of those

	inFlight int
	awaiting int // of inFlight, those waiting for a consumer to ask
	routing  bool
	idle     []chan turn

	timer   clock.Timer
	timerAt time.Duration // an uptime
}

func newLane(s *Scheduler, name string, p pause) *lane {
	return &lane{
		Scheduler: s, name: name, pause: p, bodies: semaphore.NewWeighted(laneBodyBytes),
		deaths: rate.Sometimes{Interval: 10 * time.Second},
		active: map[wal.DeliveryID]string{}, busyKeys: map[string]struct{}{},
	}
}

// adopt switches to another plan, or none, and halts the lane until start.
func (l *lane) adopt(next *plan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.plan.Swap(next); old != nil && (next == nil || next.carrier != old.carrier) {
		l.retire(old.carrier)
		l.breaker.nextProbe, l.pace.nextStart = 0, 0 // the change may be the fix
	}
	if next == nil || !next.Breaker {
		l.breaker.reset()
	}
	l.started = false
	l.forget()
	for _, worker := range l.idle {
		close(worker)
	}
	l.idle = nil
}

func (l *lane) start() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.started = l.plan.Load() != nil
	l.advance()
}

// advance does whatever is possible now. The caller holds mu.
func (l *lane) advance() {
	if !l.started {
		return
	}
	p, now := l.plan.Load(), l.clock.Uptime()
	l.dispatch(p, now)
	l.refill()
	if !l.routing && l.unrouted.len() > 0 {
		l.routing = true
		l.running.Go(l.route)
	}
}

func (l *lane) dispatch(p *plan, now time.Duration) {
	for !l.pause.active() && l.inFlight < l.pace.concurrency(p.Concurrency) {
		probe := l.breaker.open()
		if !probe && !l.hasReady() {
			return
		}
		at := l.pace.readyAt()
		if probe && (!l.breaker.idle || !l.hasReady()) {
			at = max(at, l.breaker.nextProbe)
		}
		if at > now {
			l.wakeAt(at, now)
			return
		}
		if probe {
			l.probe(p, now)
		} else {
			l.begin(p, l.takeReady(), false, now)
		}
	}
}

// begin hands an item to a worker.
func (l *lane) begin(p *plan, it item, probe bool, now time.Duration) {
	if !l.activate(it) {
		return
	}
	l.inFlight++
	p.carrier.users.Add(1)
	t := turn{it, p, probe, l.pace.spend(p.Rate, now)}
	if n := len(l.idle) - 1; n >= 0 {
		l.idle[n] <- t
		l.idle = l.idle[:n]
		return
	}
	turns := make(chan turn, 1)
	turns <- t
	l.running.Go(func() { l.work(turns) })
}

// activate claims a delivery, or parks the item behind whoever has it.
func (l *lane) activate(it item) bool {
	if _, taken := l.active[it.id]; taken {
		it.request = nil
		l.parked = append(l.parked, it)
		return false
	}
	l.active[it.id] = ""
	return true
}

// claimKey keeps two deliveries of one order key from being in flight together,
// which the store alone cannot when an earlier one is retried. It parks the item if the key is busy.
func (l *lane) claimKey(it item, d *wal.Delivery) bool {
	key := d.Connection + "\x00" + d.OrderKey
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, busy := l.busyKeys[key]; busy {
		delete(l.active, it.id)
		it.request = nil
		l.parked = append(l.parked, it)
		return false
	}
	l.busyKeys[key], l.active[it.id] = struct{}{}, key
	return true
}

// release gives up the claim on a delivery.
func (l *lane) release(id wal.DeliveryID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.deactivate(id) {
		l.advance()
	}
}

// deactivate reports whether it unparked anything.
func (l *lane) deactivate(id wal.DeliveryID) bool {
	if key := l.active[id]; key != "" {
		delete(l.busyKeys, key)
	}
	delete(l.active, id)
	parked := l.parked
	l.parked = nil
	for _, it := range parked {
		l.admit(it)
	}
	return len(parked) > 0
}

// putBack gives up the claim on a delivery that still wants sending, after the given delay.
func (l *lane) putBack(it item, delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deactivate(it.id)
	if delay > 0 {
		it.request = nil
		l.admitAt(l.store.Now().Add(delay), it)
	} else {
		l.admit(it)
	}
	l.advance()
}

// settle changes a claimed delivery, and releases it once that is committed.
func (l *lane) settle(tx *wal.Tx, it item, edit func(*wal.Delivery) error) (changed bool) {
	var err error
	// Registered first, so that the claim is gone before the lane hears of a new due time.
	tx.After(func() {
		if err == nil || errors.Is(err, wal.ErrUnchanged) {
			l.release(it.id)
		} else {
			l.giveUp(it, err)
		}
	})
	err = tx.Change(it.id, edit)
	return err == nil
}

// storeRetryDelay is the wait after the store fails to read, as when out of file descriptors.
const storeRetryDelay = 10 * time.Second

// giveUp releases a delivery that the store could not read or change.
func (l *lane) giveUp(it item, err error) {
	if errors.Is(err, wal.ErrNotFound) { // discarded, and already removed
		l.release(it.id)
		return
	}
	l.log.Error("cannot read a delivery, which stays pending", "delivery", it.id, "error", err)
	l.putBack(it, storeRetryDelay)
}

// wakeAt makes sure that tick runs by the given uptime.
func (l *lane) wakeAt(at, now time.Duration) {
	if l.timer != nil {
		if l.timerAt <= at {
			return
		}
		l.timer.Stop()
	}
	var timer clock.Timer
	timer = l.clock.AfterFunc(at-now, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.timer == timer {
			l.timer = nil
		}
		if l.started {
			l.tick()
			l.advance()
		}
	})
	l.timer, l.timerAt = timer, at
}

// wakeBy is wakeAt for a time on the store's clock.
func (l *lane) wakeBy(at time.Time) {
	// Read in this order, a clock that moves in between makes the timer early rather than late.
	now := l.clock.Uptime()
	l.wakeAt(now+min(at.Sub(l.store.Now()), time.Hour), now)
}
