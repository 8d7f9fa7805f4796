package wal

import (
	"maps"
	"sync/atomic"
	"time"

	"holdfast/internal/event"
)

// spared is the rejected requests that a sweep for room leaves alone. They may be
// the provider's events, never delivered, so another source's backlog must not cost them.
type spared struct {
	retention atomic.Int64
	limit     atomic.Int64 // for each source, since a stranger can make them
	sources   map[string]*sparedOfSource
}

type sparedOfSource struct {
	costs map[event.ID]int64
	total int64
}

// SpareRejected has sweeps keep so many bytes of each source's plausible rejected requests,
// the oldest, for a whole retention.
func (s *Store) SpareRejected(retention time.Duration, bytes int64) {
	s.sweep.spared.retention.Store(int64(retention))
	s.sweep.spared.limit.Store(bytes)
}

// expire returns the time up to which none is spared, and forgets those.
func (sp *spared) expire(s *Store) time.Time {
	cutoff := s.time.Cutoff(time.Duration(sp.retention.Load()))
	for _, source := range sp.sources {
		maps.DeleteFunc(source.costs, func(id event.ID, cost int64) bool {
			expired := !id.Time().After(cutoff)
			if expired {
				source.total -= cost
			}
			return expired
		})
	}
	return cutoff
}

// takes reports whether r, which is within its retention, is spared.
func (sp *spared) takes(r *event.Request) bool {
	if r.State != event.Rejected || !r.Plausible || r.BodyDropped {
		return false
	}
	source := sp.sources[r.Source]
	if source == nil {
		if sp.sources == nil {
			sp.sources = map[string]*sparedOfSource{}
		}
		source = &sparedOfSource{costs: map[event.ID]int64{}}
		sp.sources[requestBucket(r).detached().Name] = source
	}
	if source.costs[r.ID] == 0 && source.total+r.Size <= sp.limit.Load() {
		source.costs[r.ID], source.total = r.Size, source.total+r.Size
	}
	return source.costs[r.ID] > 0
}
