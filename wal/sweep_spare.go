package wal

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"holdfast/internal/event"
)

// spared is the rejected requests that a sweep for room leaves alone. They may be
// the provider's events, never delivered, so another source's backlog must not cost them.
type spared struct {
	retention, limit atomic.Int64
	// requests is every rejected request that was within its retention at the last choice.
	requests map[event.ID]candidate
}

type candidate struct {
	size   int64 // 0 for one that is not worth sparing
	chosen bool
}

// SpareRejected has sweeps keep so many bytes of plausible rejected requests, of all sources
// together, for a whole retention.
func (s *Store) SpareRejected(retention time.Duration, bytes int64) {
	s.sweep.spared.retention.Store(int64(retention))
	s.sweep.spared.limit.Store(bytes)
}

// worthSparing reports whether r may be an event of the provider's that a replay has yet to recover.
func (s *Store) worthSparing(r *event.Request) (bool, error) {
	if r.State != event.Rejected || !r.Plausible || r.BodyDropped {
		return false, nil
	}
	recovered, err := s.Linked(r.ID, event.ID{}, 1)
	return len(recovered) == 0, err
}

// spare reports whether x stays for being spared, and notes that in st.
func (p *sweepPass) spare(x *examined, lastActive time.Time, st *stretch) (bool, error) {
	if !x.ID.Time().After(p.sparedCutoff) {
		return false, nil
	}
	worth, err := p.store.worthSparing(x.Request)
	if err != nil || !worth {
		return false, err
	}
	if !p.chose {
		if err := p.chooseSpared(); err != nil {
			return false, err
		}
	}
	switch c, known := p.store.sweep.spared.requests[x.ID]; {
	case !known: // it came after the choice, so the next pass decides
		st.linger(lastActive)
	case c.chosen:
		lower(&st.spared, x.ID.Time())
	default:
		x.unspared = true
	}
	return !x.unspared, nil
}

// chooseSpared shares out the limit. A stranger can make such requests, so each source is sure of
// an equal part, for its oldest. What one does not need goes to the others.
func (p *sweepPass) chooseSpared() error {
	type demand struct {
		ids   []event.ID
		bytes int64
	}
	s, sp := p.store, &p.store.sweep.spared
	var demands []demand
	requests := map[event.ID]candidate{}
	current := Span{Low: event.DeliveryID{Request: event.FirstID(p.sparedCutoff)}}
	for source := range s.Totals().Sources {
		ids, err := s.RequestIDs(RequestQuery{Sources: []string{source}, State: event.Rejected}, current, math.MaxInt)
		if err != nil {
			return err
		}
		d := demand{ids: ids}
		for _, id := range ids {
			size, err := s.sizeToSpare(id)
			if err != nil {
				return err
			}
			requests[id], d.bytes = candidate{size: size}, d.bytes+size
		}
		demands = append(demands, d)
	}
	slices.SortFunc(demands, func(a, b demand) int { return cmp.Compare(a.bytes, b.bytes) })
	left := sp.limit.Load()
	for i, d := range demands {
		share := left / int64(len(demands)-i)
		for _, id := range d.ids {
			if size := requests[id].size; size <= share {
				requests[id], share, left = candidate{size, true}, share-size, left-size
			} else if sp.requests[id].chosen {
				p.displaced = true
			}
		}
	}
	sp.requests, p.chose = requests, true
	return nil
}

// sizeToSpare reads a request only once.
func (s *Store) sizeToSpare(id event.ID) (int64, error) {
	if c, known := s.sweep.spared.requests[id]; known {
		return c.size, nil
	}
	r, err := s.Request(id)
	if errors.Is(err, ErrNotFound) { // the quarantine has evicted it meanwhile
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	if worth, err := s.worthSparing(r); err != nil || !worth {
		return 0, err
	}
	return r.Size, nil
}
