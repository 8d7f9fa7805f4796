package wal

import "sync"

// gate keeps the engine open while it is being read. Pebble panics if it is closed
// under a read, or read once closed, and a hurried stop leaves readers running.
// A nil gate is always open.
type gate struct{ mu sync.RWMutex }

// enter never waits, so reads may nest. If it returns true, leave must follow.
func (g *gate) enter() bool { return g == nil || g.mu.TryRLock() }

func (g *gate) leave() {
	if g != nil {
		g.mu.RUnlock()
	}
}

// shut lets nobody else in, for good, and waits for those inside.
func (g *gate) shut() { g.mu.Lock() }
