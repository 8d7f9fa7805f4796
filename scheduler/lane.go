package scheduler

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"holdfast/internal/clock"
	"holdfast/internal/event"
	"holdfast/wal"
)

// item is a lane's note that a delivery wants sending.
type item struct {
	id         event.DeliveryID
	connection string // "" until it is known
	scheduled  bool   // it came from the due index, and not from the queue of first attempts
	dueMicros  int64  // if scheduled
	routed     bool   // it need not pass a router
	drawn      bool   // as a probe, past its router; its own entry keeps its place
	ticket     *wal.Ticket
	request    *event.Request // handed over by ingest, to save reading it back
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
	name      string
	plan      atomic.Pointer[plan] // nil when the destination has left, or at shutdown; set under mu
	left      atomic.Bool          // the destination has left
	deaths    rate.Sometimes       // bounds the log
	bodyBytes int64                // of large bodies in flight; guarded by largeBodies.mu

	mu sync.Mutex
	backlog
	started bool
	pause   pause
	pace    pace
	breaker breaker
	recent  LaneStatus
	// lastDelivered is on the running clock; see pause.running.
	lastDelivered time.Time

	active      map[event.DeliveryID]claim
	busyKeys    map[string]struct{}
	parked      []item // waiting for one of those
	routerWaits bool   // for a claim to end

	inFlight int
	awaiting int // of inFlight, those waiting for a consumer to ask
	sorting  bool
	drawing  bool // a probe
	idle     []chan turn

	timer   clock.Timer
	timerAt time.Duration // an uptime
}

func newLane(s *Scheduler, name string, p pause) *lane {
	return &lane{
		Scheduler: s, name: name, pause: p,
		deaths: rate.Sometimes{Interval: 10 * time.Second},
		active: map[event.DeliveryID]claim{}, busyKeys: map[string]struct{}{},
	}
}

// adopt switches to another plan, or none, and halts the lane until start.
func (l *lane) adopt(next *plan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.plan.Swap(next); old != nil && (next == nil || next.carrier != old.carrier) {
		l.retire(old.carrier)
		l.breaker.hurry(l.clock.Uptime()) // the change may be the fix
		l.pace.nextStart = 0
		if !old.sameAddress(next) {
			l.recent = LaneStatus{}
		}
	}
	if next == nil || !next.Breaker {
		l.breaker = breaker{}
	}
	l.breaker.arrived() // a search under way is void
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
	l.drawProbes(p, now)
	l.dispatch(p, now)
	l.refill()
	if !l.sorting && l.unsorted.len() > 0 {
		l.sorting = true
		l.running.Go(l.sort)
	}
	for _, r := range l.routers {
		l.advanceRouter(p, r, now)
	}
}

func (l *lane) dispatch(p *plan, now time.Duration) {
	for !l.pause.active() && l.inFlight < p.Concurrency {
		open := l.breaker.open()
		if l.probes.len() == 0 && (open || !l.hasReady() || l.inFlight >= l.pace.concurrency(p.Concurrency)) {
			return
		}
		if at := l.pace.readyAt(); at > now {
			l.wakeAt(at, now)
			return
		}
		if l.probes.len() == 0 {
			l.begin(p, l.takeReady(), false, now)
			continue
		}
		l.begin(p, l.probes.pop(), open, now)
		l.drawProbes(p, now)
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
	l.wakeAt(now+min(at.Sub(l.store.Now()), time.Minute), now) // that clock may jump
}
