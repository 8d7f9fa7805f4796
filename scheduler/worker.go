package scheduler

import (
	"time"

	"holdfast/internal/event"
	"holdfast/scheduler/transport"
)

// turn is a claimed item that may be sent now.
type turn struct {
	item
	plan  *plan
	probe bool
	cost  time.Duration // to the pace
}

// workers are a lane's goroutines, each known by the channel on which it takes turns.
type workers struct {
	idle     []chan turn
	busy     int
	awaiting int // of the busy, those waiting for a consumer to ask
}

// assign gives t to an idle worker, or else returns the channel for a new one.
func (w *workers) assign(t turn) chan turn {
	w.busy++
	if last := len(w.idle) - 1; last >= 0 {
		w.idle[last] <- t
		w.idle = w.idle[:last]
		return nil
	}
	turns := make(chan turn, 1)
	turns <- t
	return turns
}

func (w *workers) dismissIdle() {
	for _, turns := range w.idle {
		close(turns)
	}
	w.idle = nil
}

// worker makes one attempt at a time. It reuses its memory from one to the next.
type worker struct {
	lane    *lane
	turns   chan turn
	message transport.Message
	attempt attempt
}

// run takes turns until its channel is closed.
func (w *worker) run() {
	l := w.lane
	for t := range w.turns {
		f, attempted := w.try(&t)

		l.mu.Lock()
		if attempted {
			// Both under mu, so that a failed attempt is submitted before the breaker can submit its Revive.
			l.learn(&w.attempt)
			f = l.record(&w.attempt)
		} else if l.pace.refund(t.cost); t.probe {
			l.breaker.missed(l.clock.Uptime() + probeAgainAfter)
		}
		l.finish(t.item, f)
		t.plan.carrier.users.Done()
		l.workers.busy--
		if l.workers.idle = append(l.workers.idle, w.turns); l.window == nil {
			l.workers.dismissIdle()
		}
		l.advance()
		l.mu.Unlock()
		w.message, w.attempt = transport.Message{Request: emptied(w.message.Request)}, attempt{}
	}
}

// try makes an attempt, which it leaves in w.attempt, or else returns the delivery's fate.
func (w *worker) try(t *turn) (f fate, attempted bool) {
	l, p := w.lane, t.plan
	defer l.contain(t.ID, &f)
	if onDemand, ok := p.carrier.Transport.(transport.OnDemand); ok && !l.awaitConsumer(t, onDemand) {
		return fate{next: backNow}, false
	}
	d := &w.attempt.before
	defer l.unload(d)
	if f, goesOn := l.check(p, t.item, d, l.load(p, t.item, d)); !goesOn {
		return f, false
	}
	switch t.connection, t.request = d.Connection, d.request; {
	case !t.passed && d.needsExpressions():
		return fate{next: toRouter}, false
	case d.OrderKey != "" && !l.claimKey(t.item, &d.Delivery):
		return fate{}, false
	}
	return w.send(t, d)
}

func (w *worker) send(t *turn, d *loaded) (_ fate, attempted bool) {
	l, p := w.lane, t.plan
	signer, err := p.signer(d.course.Source)
	if err != nil {
		panic(err) // the delivery's course has shown that there is one
	}
	start, secret := l.clock.Now(), signer.choose(&d.Delivery, d.request)
	if err := l.compose(&w.message, p, signer, secret, d, start); err != nil {
		return l.unreadable(t.ID, err), false
	}
	began := l.clock.Uptime()
	result := p.carrier.Send(p.carrier.ctx, &w.message)
	if result.Unsent {
		return fate{next: backNow}, false
	}
	a, took := &w.attempt, l.clock.Uptime()-began
	a.verdict = classify(&result, &p.Retry, start.Add(took)) // first, as masking may change Retry-After
	result.MaskEchoes(signer.echoes)
	a.plan, a.ended = p, l.store.Now()
	a.record = event.Attempt{
		Start: start, Duration: took, Delay: max(start.Sub(d.waitingSince()), 0),
		Probe: t.probe, TimedOut: p.HTTP && timedOut(&result, took),
		Status: result.Status, Failure: string(result.Failure), Error: result.Detail,
		Headers: result.Headers, Body: result.Body,
	}
	signer.learn(a, d.request, secret)
	return fate{}, true
}

// waitingSince is when d's previous attempt ended, or else when d began.
func (d *loaded) waitingSince() time.Time {
	switch {
	case d.Last.Number > 0:
		return d.Last.Start.Add(d.Last.Duration)
	case d.Replay:
		return d.ChangedAt
	}
	return d.request.ReceivedAt
}

func (l *lane) claimKey(it item, d *event.Delivery) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.claims.takeKey(it, orderKeyOf(d))
}

// awaitConsumer reports whether the turn still stands once a consumer asks.
func (l *lane) awaitConsumer(t *turn, consumer transport.OnDemand) bool {
	l.mu.Lock()
	l.workers.awaiting++
	l.mu.Unlock()
	began := l.clock.Uptime()
	err := consumer.Await(t.plan.carrier.ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.workers.awaiting--
	// Turns that piled up while nobody asked must not go out as one burst above the rate.
	timely := t.cost == 0 || l.clock.Uptime()-began <= paceSlack
	return err == nil && timely && l.plan.Load() == t.plan && !l.pause.active()
}
