package scheduler

import "time"

// advanceRouters starts each router's next round, if it may have one. The caller holds mu.
func (l *lane) advanceRouters(p *plan, now time.Duration) {
	w := l.window
	if !l.sorting && w.unsorted.len() > 0 {
		l.sorting = true
		l.running.Go(l.sort)
	}
	for _, r := range w.routers {
		switch {
		case r.running:
		case r.resumeAt > now:
			l.wakeAt(r.resumeAt, now)
		case r.caughtUp():
			delete(w.routers, r.connection)
		case r.items.len() > 0 && !l.claims.stopRouter(r.items.all()[0]):
			next, items := &round{lane: l, plan: p, window: w, router: r}, r.beginRound()
			l.running.Go(func() { next.run(items) })
		}
	}
}

// sort finds the connections of items that were read from an index, which does not
// name them, and passes the items on in order. It never waits for a router.
func (l *lane) sort() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for w := l.window; w != nil && w.unsorted.len() > 0; w = l.window {
		// The item stays in the list meanwhile, so that later ones queue behind it.
		first := w.unsorted.all()[0]
		var err error
		if first.connection == "" {
			l.mu.Unlock()
			err = l.findConnection(&first)
			if l.mu.Lock(); l.window != w {
				continue
			}
		}
		it := w.unsorted.pop()
		if it.connection = first.connection; err == nil {
			w.assign(it)
		} else {
			l.setAside(w, it, err)
		}
		// An item that cannot be read for now keeps its place with each connection whose order key it may share.
		for connection, x := range w.expressions {
			if x.ordered && mayPass(err) {
				w.router(connection).offer(it)
			}
		}
		l.advance()
	}
	l.sorting = false
}

func (s *services) findConnection(it *item) error {
	d, err := s.store.Delivery(it.ID)
	it.connection = d.Connection
	return err
}

// setAside deals with an item whose connection could not be read. The caller holds mu.
func (l *lane) setAside(w *window, it item, err error) {
	switch {
	case l.window != w, moot(err):
	case mayPass(err):
		l.log.Error("cannot read a delivery, which stays pending", "delivery", it.ID, "error", err)
		w.admitAt(l.now().Add(storeRetryDelay), it)
	default: // it is damaged, and a worker makes it dead
		w.ready(it)
	}
}
