package scheduler

import (
	"slices"
	"time"
)

const (
	// roundSize bounds a round. Crossing to a jq process costs far more than a simple expression does.
	roundSize = 64

	firstStall = time.Second
	maxStall   = 30 * time.Second
)

// router is the deliveries that wait for one connection's expressions, in arrival order so that order
// keys are joined in it. It works them off a round at a time (round.go), also while the lane is paused.
// Expressions run nowhere else, so a slow one holds up no other connection.
type router struct {
	connection string
	items      list
	// A router that is windowSize behind lets the window read past its
	// deliveries, for the other connections. These say where it left off.
	queuedCursor, dueCursor cursor

	running bool // a round
	probing bool // it has been given a probe, and has not finished with it

	// After a failure that is no delivery's fault, it stands still until resumeAt, an uptime.
	failure  error
	stall    time.Duration
	resumeAt time.Duration
}

func newRouter(connection string, bodies *handover) *router {
	return &router{
		connection: connection, items: list{bodies: bodies},
		queuedCursor: cursor{atEnd: true}, dueCursor: cursor{atEnd: true},
	}
}

// offer adds an item, unless the list is full or has missed earlier ones.
func (r *router) offer(it item) {
	c := &r.queuedCursor
	if it.Scheduled {
		c = &r.dueCursor
	}
	if c.atEnd && r.items.len() < windowSize {
		r.items.push(it)
	} else {
		c.rewind(it.IndexEntry)
	}
}

// sendBack adds an item that has reached a worker undecided. A probe goes first.
func (r *router) sendBack(it item) {
	if it.Routed = false; it.drawn {
		r.probing = true
		r.items.pushFront(it)
	} else {
		r.items.push(it)
	}
}

// takesProbe is false of a router that would only keep a probe waiting.
func (r *router) takesProbe(now time.Duration) bool { return !r.probing && r.resumeAt <= now }

func (r *router) caughtUp() bool {
	return r.items.len() == 0 && r.queuedCursor.atEnd && r.dueCursor.atEnd
}

func (r *router) beginRound() []item {
	r.running = true
	items := make([]item, min(r.items.len(), roundSize))
	for i := range items {
		items[i] = r.items.pop()
	}
	return items
}

// endRound takes back what the round has not come to. A failure stalls the router, for longer each time.
func (r *router) endRound(rest []item, failure error, now time.Duration) {
	r.items.pushFront(rest...)
	r.running = false
	r.probing = r.probing && slices.ContainsFunc(r.items.all(), func(it item) bool { return it.drawn })
	if r.failure = failure; failure == nil {
		r.stall = 0
		return
	}
	r.stall = min(max(2*r.stall, firstStall), maxStall)
	r.resumeAt = now + r.stall
}
