package scheduler

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"holdfast/internal/clock"
	"holdfast/wal"
)

// lane delivers to one destination, by joining parts that know nothing of each other or of the store. It has no
// goroutine of its own: whoever changes something calls advance, which starts what may start and sets one timer.
type lane struct {
	*services
	name      string
	plan      atomic.Pointer[plan] // nil when the destination has left, or at shutdown; set under mu
	deathLog  rate.Sometimes
	bodyBytes int64 // its share of largeBodies, which guards it

	mu      sync.Mutex
	left    bool    // the destination has left the configuration
	window  *window // nil while the lane is halted
	claims  claims
	breaker breaker
	pace    pace
	pause   pause
	workers workers
	history history

	unstored []func() // see storeLater
	sorting  bool     // see sort
	drawing  bool     // a search for a probe is under way

	timer        clock.Timer
	timerAt      time.Duration // an uptime
	dropBodiesAt time.Duration // the uptime at which waiting items lose their bodies, or 0
}

func newLane(s *services, name string, p pause) *lane {
	l := &lane{services: s, name: name, pause: p, claims: newClaims()}
	l.deathLog.Interval = 10 * time.Second
	return l
}

// adopt switches to another plan, or none, and halts the lane until start.
func (l *lane) adopt(next *plan, left bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.plan.Swap(next)
	if old != nil {
		old.cancel()
	}
	if old != nil && (next == nil || next.carrier != old.carrier) {
		l.retire(old.carrier)
		l.breaker.hurry(l.clock.Uptime()) // the change may be the fix
		l.pace.nextStart = 0
		if !old.sameAddress(next) {
			l.history.Recent = Recent{}
		}
	}
	if next == nil || !next.Breaker {
		l.breaker = breaker{}
	}
	l.left = left
	l.dropWindow()
	l.workers.dismissIdle()
}

// start begins with an empty window, and so reads the indexes from their start.
func (l *lane) start() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.plan.Load(); p != nil {
		l.window = newWindow(l, p.expressions, &l.handedOver)
		l.advance()
	}
}

// reread is for when the indexes have changed behind the window's back.
func (l *lane) reread() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.window; old != nil {
		l.dropWindow()
		l.window = newWindow(l, old.expressions, &l.handedOver)
		l.advance()
	}
}

func (l *lane) dropWindow() {
	if l.window != nil {
		l.window.dropBodies()
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	l.window, l.timer, l.dropBodiesAt = nil, nil, 0
	l.claims.forget()
	l.breaker.arrived() // a search under way is void
}

// hear takes a new entry in either index.
func (l *lane) hear(it item) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !it.Scheduled || it.Untried {
		l.breaker.arrived()
	}
	switch {
	case l.left: // it comes from an attempt or a request that was in flight at the reload
		l.store.Submit(wal.Hold{ID: it.ID}, nil) // if that fails it stays pending, for the next reload to hold
	case l.window == nil:
	case it.Scheduled:
		l.window.scheduled(it.IndexEntry)
	default:
		l.window.queued(it)
	}
	l.advance()
}

// advance does whatever is possible now. The caller holds mu.
func (l *lane) advance() {
	w := l.window
	if w == nil {
		return
	}
	p, now := l.plan.Load(), l.clock.Uptime()
	l.drawProbes(p, now)
	l.dispatch(p, now)
	w.refill()
	l.advanceRouters(p, now)
	if w.bodies.own > 0 && l.dropBodiesAt == 0 {
		l.dropBodiesAt = now + handoverTime
		l.wakeAt(l.dropBodiesAt, now)
	}
}

// dispatch starts as many attempts as the pause, the breaker and the pace allow.
func (l *lane) dispatch(p *plan, now time.Duration) {
	w := l.window
	for !l.pause.active() && l.workers.busy < p.Concurrency && len(l.unstored) < maxUnstored {
		open, hasProbe := l.breaker.open(), w.probes.len() > 0
		if !hasProbe && (open || !w.hasReady() || l.workers.busy >= l.pace.concurrency(p.Concurrency)) {
			return
		}
		if at := l.pace.readyAt(); at > now {
			l.wakeAt(at, now)
			return
		}
		if hasProbe {
			l.begin(turn{item: w.probes.pop(), plan: p, probe: open}, now)
			l.drawProbes(p, now)
		} else {
			l.begin(turn{item: w.takeReady(), plan: p}, now)
		}
	}
}

// begin claims a turn's delivery, and hands it to a worker.
func (l *lane) begin(t turn, now time.Duration) {
	if !l.claims.take(t.item) {
		return
	}
	t.cost = l.pace.spend(t.plan.Rate, now)
	t.plan.carrier.users.Add(1)
	if turns := l.workers.assign(t); turns != nil {
		l.running.Go((&worker{lane: l, turns: turns}).run)
	}
}

// read implements windowOwner. After a failure the cursor stays as it was, and the read is made again later.
func (l *lane) read(c *cursor, install func([]wal.IndexEntry)) {
	w := l.window
	ifCurrent := func(change func()) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.window == w {
			change()
			l.advance()
		}
	}
	l.store.ScanIndexes(l.name, func(entries []wal.IndexEntry, err error) {
		if err == nil {
			ifCurrent(func() { install(entries) })
			return
		}
		l.log.Error("cannot read a destination's queue", "destination", l.name, "error", err)
		again := func() { ifCurrent(func() { c.reading = false }) }
		if !errors.Is(err, wal.ErrHealing) {
			l.clock.AfterFunc(storeRetryDelay, again)
			return
		}
		go func() {
			if l.store.AwaitHealing(context.Background()) {
				again()
			} else {
				l.clock.AfterFunc(storeRetryDelay, again)
			}
		}()
	}, c.beginRead())
}

// now implements windowOwner.
func (l *lane) now() time.Time { return l.store.Now() }

// wakeBy implements windowOwner.
func (l *lane) wakeBy(at time.Time) {
	// Read in this order, a clock that moves in between makes the timer early rather than late.
	now := l.clock.Uptime()
	l.wakeAt(now+min(at.Sub(l.now()), time.Minute), now) // that clock may jump
}

// wakeAt makes sure that the lane looks at the time by the given uptime.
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
		if l.window != nil {
			l.tick()
		}
	})
	l.timer, l.timerAt = timer, at
}

// tick does what the passing of time calls for, and books the next.
func (l *lane) tick() {
	if now := l.clock.Uptime(); l.dropBodiesAt > now {
		l.wakeAt(l.dropBodiesAt, now)
	} else {
		l.window.dropBodies()
		l.dropBodiesAt = 0
	}
	l.window.tick()
	l.advance()
}
