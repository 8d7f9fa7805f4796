package scheduler

import (
	"context"
	"errors"
	"sync"

	"holdfast/internal/event"
)

const (
	// Bodies up to smallBody are bounded well enough by a lane's concurrency.
	smallBody = 64 << 10
	// A lane may always have one larger body in flight, or laneBodyBytes of them, so
	// that no other can hold it up. It has more only while all together are under allBodyBytes.
	laneBodyBytes = 16 << 20
	allBodyBytes  = 64 << 20
)

// largeBodies are the large requests in flight. Lanes that send the same one share a copy.
type largeBodies struct {
	mu    sync.Mutex
	held  map[event.ID]*heldBody
	bytes int64
	freed chan struct{} // closed at the next release, if anyone waits
}

type heldBody struct {
	users int
	load  func() (*event.Request, error)
}

func (b *largeBodies) fits(id event.ID, size int64) bool {
	if b.held[id] != nil {
		size = 0
	}
	return b.bytes+size <= allBodyBytes
}

var errLarge = errors.New("the body is large")

// loadRequest returns an item's request with its body, and a function to call once that is no longer needed.
func (l *lane) loadRequest(p *plan, it item) (r *event.Request, release func(), err error) {
	release = func() {}
	var size int
	if r = it.request; r != nil {
		size = r.BodySize
	} else {
		r, err = l.store.Load(it.id.Request, func(r *event.Request) error {
			if size = r.BodySize; size > smallBody {
				return errLarge // so as not to wait with the store's files pinned
			}
			return nil
		})
	}
	if size <= smallBody {
		return r, release, err
	}
	held, err := l.holdBody(p.carrier.ctx, it.id.Request, int64(size), it.request)
	if err != nil {
		return nil, release, err
	}
	r, err = held.load()
	return r, func() { l.releaseBody(it.id.Request, int64(size)) }, err
}

// holdBody waits for room. loaded is the request, if the caller has it already.
func (l *lane) holdBody(ctx context.Context, id event.ID, size int64, loaded *event.Request) (*heldBody, error) {
	b := &l.largeBodies
	b.mu.Lock()
	for l.bodyBytes > 0 && l.bodyBytes+size > laneBodyBytes && !b.fits(id, size) {
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		freed := b.freed
		b.mu.Unlock()
		loaded = nil // reading it again costs less than keeping it meanwhile
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		b.mu.Lock()
	}
	defer b.mu.Unlock()
	held := b.held[id]
	if held == nil {
		held = &heldBody{load: sync.OnceValues(func() (*event.Request, error) {
			if loaded != nil {
				return loaded, nil
			}
			return l.store.Load(id, nil)
		})}
		b.held[id], b.bytes = held, b.bytes+size
	}
	held.users++
	l.bodyBytes += size
	return held, nil
}

func (l *lane) releaseBody(id event.ID, size int64) {
	b := &l.largeBodies
	b.mu.Lock()
	defer b.mu.Unlock()
	l.bodyBytes -= size
	if b.held[id].users--; b.held[id].users == 0 {
		delete(b.held, id)
		b.bytes -= size
	}
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
