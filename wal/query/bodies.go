package query

import (
	"context"
	"errors"
	"runtime/debug"

	"holdfast/internal/event"
	"holdfast/internal/payload"
	"holdfast/wal"
)

// Whatever reads a body for an operator takes a turn first, which bounds their memory
// together. Decoding takes a few times a body's size. Each size has turns of its own,
// so that a small body never waits for a large one.
const (
	smallBody  = 250 << 10
	mediumBody = 2 << 20
)

var (
	smallTurns  = make(chan struct{}, 8)
	mediumTurns = make(chan struct{}, 2)
	largeTurns  = make(chan struct{}, 1)
)

// Turn waits until a body of that size may be held in memory.
// Its holder calls done, and takes no other turn before that.
func Turn(ctx context.Context, size int) (done func(), err error) {
	turns := smallTurns
	if size > mediumBody {
		turns = largeTurns
	} else if size > smallBody {
		turns = mediumTurns
	}
	select {
	case turns <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if size > 4*mediumBody { // or the last one's garbage would stay resident beside it
		debug.FreeOSMemory()
	}
	return func() { <-turns }, nil
}

// WithBody calls use with r and its body, in a turn. use keeps no part of the body.
func WithBody(ctx context.Context, store *wal.Store, r *event.Request, use func(whole *event.Request) error) error {
	size := r.BodySize
	if r.BodyDropped {
		size = 0
	}
	err := withBody(ctx, store, r.ID, size, func(whole *event.Request) error {
		if _, compressed := r.Headers.Lookup("Content-Encoding"); compressed && size <= mediumBody {
			if _, grows := errors.AsType[payload.TooLargeError](payload.Read(&whole.Request, smallBody).Err); grows {
				return errGrows
			}
		}
		return use(whole)
	})
	if errors.Is(err, errGrows) {
		return withBody(ctx, store, r.ID, mediumBody+1, use)
	}
	return err
}

var errGrows = errors.New("the body needs a large turn once it is decoded")

func withBody(ctx context.Context, store *wal.Store, id event.ID, size int, use func(*event.Request) error) error {
	done, err := Turn(ctx, size)
	if err != nil {
		return err
	}
	defer done()
	whole, err := store.Load(id, nil)
	if err != nil {
		return err
	}
	return use(whole)
}
