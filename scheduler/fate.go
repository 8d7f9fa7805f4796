package scheduler

import (
	"context"
	"errors"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

const (
	// storeRetryDelay is the wait after the store fails to read, as when out of file descriptors.
	storeRetryDelay = 10 * time.Second
	// firstStoreRetry is the first wait before an outcome is stored again. It doubles up to storeRetryDelay.
	firstStoreRetry = 100 * time.Millisecond
	// maxUnstored is how many such outcomes make a lane wait, to bound its memory.
	maxUnstored = 512
	// storePatience is how long a stop waits for them.
	storePatience = 3 * time.Second
)

// fate is what is to become of a claimed delivery. Whoever has claimed one ends by handing its fate to finish.
// The zero fate only releases the claim.
type fate struct {
	change   wal.Command // to store before the claim is released
	received time.Time   // of its request, if change records an attempt
	next     next        // if there is no change
}

// next is where an item goes when its claim is released.
type next uint8

const (
	nowhere    next = iota // it is stale, or the store tells the lane of whatever follows
	backNow                // into the window
	backLater              // into the window, after storeRetryDelay
	toRouter               // its expressions have not run
	pastRouter             // they have, and it may be sent as it is
)

// The causes of a death without an attempt.
const (
	causeUnreadable = "stored request is unreadable"
	causeInternal   = "internal error"
)

func dies(id event.DeliveryID, cause, detail string) fate {
	return fate{change: wal.Fail{ID: id, Failure: event.Failure{Cause: cause, Detail: detail}}}
}

// moot reports whether err only says that a delivery has moved on, or has been removed.
func moot(err error) bool { return errors.Is(err, wal.ErrUnchanged) || errors.Is(err, wal.ErrNotFound) }

// mayPass reports whether err is a failure of the store that a later try may not meet.
func mayPass(err error) bool { return err != nil && !moot(err) && !errors.Is(err, wal.ErrDamaged) }

// unreadable returns the fate of a delivery that the store has failed to read.
func (s *services) unreadable(id event.DeliveryID, err error) fate {
	switch {
	case moot(err):
		return fate{}
	case mayPass(err):
		s.log.Error("cannot read a delivery, which stays pending", "delivery", id, "error", err)
		return fate{next: backLater}
	}
	s.log.Error("a stored request is damaged", "delivery", id, "error", err)
	return dies(id, causeUnreadable, err.Error())
}

// finish brings about a fate. The caller holds mu, and then calls advance.
func (l *lane) finish(it item, f fate) {
	if _, holds := f.change.(wal.Hold); holds {
		// Judged under mu, so that a hold reaches the store before a reload releases what is held.
		if l.claims.byID[it.ID].forgotten {
			f = fate{}
		} else {
			l.holdStranded(l.plan.Load())
		}
	}
	if f.change == nil {
		l.release(it, f.next)
		return
	}
	it.request = nil
	l.submit(it, f, firstStoreRetry)
}

// release is the one place where a claim ends. It reports whether anything may have been waiting for that.
func (l *lane) release(it item, then next) bool {
	ended, w := l.claims.release(it.ID), l.window
	if w == nil {
		return false
	}
	// A search for a probe passes over what is claimed, so it must look again.
	if it.drawn && (then == toRouter || then == pastRouter) {
		l.breaker.searchAgain()
	} else if then != nowhere {
		l.breaker.arrived()
	}
	switch {
	case ended.forgotten: // it is read again, and then keeps its place in the order of arrival
	case then == toRouter:
		if w.router(it.connection).sendBack(it); it.drawn {
			l.breaker.missed(l.clock.Uptime() + probeRouteTime)
		}
	case then == pastRouter && (!it.drawn || l.wary()):
		it.passed = true
		if w.admit(it); it.drawn {
			l.breaker.missed(0)
		}
	case it.drawn: // its own entry is still in the window
	case then == backNow:
		w.admit(it)
	case then == backLater:
		w.admitAt(l.now().Add(storeRetryDelay), it)
	}
	for _, waiting := range ended.waiting {
		w.admit(waiting)
	}
	return then != nowhere || len(ended.waiting) > 0 || len(w.routers) > 0
}

// submit stores a fate's change, and then releases the claim. An attempt has been made whether or not the store can
// record it just now. So its outcome is kept, with the claim, and submitted again after the given pause.
func (l *lane) submit(it item, f fate, pause time.Duration) {
	l.store.Submit(f.change, func(after *event.Delivery, err error) {
		_, attempted := f.change.(*wal.RecordAttempt)
		l.mu.Lock()
		switch failed := err != nil && !moot(err); {
		case failed && attempted:
			l.log.Error("cannot store an attempt's outcome yet", "delivery", it.ID, "error", err)
			l.storeLater(pause, func(longer time.Duration) { l.submit(it, f, longer) })
		case failed:
			l.log.Error("cannot change a delivery, which stays pending", "delivery", it.ID, "error", err)
			l.release(it, backLater)
			l.advance()
		case l.release(it, nowhere):
			l.advance()
		}
		l.mu.Unlock()
		if err == nil {
			l.report(after, attempted, f.received)
		}
	})
}

// storeLater keeps a change that the store has failed to make. The caller holds mu.
func (l *lane) storeLater(pause time.Duration, submit func(nextPause time.Duration)) {
	if len(l.unstored) == 0 {
		l.clock.AfterFunc(pause, func() { l.storeAgain() })
	}
	l.unstored = append(l.unstored, func() { submit(min(2*pause, storeRetryDelay)) })
}

// storeAgain submits the kept changes, in their order. It reports whether any delivery is still claimed.
func (l *lane) storeAgain() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, submit := range l.unstored {
		submit()
	}
	l.unstored = nil
	l.advance()
	return len(l.claims.byID) > 0
}

// awaitStored waits until a halted lane's outcomes are with the store. It paces real I/O, so by the real clock.
func (l *lane) awaitStored(ctx context.Context) error {
	for pause := time.Millisecond; l.storeAgain(); pause *= 2 {
		select {
		case <-time.After(pause):
		case <-l.store.Failed():
			return wal.ErrUnavailable
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
