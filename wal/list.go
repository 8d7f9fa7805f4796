package wal

import (
	"errors"
	"iter"

	"holdfast/internal/event"
)

// Span is a stretch of the log, from Low up to but not including High. A zero
// High is the end. A request stands at its delivery number 0.
type Span struct {
	Low, High   event.DeliveryID
	NewestFirst bool
}

// Holds reports whether id lies in the span.
func (s Span) Holds(id event.DeliveryID) bool {
	return id.Compare(s.Low) >= 0 && (s.High.IsZero() || id.Compare(s.High) < 0)
}

// After returns what is left of the span once id has been reached.
func (s Span) After(id event.DeliveryID) Span {
	if s.NewestFirst {
		s.High = id
	} else {
		s.Low = id.Next()
	}
	return s
}

// before returns the part of the span that comes before id, and perhaps id itself.
func (s Span) before(id event.DeliveryID) Span {
	if s.NewestFirst {
		s.Low = id
	} else {
		s.High = id
	}
	return s
}

// Requests yields, without their bodies, the requests that have a place in
// span. An open iteration pins files, so callers keep it short.
func (r reader) Requests(span Span) iter.Seq2[*event.Request, error] {
	high := newKey(spaceRequest).end()
	if span.High.N > 0 {
		high = requestKey(span.High.Request.Next())
	} else if !span.High.IsZero() {
		high = requestKey(span.High.Request)
	}
	return func(yield func(*event.Request, error) bool) {
		for row, err := range r.scan(requestKey(span.Low.Request), high, span.NewestFirst) {
			var request *event.Request
			if err == nil {
				request, err = r.decodeRequest(lastRequest(row.key), row.value)
			}
			if !yield(request, err) || err != nil {
				return
			}
		}
	}
}

// DeliveryQuery chooses among the pending and the dead deliveries; finished ones have no index.
// A zero field stands for any value.
type DeliveryQuery struct {
	Destination string
	State       event.DeliveryState
	Stage       event.Stage // Scheduled and Blocked share an index, so each finds both
	Cause       string      // of dead ones
	Connection  string      // of held ones
}

func (q *DeliveryQuery) matches(b bucket) bool {
	switch {
	case q.State != 0 && q.State != b.Class.deliveryState():
		return false
	case q.Cause != "":
		return b.Class == deliveriesDead && b.Cause == q.Cause
	case q.Connection != "":
		return b.Class == deliveriesHeld && b.Cause == q.Connection
	case q.Stage != 0:
		return b.Class == stageClasses[q.Stage]
	}
	return b.Class.deliveryState() != 0 && b.Class.indexed()
}

var stageClasses = [...]bucketClass{
	event.Queued: deliveriesQueued, event.Held: deliveriesHeld,
	event.Scheduled: deliveriesWaiting, event.Blocked: deliveriesWaiting,
}

// DeliveryIDs returns the first limit deliveries in span that q chooses.
func (s *Store) DeliveryIDs(q DeliveryQuery, span Span, limit int) ([]event.DeliveryID, error) {
	counts := s.tallies.counts()
	if q.Destination != "" {
		counts = s.tallies.counts(q.Destination)
	}
	var buckets []bucket
	for b := range counts {
		if q.matches(b) {
			buckets = append(buckets, b)
		}
	}
	return s.listMembers(buckets, span, limit)
}

// ListDeliveries yields the earliest deliveries that q chooses, up to limit. It reads
// the index a page at a time, so one may have changed by the time it is yielded.
func (s *Store) ListDeliveries(q DeliveryQuery, limit int) iter.Seq2[*event.Delivery, error] {
	return func(yield func(*event.Delivery, error) bool) {
		for rest, left, page := (Span{}), limit, 8; left > 0; left, page = left-page, 4*page {
			ids, err := s.DeliveryIDs(q, rest, min(page, left))
			if err != nil {
				yield(nil, err)
			}
			for _, id := range ids {
				if d, err := s.listedDelivery(id); !errors.Is(err, ErrNotFound) && !yield(&d, err) {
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

// listedDelivery is Delivery for lists. One that has no record yet is made from its request, which is kept for the
// next call: a request with a route to each of many destinations would otherwise be decoded for every one of them.
func (s *Store) listedDelivery(id event.DeliveryID) (event.Delivery, error) {
	d, err := s.changedDelivery(id)
	if !errors.Is(err, ErrNotFound) {
		return d, err
	}
	request := s.lastListed.Load()
	if request == nil || request.ID != id.Request {
		if request, err = s.Request(id.Request); err != nil {
			return d, err
		}
		s.lastListed.Store(request)
	}
	return s.DeliveryOf(request, id)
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
		class = requestsUnrouted
	}
	var buckets []bucket
	for b := range s.tallies.counts(q.Sources...) {
		if b.Class == class {
			buckets = append(buckets, b)
		}
	}
	members, err := s.listMembers(buckets, span, limit)
	ids := make([]event.ID, len(members))
	for i, member := range members {
		ids[i] = member.Request
	}
	return ids, err
}
