package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// gate keeps the engine open while it is being read. Pebble panics if it is closed
// under a read, or read once closed, and a hurried stop leaves readers running.
// A nil gate is always open.
type gate struct {
	mu                sync.RWMutex
	holding, refusing atomic.Bool // see pause
	final             atomic.Bool // whoever has locked it will not open it again
}

// enter waits only for a pause, and never for ever, so reads may nest. If it returns nil, leave must follow.
func (g *gate) enter() error {
	for g != nil && (g.holding.Load() || !g.mu.TryRLock()) {
		if g.final.Load() {
			return ErrClosed
		}
		if g.refusing.Load() {
			return ErrHealing
		}
		time.Sleep(time.Millisecond)
	}
	return nil
}

func (g *gate) leave() {
	if g != nil {
		g.mu.RUnlock()
	}
}

// pause waits until nobody is inside. If no lull comes it holds back new reads, and then refuses
// them, since they may be nested in those that it waits for. If it returns true, resume must follow.
func (g *gate) pause() bool {
	const holdAfter, refuseAfter, giveUpAfter = 100 * time.Millisecond, 3 * maxReadPause, 3 * time.Second
	defer g.holding.Store(false)
	defer g.refusing.Store(false)
	for began := time.Now(); !g.mu.TryLock(); time.Sleep(50 * time.Microsecond) {
		waited := time.Since(began)
		if waited > giveUpAfter {
			return false
		}
		g.holding.Store(waited > holdAfter)
		g.refusing.Store(waited > refuseAfter)
	}
	return true
}

func (g *gate) resume() { g.mu.Unlock() }

// shut lets nobody else in, for good, and waits for those inside.
func (g *gate) shut() {
	g.final.Store(true)
	g.mu.Lock()
}

// withDB calls use inside the gate.
func (e *Engine) withDB(use func(*pebble.DB) error) error {
	if err := e.gate.enter(); err != nil {
		return err
	}
	defer e.gate.leave()
	return use(e.db)
}
