//go:build linux

package main

import (
	"sync"
	"time"
)

// ledger matches what was acknowledged against what was delivered.
type ledger struct {
	copies int // deliveries that each event needs

	mu     sync.Mutex
	events []event
	tally
}

type event struct {
	sent     time.Duration // since the bench began
	arrivals int32
	acked    bool
}

type tally struct {
	acked, refused, delivered, repeats, corrupt int
	owed                                        int // acknowledged, and not yet delivered
	bodyBytes                                   int64
	lastDelivery                                time.Time
	ackMillis, deliveryMillis                   []float64
}

var origin = time.Now()

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

func (l *ledger) send(at time.Time) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, event{sent: at.Sub(origin)})
	return len(l.events) - 1
}

func (l *ledger) answer(n, size int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bodyBytes += int64(size); !ok {
		l.refused++
		return
	}
	e := &l.events[n]
	e.acked = true
	l.acked++
	l.ackMillis = append(l.ackMillis, millis(time.Since(origin)-e.sent))
	if int(e.arrivals) < l.copies {
		l.owed++
	}
}

func (l *ledger) deliver(n int, intact bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !intact || n < 0 || n >= len(l.events) {
		l.corrupt++
		return
	}
	e := &l.events[n]
	if e.arrivals++; int(e.arrivals) > l.copies {
		l.repeats++
		return
	}
	l.delivered++
	l.lastDelivery = time.Now()
	l.deliveryMillis = append(l.deliveryMillis, millis(l.lastDelivery.Sub(origin)-e.sent))
	if e.acked && int(e.arrivals) == l.copies {
		l.owed--
	}
}

func (l *ledger) snapshot() tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tally
}

// restart begins a new measurement. What is owed stays owed.
func (l *ledger) restart() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally = tally{owed: l.owed, corrupt: l.corrupt}
}

// forgive writes off what is owed, which is to stay undelivered.
func (l *ledger) forgive() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owed = 0
}
