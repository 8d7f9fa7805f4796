package wal

import (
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

// members returns up to limit of an indexed bucket's members in span.
func (r reader) members(b Bucket, t tally, span Span, limit int) ([]event.DeliveryID, error) {
	if t.n == 0 {
		return nil, nil
	}
	if span.Low.Compare(t.floor) < 0 {
		span.Low = t.floor
	}
	high := b.members().end()
	if !span.High.IsZero() {
		high = b.member(span.High)
	}
	var ids []event.DeliveryID
	for row, err := range r.scan(b.member(span.Low), high, span.NewestFirst) {
		if err != nil {
			return nil, err
		}
		if ids = append(ids, lastDelivery(row.key)); len(ids) == limit || int64(len(ids)) == t.n {
			break
		}
	}
	return ids, nil
}

// Members returns the first limit members of an indexed bucket in span.
func (tx *Tx) Members(b Bucket, span Span, limit int) ([]event.DeliveryID, error) {
	tx.indexFresh(b)
	return tx.members(b, tx.tally(b), span, limit)
}

// Oldest returns an indexed bucket's earliest member, or the zero ID.
func (tx *Tx) Oldest(b Bucket) (event.DeliveryID, error) {
	ids, err := tx.Members(b, Span{}, 1)
	if len(ids) == 0 {
		return event.DeliveryID{}, err
	}
	// Stored with the count's next change, so that looking writes nothing.
	tx.store.tallies.raiseFloor(b, ids[0])
	return ids[0], nil
}
