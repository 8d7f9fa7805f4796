package pull

import "sync"

// Queues holds the latest queue of each destination. The zero value is ready to use.
type Queues struct {
	mu     sync.Mutex
	latest map[string]*Queue
}

// Put takes a queue that is not in use yet. It will take the answers to the leases of the one that it replaces too.
func (qs *Queues) Put(destination string, q *Queue) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if old := qs.latest[destination]; old != nil {
		old.mu.Lock()
		q.replaced, q.lastContact, old.replaced = old, old.lastContact, nil
		old.mu.Unlock()
	}
	if qs.latest == nil {
		qs.latest = map[string]*Queue{}
	}
	qs.latest[destination] = q
}

// Latest returns nil if the destination has had no queue.
func (qs *Queues) Latest(destination string) *Queue {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	return qs.latest[destination]
}
