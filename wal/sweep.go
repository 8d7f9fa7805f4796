package wal

import (
	"context"
	"hash/maphash"
	"time"

	"holdfast/internal/event"
)

// The sweep walks the log once, oldest first, and remembers what it had to
// leave as stretches. A stretch is read again only when the indexes show that
// something in it has moved, or a finished request in it has come of age. None
// of this is stored: a restart costs one more reading of what was left.
const (
	stretchSize = 1024
	// trustCountFor bounds how long an unchanged count passes for an unchanged bucket.
	trustCountFor = 10 * time.Minute
)

// sweepState is guarded by the engine's Upkeep.
type sweepState struct {
	seed      maphash.Seed
	stretches []stretch
	frontier  event.ID // nothing from here on has been read
	eventKeys key
	garbage   garbage
	spared    spared
	bodies    openBodies // under a lock of its own
}

func (w *sweepState) hash(b []byte) uint64 { return maphash.Bytes(w.seed, b) }

// stretch is a part of the log, from low up to but not including high, that still holds requests.
type stretch struct {
	low, high event.ID
	kept      int
	unread    bool      // nothing is known of it
	earliest  time.Time // the least lastActive of its finished requests, if it has any
	spared    time.Time // the earliest arrival of those that are spared, if any is
	pins      map[bucket]*pins
}

// pins stands for a stretch's members of one indexed bucket.
type pins struct {
	digest    uint64
	count     int64 // of the whole bucket, at checkedAt
	checkedAt time.Time
}

func (st *stretch) pin(b bucket, digest uint64) {
	if st.pins == nil {
		st.pins = map[bucket]*pins{}
	}
	if p := st.pins[b]; p != nil {
		*p = pins{digest: p.digest + digest}
		return
	}
	st.pins[b.detached()] = &pins{digest: digest}
}

func (st *stretch) linger(lastActive time.Time) { lower(&st.earliest, lastActive) }

// lower moves least down to t. Either may be zero for none.
func lower(least *time.Time, t time.Time) {
	if !t.IsZero() && (least.IsZero() || t.Before(*least)) {
		*least = t
	}
}

// appendStretch drops an empty stretch and joins small ones, so that their number follows what is kept.
func appendStretch(list []stretch, st stretch) []stretch {
	if st.kept == 0 && !st.unread {
		return list
	}
	if len(list) == 0 || st.unread || list[len(list)-1].unread || list[len(list)-1].kept+st.kept > stretchSize {
		return append(list, st)
	}
	last := &list[len(list)-1]
	last.high, last.kept = st.high, last.kept+st.kept
	last.linger(st.earliest)
	lower(&last.spared, st.spared)
	for b, p := range st.pins {
		last.pin(b, p.digest)
	}
	return list
}

// Swept is what a sweep did.
type Swept struct {
	Read    int   // requests
	Removed int   // requests
	Bytes   int64 // roughly what Reclaim can now return to the disk
	// Unspared counts, by source, the removed requests that SpareRejected had no room for.
	Unspared map[string]int
}

// Sweep removes, in order of arrival, the finished requests to which nothing
// has happened for age, until they add up to about limit bytes. A request is
// finished unless it is unrouted or conflicting, or has a pending or dead delivery.
func (s *Store) Sweep(ctx context.Context, age time.Duration, limit int64) (Swept, error) {
	w := &s.sweep
	s.engine.Upkeep.Lock()
	defer s.engine.Upkeep.Unlock()
	if s.engine.Damage() != nil { // until the rebuild ends, an unfinished request may look finished
		return Swept{}, nil
	}
	pass := sweepPass{store: s, now: s.Now(), cutoff: s.time.Cutoff(age), limit: limit}
	pass.Unspared = map[string]int{}
	pass.sparedCutoff = s.time.Cutoff(time.Duration(w.spared.retention.Load()))

	var err error
	for _, st := range w.stretches {
		if err == nil && !st.unread && pass.Bytes < limit {
			st.unread, err = pass.stale(&st)
		}
		if err == nil && st.unread {
			var done bool
			if st.low, done, err = pass.read(ctx, st.low, st.high); done {
				continue
			}
		}
		pass.left = appendStretch(pass.left, st)
	}
	if err == nil {
		w.frontier, _, err = pass.read(ctx, w.frontier, event.FirstID(pass.cutoff.Add(time.Millisecond)))
	}
	w.stretches = pass.left
	for i := range w.stretches {
		if st := &w.stretches[i]; pass.displaced && !st.spared.IsZero() {
			st.unread = true
		}
	}
	return pass.Swept, err
}

type sweepPass struct {
	Swept
	store        *Store
	now, cutoff  time.Time // on the store's clock
	sparedCutoff time.Time
	limit        int64
	left         []stretch
	chose        bool // which requests to spare
	displaced    bool // that choice left out some that were spared before
}

// read sweeps from low towards high, and returns how far it got.
func (p *sweepPass) read(ctx context.Context, low, high event.ID) (next event.ID, done bool, err error) {
	for p.Bytes < p.limit {
		if err := ctx.Err(); err != nil {
			return low, false, err
		}
		batch, err := p.examine(low, high)
		if err != nil || len(batch) == 0 {
			return low, err == nil, err
		}
		st, err := p.remove(batch)
		if err != nil {
			return low, false, err
		}
		p.left, low = appendStretch(p.left, st), st.high
	}
	return low, false, nil
}

// stale reports whether st may hold something to remove. It reads indexes at most.
func (p *sweepPass) stale(st *stretch) (bool, error) {
	if !st.earliest.IsZero() && !st.earliest.After(p.cutoff) ||
		!st.spared.IsZero() && !st.spared.After(p.sparedCutoff) {
		return true, nil
	}
	for b, pinned := range st.pins {
		count := p.store.tallies.get(b).n
		if count == pinned.count && p.now.Sub(pinned.checkedAt) < trustCountFor {
			continue
		}
		var digest uint64
		low, high := event.DeliveryID{Request: st.low}, event.DeliveryID{Request: st.high}
		for row, err := range p.store.scan(b.member(low), b.member(high), false) {
			if err != nil {
				return false, err
			}
			digest += p.store.sweep.hash(row.key)
		}
		if digest != pinned.digest {
			return true, nil
		}
		pinned.count, pinned.checkedAt = count, p.now
	}
	return false, nil
}
