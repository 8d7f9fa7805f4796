package scheduler

import (
	"cmp"
	"time"
)

const (
	firstStall = time.Second
	maxStall   = 30 * time.Second
)

// router runs one connection's expressions, in arrival order so that order keys are joined
// in it. It exists while it has work, also when the lane is paused. The lane's mu guards it.
type router struct {
	connection string
	items      fifo[item]
	overflow
	running bool

	// After a failure that is no delivery's fault, it stands still until resumeAt, an uptime.
	failure  error
	stall    time.Duration
	resumeAt time.Duration
}

// router returns a connection's router, and makes one if need be. The caller holds mu.
func (l *lane) router(connection string) *router {
	if l.routers[connection] == nil {
		l.routers[connection] = &router{connection: connection}
	}
	return l.routers[connection]
}

// advanceRouter starts r's next round, if it may have one.
func (l *lane) advanceRouter(p *plan, r *router, now time.Duration) {
	l.refillRouter(r)
	switch {
	case r.running:
	case r.resumeAt > now:
		l.wakeAt(r.resumeAt, now)
	case r.items.len() == 0:
		if !r.overflowed() {
			delete(l.routers, r.connection)
		}
	case l.mustWait(r.items.all()[0]):
		l.routerWaits = true
	default:
		r.running = true
		items := make([]item, min(r.items.len(), roundSize))
		for i := range items {
			items[i] = l.take(&r.items)
		}
		l.running.Go(func() { l.route(p, r, items) })
	}
}

// mustWait holds a router at a delivery that a probe has claimed, or that was
// claimed before a reload, since those behind it could otherwise join its order key first.
func (l *lane) mustWait(it item) bool { return it.connection != "" && l.active[it.id].undecided }

// route does one round. What is left undecided returns to the front of r's list.
func (l *lane) route(p *plan, r *router, items []item) {
	next := round{lane: l, plan: p, router: r}
	rest, readErr := next.gather(items)
	undecided, jqErr := next.decide()

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, it := range undecided {
		l.deactivate(it.id)
	}
	r.running = false
	if l.routers[r.connection] == r { // or else the window has been dropped
		l.giveBack(r, append(undecided, rest...))
		if err := cmp.Or(jqErr, readErr); err != nil {
			l.backOff(r, err)
		} else {
			r.failure, r.stall = nil, 0
		}
	}
	l.advance()
}

func (l *lane) giveBack(r *router, items []item) {
	for i := range items {
		l.count(&items[i])
	}
	r.items.pushFront(items)
}

// backOff stalls a router, for longer each time. The caller holds mu.
func (l *lane) backOff(r *router, err error) {
	r.failure, r.stall = err, min(max(2*r.stall, firstStall), maxStall)
	r.resumeAt = l.clock.Uptime() + r.stall
	l.log.Error("cannot run a connection's expressions; its deliveries stay pending", "connection", r.connection, "error", err)
}

// stall is backOff for whoever has claimed one of the router's deliveries.
func (l *lane) stall(it item, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.active[it.id].generation == l.generation {
		l.backOff(l.router(it.connection), err)
	}
}

// startOver drops the window, and with it every order key that is not yet stored, and stalls one connection.
func (l *lane) startOver(connection string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forget()
	r := l.router(connection)
	r.stall = storeRetryDelay / 2 // the whole window is read again each time
	l.backOff(r, err)
}

// Stalls returns, by connection, why expressions cannot be run for a destination.
func (s *Scheduler) Stalls(destination string) map[string]error {
	stalls := map[string]error{}
	if l := s.lane(destination); l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		for connection, r := range l.routers {
			if r.failure != nil {
				stalls[connection] = r.failure
			}
		}
	}
	return stalls
}
