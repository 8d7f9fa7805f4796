package wal

import (
	"errors"
	"iter"
	"slices"

	"holdfast/internal/event"
)

// DeliveryQuery chooses among the pending and the dead deliveries; finished ones have no index.
// A zero field stands for any value.
type DeliveryQuery struct {
	Destination string
	State       event.DeliveryState
	Stage       event.Stage // Scheduled and Blocked share an index, so each finds both
	Cause       string      // of dead ones
	Connection  string      // of held ones
}

func (q *DeliveryQuery) matches(b Bucket) bool {
	switch {
	case q.State != 0 && q.State != b.Class.DeliveryState():
		return false
	case q.Cause != "":
		return b.Class == DeliveriesDead && b.Cause == q.Cause
	case q.Connection != "":
		return b.Class == DeliveriesHeld && b.Cause == q.Connection
	case q.Stage != 0:
		return b.Class == stageClasses[q.Stage]
	}
	return b.Class.DeliveryState() != 0 && b.Class.Indexed()
}

var stageClasses = [...]Class{
	event.Queued: DeliveriesQueued, event.Held: DeliveriesHeld,
	event.Scheduled: DeliveriesWaiting, event.Blocked: DeliveriesWaiting,
}

// DeliveryIDs returns the first limit deliveries in span that q chooses.
func (s *Store) DeliveryIDs(q DeliveryQuery, span Span, limit int) ([]event.DeliveryID, error) {
	counts := s.tallies.counts()
	if q.Destination != "" {
		counts = s.tallies.counts(q.Destination)
	}
	var buckets []Bucket
	for b := range counts {
		if q.matches(b) {
			buckets = append(buckets, b)
		}
	}
	return s.Members(buckets, span, limit)
}

// ListDeliveries yields the deliveries in span that q chooses. It reads the
// index a page at a time, so one may have changed by the time it is yielded.
func (s *Store) ListDeliveries(q DeliveryQuery, span Span) iter.Seq2[*event.Delivery, error] {
	return func(yield func(*event.Delivery, error) bool) {
		for rest, page := span, 8; ; page = min(4*page, 1024) {
			ids, err := s.DeliveryIDs(q, rest, page)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, id := range ids {
				if d, err := s.Delivery(id); !errors.Is(err, ErrNotFound) && !yield(&d, err) {
					return
				}
				rest = rest.After(id)
			}
			if len(ids) < page {
				return
			}
		}
	}
}

// RequestQuery chooses the requests in the state Rejected or Conflicting, or else the unrouted ones.
// No others have an index.
type RequestQuery struct {
	Sources  []string // the names that they are stored under; none stands for any
	State    event.RequestState
	Unrouted bool
}

// RequestIDs returns the first limit requests in span that q chooses.
func (s *Store) RequestIDs(q RequestQuery, span Span, limit int) ([]event.ID, error) {
	class := requestClasses[q.State]
	if q.Unrouted {
		class = RequestsUnrouted
	}
	var buckets []Bucket
	for b := range s.tallies.counts(q.Sources...) {
		if b.Class == class {
			buckets = append(buckets, b)
		}
	}
	members, err := s.Members(buckets, span, limit)
	ids := make([]event.ID, len(members))
	for i, member := range members {
		ids[i] = member.Request
	}
	return ids, err
}

// Members returns the first limit members in span of several indexed buckets
// together. It does not wait for the writer, so it works while the disk is stalled.
func (s *Store) Members(buckets []Bucket, span Span, limit int) ([]event.DeliveryID, error) {
	if len(buckets) == 0 {
		return nil, nil
	}
	// One snapshot, so that a delivery on its way between two of the buckets is listed exactly once.
	idle, tickets := s.engine.IdleBefore(), s.committedTickets()
	pinned, release, err := s.engine.Snapshot()
	if err != nil {
		return nil, err
	}
	defer release()
	view := reader{from: pinned}
	tallies := make([]tally, len(buckets))
	for i, b := range buckets {
		tallies[i] = s.tallies.get(b)
	}
	// A batch can be read before it is committed, so with one under way only the stored tallies match the snapshot.
	matching := idle != 0 && idle == s.engine.IdleBefore()

	var merged []event.DeliveryID
	whole := span == Span{}
	for i, b := range buckets {
		t := tallies[i]
		if !matching {
			stored, err := view.storedTally(b)
			if err != nil {
				return nil, err
			}
			t = stored
		}
		indexed, err := view.members(b, t, span, limit)
		if err != nil {
			return nil, err
		}
		if whole && len(indexed) > 0 && indexed[0].Compare(tallies[i].floor) > 0 && !s.Stalled() {
			s.Post(false, func(tx *Tx) { _, _ = tx.Oldest(b) }) // raises the floor, for the next reader
		}
		fresh, err := view.freshMembers(b, tickets, span, limit)
		if err != nil {
			return nil, err
		}
		if merged = append(append(merged, indexed...), fresh...); len(merged)/2 < limit {
			continue
		}
		// The other buckets matter only where they come before the last of these.
		if merged = firstIn(span, merged, limit); len(merged) == limit && span.NewestFirst {
			span.Low = merged[limit-1]
		} else if len(merged) == limit {
			span.High = merged[limit-1]
		}
	}
	return firstIn(span, merged, limit), nil
}

// firstIn sorts ids in span's order, and returns the first limit that differ.
func firstIn(span Span, ids []event.DeliveryID, limit int) []event.DeliveryID {
	slices.SortFunc(ids, event.DeliveryID.Compare)
	if ids = slices.Compact(ids); span.NewestFirst {
		slices.Reverse(ids)
	}
	return ids[:min(len(ids), limit)]
}

func (r reader) storedTally(b Bucket) (t tally, err error) {
	err = r.get(b.countKey(), func(value []byte) error {
		d := decoder{rest: string(value)}
		t = tally{d.int(), d.delivery()}
		return d.err
	})
	return t, unlessNotFound(err)
}

// committedTickets returns the tickets as of the last committed group. The writer only appends to them.
func (s *Store) committedTickets() []*ticket {
	s.listed.Lock()
	defer s.listed.Unlock()
	return s.listed.tickets
}

// freshMembers returns the first limit members of b in span whose index entries may be held back.
func (r reader) freshMembers(b Bucket, tickets []*ticket, span Span, limit int) (ids []event.DeliveryID, err error) {
	if b.Class != DeliveriesQueued {
		return nil, nil
	}
	inOrder := slices.All(tickets)
	if span.NewestFirst {
		inOrder = slices.Backward(tickets)
	}
	for _, t := range inOrder {
		if t.route.Destination != b.Name || !span.Holds(t.id) {
			continue
		}
		if !t.valid() { // perhaps only since the snapshot
			if d, err := r.Delivery(t.id); unlessNotFound(err) != nil {
				return nil, err
			} else if err != nil || BucketOf(&d) != b {
				continue
			}
		}
		if ids = append(ids, t.id); len(ids) == limit {
			break
		}
	}
	return ids, nil
}
