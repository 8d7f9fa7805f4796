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
	byID  map[event.ID]*largeBody
	bytes int64
	freed chan struct{} // closed when room is next freed, if anyone waits
}

type largeBody struct {
	id    event.ID
	size  int64
	users int
	load  func() (*event.Request, error)
}

type requestLoader interface {
	Load(id event.ID, reserve func(*event.Request) error) (*event.Request, error)
}

var errLarge = errors.New("the body is large")

// load returns an item's request with its body. For a large one it waits for room,
// adds that to a lane's share, and returns what to free, even after an error.
func (b *largeBodies) load(
	ctx context.Context, store requestLoader, share *int64, it item,
) (*event.Request, *largeBody, error) {
	id, r := it.ID.Request, it.request
	var size int64
	var err error
	if r != nil {
		size = int64(r.BodySize)
	} else {
		r, size, err = loadIfSmall(store, id)
	}
	if size <= smallBody {
		return r, nil, err
	}
	b.mu.Lock()
	for *share > 0 && *share+size > laneBodyBytes && !b.fits(id, size) {
		r = nil // reading it again costs less than keeping it meanwhile
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		freed := b.freed
		b.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
		b.mu.Lock()
	}
	body := b.use(store, id, size, r)
	*share += size
	b.mu.Unlock()
	r, err = body.load()
	return r, body, err
}

// loadIfSmall returns only the size of a large body, so that nobody waits for room with the store's files pinned.
func loadIfSmall(store requestLoader, id event.ID) (r *event.Request, size int64, err error) {
	r, err = store.Load(id, func(r *event.Request) error {
		if size = int64(r.BodySize); size > smallBody {
			return errLarge
		}
		return nil
	})
	return r, size, err
}

func (b *largeBodies) fits(id event.ID, size int64) bool {
	if b.byID[id] != nil {
		size = 0
	}
	return b.bytes+size <= allBodyBytes
}

// use adds a user to a body. loaded is its request, if the caller has that already.
func (b *largeBodies) use(store requestLoader, id event.ID, size int64, loaded *event.Request) *largeBody {
	if b.byID[id] == nil {
		b.bytes += size
		b.byID[id] = &largeBody{id: id, size: size, load: sync.OnceValues(func() (*event.Request, error) {
			if loaded != nil {
				return loaded, nil
			}
			return store.Load(id, nil)
		})}
	}
	b.byID[id].users++
	return b.byID[id]
}

func (b *largeBodies) free(body *largeBody, share *int64) {
	if body == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	*share -= body.size
	if body.users--; body.users == 0 {
		delete(b.byID, body.id)
		b.bytes -= body.size
	}
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
