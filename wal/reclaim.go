package wal

import (
	"context"
	"slices"

	"holdfast/internal/event"
	"holdfast/wal/internal/engine"
)

// garbage is where the sweeps have deleted since the last Reclaim.
type garbage struct {
	bytes    int64
	requests []removedSpan
	keys     []engine.Range
	// survivors is how many bytes were left standing since the last of requests began.
	survivors int64
}

type removedSpan struct {
	low, high event.ID
	spaces    []byte
}

func (g *garbage) passOver(bytes int64) { g.survivors += bytes }

// addRequest starts a new span once the last holds more than maxSurvivors:
// compacting a span takes room for a second copy of what stays in it.
func (g *garbage) addRequest(x *examined, maxSurvivors int64) {
	if n := len(g.requests); n == 0 || g.survivors > maxSurvivors || x.ID.Compare(g.requests[n-1].high) < 0 {
		g.requests = append(g.requests, removedSpan{low: x.ID, spaces: []byte{spaceRequest, spaceDelivery}})
		g.survivors = 0
	}
	span := &g.requests[len(g.requests)-1]
	span.high, g.bytes = x.ID.Next(), g.bytes+x.size
	touch := func(space byte, touched bool) {
		if touched && !slices.Contains(span.spaces, space) {
			span.spaces = append(span.spaces, space)
		}
	}
	touch(spaceBody, !x.BodyKey.IsZero())
	if !x.BodyKey.IsZero() && x.BodyKey.Compare(span.low) < 0 {
		span.low = x.BodyKey
	}
	for i := range x.deliveries {
		touch(spaceOutput, x.deliveries[i].Transformed)
		touch(spaceAttempt, x.deliveries[i].Last.Number > 1)
	}
}

func (g *garbage) addKeys(low, high key, size int64) {
	g.keys, g.bytes = append(g.keys, engine.Range{Start: low, End: high}), g.bytes+size
}

// Reclaim returns the space of what was swept to the disk. Unless urgent, it
// waits until there is enough to be worth rewriting a table for.
func (s *Store) Reclaim(ctx context.Context, urgent bool) error {
	s.engine.Upkeep.Lock()
	defer s.engine.Upkeep.Unlock()
	g := s.sweep.garbage
	if !urgent && g.bytes < s.engine.MemTableSize()/8 {
		return nil
	}
	var ranges []engine.Range
	for _, span := range g.requests {
		for _, space := range span.spaces {
			low, high := newKey(space).request(span.low), newKey(space).request(span.high)
			ranges = append(ranges, engine.Range{Start: low, End: high})
		}
	}
	if err := s.engine.Reclaim(ctx, append(ranges, g.keys...)...); err != nil {
		return err
	}
	s.sweep.garbage = garbage{}
	return nil
}
