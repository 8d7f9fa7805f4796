package pull

import (
	"sync"

	"holdfast/internal/clock"
	"holdfast/internal/config"
)

// Queues holds the latest queue of each destination. The zero value is ready to use.
type Queues struct {
	mu     sync.Mutex
	latest map[string]*Queue
}

// Open returns a new queue for dest. It takes the answers to the leases of the one that it replaces too.
func (qs *Queues) Open(dest *config.Destination, clk clock.Clock) *Queue {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q := newQueue(dest, clk)
	if old := qs.latest[dest.Name]; old != nil {
		old.mu.Lock()
		q.replaced, q.lastContact, old.replaced = old, old.lastContact, nil
		old.mu.Unlock()
	}
	if qs.latest == nil {
		qs.latest = map[string]*Queue{}
	}
	qs.latest[dest.Name] = q
	return q
}

// Latest returns nil if the destination has had no queue.
func (qs *Queues) Latest(destination string) *Queue {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	return qs.latest[destination]
}
