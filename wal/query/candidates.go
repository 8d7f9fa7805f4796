package query

import (
	"errors"
	"iter"
	"math"
	"slices"

	"holdfast/internal/event"
	"holdfast/wal"
)

// candidates yields, in order, the requests that may match, from the narrowest index that holds them all.
func (w *scan) candidates() iter.Seq2[*event.Request, error] {
	f := &w.Filter
	span, times := w.Rest, w.store.Between(f.since, f.until)
	if times.Low.Compare(span.Low) > 0 {
		span.Low = times.Low
	}
	if span.High.IsZero() || !times.High.IsZero() && times.High.Compare(span.High) < 0 {
		span.High = times.High
	}
	if f.EventID != "" {
		return w.load(w.byEventID(span))
	}
	if f.State != "" {
		var buckets []wal.Bucket
		for b := range w.store.Counts() {
			if f.holds(b) {
				buckets = append(buckets, b)
			}
		}
		if len(buckets) == 0 || buckets[0].Class.Indexed() {
			return w.load(w.members(buckets, span))
		}
	}
	return w.store.Requests(span)
}

func (w *scan) load(ids iter.Seq2[event.ID, error]) iter.Seq2[*event.Request, error] {
	return func(yield func(*event.Request, error) bool) {
		for id, err := range ids {
			var r *event.Request
			if err == nil {
				r, err = w.store.Request(id)
			}
			if !errors.Is(err, wal.ErrNotFound) && !yield(r, err) {
				return
			}
		}
	}
}

func (w *scan) members(buckets []wal.Bucket, span wal.Span) iter.Seq2[event.ID, error] {
	return func(yield func(event.ID, error) bool) {
		for batch := w.limit + 1; len(buckets) > 0; batch = min(4*batch, max(1024, 2*len(buckets))) {
			members, err := w.store.Members(buckets, span, batch)
			if err != nil {
				yield(event.ID{}, err)
				return
			}
			for i, m := range members {
				if (i == 0 || m.Request != members[i-1].Request) && !yield(m.Request, nil) {
					return
				}
				span = past(span, m.Request)
			}
			if len(members) < batch {
				return
			}
		}
	}
}

// byEventID yields the requests that have the filter's event ID: accepted, duplicate or rejected.
func (w *scan) byEventID(span wal.Span) iter.Seq2[event.ID, error] {
	return func(yield func(event.ID, error) bool) {
		ids, err := w.store.ByEventID(w.Filter.EventID)
		for _, original := range ids {
			duplicates, linkErr := w.store.Linked(original, event.ID{}, math.MaxInt)
			ids, err = append(ids, duplicates...), errors.Join(err, linkErr)
		}
		rejected, rejectedErr := w.store.RejectedByEventID(w.Filter.EventID)
		if ids, err = append(ids, rejected...), errors.Join(err, rejectedErr); err != nil {
			yield(event.ID{}, err)
			return
		}
		slices.SortFunc(ids, event.ID.Compare)
		if span.NewestFirst {
			slices.Reverse(ids)
		}
		span.Low.N = 0 // the request that a page ended within
		for _, id := range slices.Compact(ids) {
			if span.Holds(event.DeliveryID{Request: id}) && !yield(id, nil) {
				return
			}
		}
	}
}
