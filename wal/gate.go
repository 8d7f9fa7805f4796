package wal

import (
	"sync"
	"sync/atomic"
	"time"
)

// gate keeps the engine open while it is being read. Pebble panics if it is closed
// under a read, or read once closed, and a hurried stop leaves readers running.
// A nil gate is always open.
type gate struct {
	mu    sync.RWMutex
	final atomic.Bool // whoever has locked it will not open it again
}

// enter waits only during a pause, when nobody is inside, so reads may nest. If it returns true, leave must follow.
func (g *gate) enter() bool {
	for g != nil && !g.mu.TryRLock() {
		if g.final.Load() {
			return false
		}
		time.Sleep(time.Millisecond)
	}
	return true
}

func (g *gate) leave() {
	if g != nil {
		g.mu.RUnlock()
	}
}

// pause waits for a moment when nobody is inside. If it returns true, resume must follow.
func (g *gate) pause(patience time.Duration) bool {
	for began := time.Now(); !g.mu.TryLock(); time.Sleep(50 * time.Microsecond) {
		if time.Since(began) > patience {
			return false
		}
	}
	return true
}

func (g *gate) resume() { g.mu.Unlock() }

// shut lets nobody else in, for good, and waits for those inside.
func (g *gate) shut() {
	g.final.Store(true)
	g.mu.Lock()
}
