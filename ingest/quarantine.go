package ingest

import (
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

// rerankAfter is how long the requests in a quarantine keep their ranks while more senders become known.
const rerankAfter = 10 * time.Minute

// quarantine decides which of one source's rejected requests are kept. It mirrors
// those in the store, and reads them again whenever something else has removed any.
type quarantine struct {
	size int64

	mu        sync.Mutex
	throttle  throttle
	kept      [ranks]cluster
	readAt    time.Time // zero when kept must be read again
	knownThen int       // the size of knownSenders at that time
}

func newQuarantine(size int64) *quarantine {
	return &quarantine{size: size, throttle: newThrottle(size)}
}

// label notes the event that a rejected request says it is, so that it can be found.
// That proves nothing, and takes no dedupe key.
func (src *source) label(r *event.Request) {
	sent := r.Request
	if _, compressed := sent.Headers.Lookup("Content-Encoding"); compressed {
		sent.Body = nil // a stranger must not make Holdfast expand anything
	}
	found := src.Verifier.Identify(&sent)
	r.EventID, r.EventType = found.EventID, found.EventType
}

// keepRejected keeps what it can of a rejected request, and sets the result's ID, Kept, Dropped and PushedOut.
func (s *Server) keepRejected(src *source, r *event.Request, result *Result) error {
	result.Dropped = true
	if err := s.store.Healthy(); err != nil {
		return err
	}
	q, now, whole := src.quarantine, s.steady(), !r.BodyDropped
	if whole {
		r.BodySize = len(r.Body)
	}
	src.label(r)
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := s.refreshQuarantine(src, now); err != nil {
		return err
	}
	// Only strangers are throttled; a source without a URL hears from none.
	throttled, own := src.Path != "", s.known.rankOf(src, r)
	p := q.place(r, own, throttled, now)
	if p == nil && len(r.Body) > 0 {
		r.Body, r.BodyDropped = nil, true
		p = q.place(r, own, throttled, now)
	}
	if p == nil {
		return nil
	}
	err := s.store.RemoveRejected(p.victims)
	if err == nil {
		err = s.store.Append(r, wal.Admission{Quarantine: q.size})
	}
	if err != nil {
		q.readAt = time.Time{}
		return err
	}
	p.request.id = r.ID
	result.Kept = !r.BodyDropped
	result.ID, result.Dropped, result.PushedOut = r.ID, whole && r.BodyDropped, p.plausibleVictims
	return nil
}

func (q *quarantine) bytes() (sum int64) {
	for i := range q.kept {
		sum += q.kept[i].bytes
	}
	return sum
}

// refreshQuarantine needs the lock of src's quarantine.
func (s *Server) refreshQuarantine(src *source, now time.Time) error {
	s.known.recall(s.store, s.sources.Load())
	q, known := src.quarantine, s.known.size(src)
	ranksStale := known != q.knownThen && (q.knownThen == 0 || now.Sub(q.readAt) >= rerankAfter)
	if !q.readAt.IsZero() && !ranksStale && q.bytes() == s.store.SourceTotals(src.Name).QuarantineBytes {
		return nil
	}
	rejected := wal.RequestQuery{Sources: []string{src.Name}, State: event.Rejected}
	ids, err := s.store.RequestIDs(rejected, wal.Span{}, math.MaxInt)
	if err != nil {
		return err
	}
	q.readAt, q.kept = time.Time{}, [ranks]cluster{}
	for _, id := range ids {
		if r, err := s.store.Request(id); err == nil {
			q.kept[s.known.rankOf(src, r)].add(traitsOf(r), r.ID, wal.QuarantineCost(r))
		} else if !errors.Is(err, wal.ErrNotFound) {
			return err
		}
	}
	q.readAt, q.knownThen = now, known
	return nil
}

// placement is a new request in the quarantine, and those that have made way for it.
type placement struct {
	request          *cluster
	victims          []event.ID
	plausibleVictims int
}

// place takes r in, or changes nothing and returns nil: if r would be among the first to go, or is one of a flood.
func (q *quarantine) place(r *event.Request, own rank, throttled bool, now time.Time) *placement {
	traits, cost := traitsOf(r), wal.QuarantineCost(r)
	limit := q.throttle.of(own)
	bytes, requests := q.kept[own].crowding(traits)
	if int64(len(r.Body)) > q.size/2 {
		return nil // no one body may push out most of the others
	}
	if throttled && !limit.allows(now, cost+min(bytes, q.size), 1+min(requests, rejectedBurst)) {
		return nil // the more of its kind are kept, the more of the limit it must leave to others
	}
	p := &placement{request: q.kept[own].add(traits, event.ID{}, cost)}
	type removal struct {
		request *cluster
		cost    int64
	}
	var removals []removal
	for p.request.bytes > 0 && q.bytes() > q.size {
		lowest := slices.IndexFunc(q.kept[:], func(g cluster) bool { return g.bytes > 0 })
		victim := q.kept[lowest].victim()
		removals, p.victims = append(removals, removal{victim, victim.bytes}), append(p.victims, victim.id)
		if victim.weigh(-victim.bytes, -1); rank(lowest) >= rankPlausible {
			p.plausibleVictims++
		}
	}
	if p.request.bytes == 0 {
		for _, undone := range removals[:len(removals)-1] {
			undone.request.weigh(undone.cost, 1)
		}
		p.request.prune()
		return nil
	}
	for _, done := range removals {
		done.request.prune()
	}
	if throttled {
		limit.spend(now, cost)
	}
	return p
}
