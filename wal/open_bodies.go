package wal

import (
	"bytes"
	"sync"

	"holdfast/internal/event"
)

// openBodies lets a body be read to its end although its request is removed meanwhile. Half
// of it may have been sent on by then, and a snapshot would tie the engine to a slow reader.
type openBodies struct {
	mu    sync.Mutex
	open  map[event.ID]*openBody
	going map[event.ID]bool // removed by a group that is not committed yet
}

type openBody struct {
	readers int
	rescued map[int][]byte // its chunks as they were stored, once it is removed
}

// join reports false for a request that is being removed, which is too late for a rescue.
func (o *openBodies) join(id event.ID) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.going[id] {
		return false
	}
	if o.open == nil {
		o.open = map[event.ID]*openBody{}
	}
	if o.open[id] == nil {
		o.open[id] = &openBody{}
	}
	o.open[id].readers++
	return true
}

func (o *openBodies) leave(id event.ID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.open[id].readers--; o.open[id].readers == 0 {
		delete(o.open, id)
	}
}

// rescued returns a chunk of a removed body, or nil.
func (o *openBodies) rescued(id event.ID, n int) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	if body := o.open[id]; body != nil {
		return body.rescued[n]
	}
	return nil
}

// rescueBody comes before the removal of r's chunks, and hands them to its readers, if it has any.
func (tx *txn) rescueBody(r *event.Request) {
	if r.BodySize <= chunkSize {
		return
	}
	o := &tx.store.sweep.bodies
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.going == nil {
		o.going = map[event.ID]bool{}
	}
	o.going[r.ID] = true
	tx.after(func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.going, r.ID)
	})
	body := o.open[r.ID]
	if body == nil || body.rescued != nil {
		return
	}
	body.rescued = map[int][]byte{}
	for n := 0; n*chunkSize < r.BodySize; n++ {
		_ = tx.get(chunksKey(r.BodyKey).number(uint32(n)), func(value []byte) error { // a reader reports what it misses
			body.rescued[n] = bytes.Clone(value)
			return nil
		})
	}
}
