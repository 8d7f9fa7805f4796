package wal

import (
	"context"
	"slices"
	"strings"
	"time"

	"holdfast/internal/event"

	"github.com/cockroachdb/pebble/v2"
)

// garbage is where the sweeps have deleted since the last Reclaim.
type garbage struct {
	bytes    int64
	requests []removedSpan
	keys     []pebble.KeyRange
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
		g.requests, g.survivors = append(g.requests, removedSpan{low: x.ID, spaces: []byte{spaceRequest, spaceDelivery}}), 0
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
	g.keys, g.bytes = append(g.keys, pebble.KeyRange{Start: low, End: high}), g.bytes+size
}

// Reclaim returns the space of what was swept to the disk. Unless urgent, it
// waits until there is enough to be worth rewriting a table for.
func (s *Store) Reclaim(ctx context.Context, urgent bool) error {
	s.sweep.mu.Lock()
	defer s.sweep.mu.Unlock()
	g := s.sweep.garbage
	if !urgent && g.bytes < s.memTableSize/8 {
		return nil
	}
	var ranges []pebble.KeyRange
	for _, span := range g.requests {
		for _, space := range span.spaces {
			ranges = append(ranges, pebble.KeyRange{Start: newKey(space).request(span.low), End: newKey(space).request(span.high)})
		}
	}
	err := s.unlessHalted(func() error {
		for _, r := range append(ranges, g.keys...) {
			if err := s.db.Compact(ctx, r.Start, r.End, false); err != nil {
				return err
			}
		}
		defer s.awaitDeletions(ctx)
		return s.dropSwollenLogs()
	})
	if err != nil {
		return err
	}
	s.sweep.garbage = garbage{}
	return nil
}

// awaitDeletions gives Pebble a moment to delete the tables that it has replaced.
// A caller that measured before then would remove more than it needs to.
func (s *Store) awaitDeletions(ctx context.Context) {
	for range 200 {
		if tables := s.db.Metrics().Table; tables.ObsoleteSize+tables.ZombieSize == 0 || ctx.Err() != nil {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// dropSwollenLogs turns over the WALs that a burst of large bodies has grown,
// which Pebble would keep for reuse; see roomyFS.ReuseForWrite.
func (s *Store) dropSwollenLogs() error {
	for range 2 * memTables {
		names, err := s.fs.List(s.storeDir())
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(names, func(name string) bool {
			return strings.HasSuffix(name, logSuffix) && s.swollen(s.fs.PathJoin(s.storeDir(), name))
		}) {
			break
		}
		if err := s.db.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) swollen(log string) bool {
	info, err := s.fs.Stat(log)
	return err == nil && info.Size() > 2*s.memTableSize
}
