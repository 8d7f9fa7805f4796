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

// rereadAfter is how long a quarantine goes on without hearing of the senders of newly verified requests.
const rereadAfter = 10 * time.Minute

// quarantine decides which of one source's rejected requests are kept. It mirrors
// those in the store, and reads them again whenever something else has removed any.
type quarantine struct {
	size int64

	mu       sync.Mutex
	throttle throttle
	held     [ranks]group
	known    knownSenders // nil until it is read
	accepted int64        // the source's count, when it was
	readAt   time.Time
}

func newQuarantine(size int64) *quarantine {
	return &quarantine{size: size, throttle: newThrottle(size)}
}

// label notes the event that a rejected request says it is, so that it can be found. It proves and claims nothing.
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
	if err := s.store.Admits(r); err != nil {
		return err
	}
	q, now, whole := src.quarantine, s.steady(), !r.BodyDropped
	if whole {
		r.BodySize = len(r.Body)
	}
	src.label(r)
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.refresh(s.store, src.Name, now); err != nil {
		return err
	}
	// Only strangers are throttled; a source without a URL hears from none.
	throttled := src.Path != ""
	p := q.place(r, throttled, now)
	if p == nil && len(r.Body) > 0 {
		r.Body, r.BodyDropped = nil, true
		p = q.place(r, throttled, now)
	}
	if p == nil {
		return nil
	}
	err := s.store.RemoveRejected(p.victims)
	if err == nil {
		err = s.store.Append(r, wal.Admission{Quarantine: q.size})
	}
	if err != nil {
		q.known = nil
		return err
	}
	p.request.id = r.ID
	result.Kept = !r.BodyDropped
	result.ID, result.Dropped, result.PushedOut = r.ID, whole && r.BodyDropped, p.plausibleVictims
	return nil
}

func (q *quarantine) bytes() (sum int64) {
	for i := range q.held {
		sum += q.held[i].bytes
	}
	return sum
}

func (q *quarantine) refresh(store *wal.Store, source string, now time.Time) error {
	totals := store.SourceTotals(source)
	sendersStale := totals.Accepted != q.accepted && (q.accepted == 0 || now.Sub(q.readAt) >= rereadAfter)
	if q.known != nil && !sendersStale && q.bytes() == totals.QuarantineBytes {
		return nil
	}
	known, err := readKnownSenders(store, source)
	if err != nil {
		return err
	}
	ids, err := store.RequestIDs(wal.RequestQuery{Sources: []string{source}, State: event.Rejected}, wal.Span{}, math.MaxInt)
	if err != nil {
		return err
	}
	q.known, q.held = nil, [ranks]group{}
	for _, id := range ids {
		if r, err := store.Request(id); err == nil {
			q.held[known.rankOf(r)].add(traitsOf(r), r.ID, wal.QuarantineCost(r))
		} else if !errors.Is(err, wal.ErrNotFound) {
			return err
		}
	}
	q.known, q.accepted, q.readAt = known, totals.Accepted, now
	return nil
}

// placement is a new request in the quarantine, and those that have made way for it.
type placement struct {
	request          *group
	victims          []event.ID
	plausibleVictims int
}

// place takes r in, or changes nothing and returns nil: if r would be among the first to go, or is one of a flood.
func (q *quarantine) place(r *event.Request, throttled bool, now time.Time) *placement {
	own, traits, cost := q.known.rankOf(r), traitsOf(r), wal.QuarantineCost(r)
	limit := q.throttle.of(own)
	bytes, requests := q.held[own].crowding(traits)
	if int64(len(r.Body)) > q.size/2 || throttled && !limit.allows(now, cost+min(bytes, q.size), 1+min(requests, rejectedBurst)) {
		return nil // no one body may push out most of the others
	}
	p := &placement{request: q.held[own].add(traits, event.ID{}, cost)}
	type removal struct {
		request *group
		cost    int64
	}
	var removals []removal
	for p.request.bytes > 0 && q.bytes() > q.size {
		lowest := slices.IndexFunc(q.held[:], func(g group) bool { return g.bytes > 0 })
		victim := q.held[lowest].victim()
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
