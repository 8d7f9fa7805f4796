package wal

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"

	"holdfast/internal/event"

	"github.com/cockroachdb/pebble/v2"
)

// maxUnsettled is how many tables may wait. Pebble sees to any beyond them.
const maxUnsettled = 64

// logEnds holds a key above all the requests, and one above all the bodies, that are in tables.
type logEnds struct{ requests, bodies atomic.Pointer[key] }

func (e *logEnds) start(last event.ID) {
	e.requests.Store(new(requestKey(last).end()))
	e.bodies.Store(new(chunksKey(last).end()))
}

// in returns nil outside the log, and while the store opens.
func (e *logEnds) in(space byte) *key {
	if end := e.slot(space); end != nil {
		return end.Load()
	}
	return nil
}

func (e *logEnds) slot(space byte) *atomic.Pointer[key] {
	switch space {
	case spaceRequest:
		return &e.requests
	case spaceBody:
		return &e.bodies
	}
	return nil
}

// noteFlush picks out the tables that only lengthen the log. One that reaches back,
// with a deletion say, would take all that it spans along if it were moved.
// It is called under a lock of Pebble's, and so must not wait.
func (s *Store) noteFlush(info pebble.FlushInfo) {
	if s.backoffs.flushEnded(info.Err); info.Err != nil {
		return
	}
	for _, table := range info.Output {
		low, high := table.Smallest.UserKey, key(slices.Clone(table.Largest.UserKey)).name("")
		end := s.ends.in(low[0])
		if end == nil || bytes.Compare(high, *end) <= 0 {
			continue
		}
		s.ends.slot(low[0]).Store(&high)
		if bytes.Compare(low, *end) >= 0 {
			select {
			case s.unsettled <- pebble.KeyRange{Start: slices.Clone(low), End: high}:
			default:
			}
		}
	}
}

// settle moves each new table of requests or bodies out of L0 by itself, which
// copies nothing. Left there, such tables are rewritten along with the event index,
// or else pile up until their number has that index compacted at every flush.
func (s *Store) settle(ctx context.Context) {
	for {
		select {
		case table := <-s.unsettled:
			if s.gate.enter() {
				_ = s.db.Compact(ctx, table.Start, table.End, false) // Pebble reports failures itself
				s.gate.leave()
			}
		case <-ctx.Done():
			return
		}
	}
}
