package query

import (
	"errors"
	"iter"
	"math"
	"slices"

	"holdfast/internal/event"
	"holdfast/internal/wire"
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
	requests := wal.RequestQuery{Sources: f.sourceNames()}
	deliveries := wal.DeliveryQuery{Destination: f.Destination}
	switch {
	case f.EventID != "":
		return w.load(w.byEventID(span))
	case f.State == wire.Unrouted:
		requests.Unrouted = true
	case f.State == wire.Rejected:
		requests.State = event.Rejected
	case f.State == wire.Conflicting:
		requests.State = event.Conflicting
	case f.State == wire.Pending:
		deliveries.State = event.Pending
	case f.State == wire.Held:
		deliveries.Stage = event.Held
	case f.State == wire.Dead:
		deliveries.State, deliveries.Cause = event.Dead, f.Cause
	case f.State == "" || f.anyCounted(w.store.Totals()):
		return w.store.Requests(span)
	default:
		return func(func(*event.Request, error) bool) {}
	}
	return w.load(w.paged(span, func(span wal.Span, limit int) ([]event.ID, error) {
		if f.hasRequestState() {
			return w.store.RequestIDs(requests, span, limit)
		}
		found, err := w.store.DeliveryIDs(deliveries, span, limit)
		ids := make([]event.ID, len(found))
		for i, id := range found {
			ids[i] = id.Request
		}
		return ids, err
	}))
}

// anyCounted reports whether anything is in f's state, which saves a scan of the whole log for nothing.
func (f *Filter) anyCounted(totals wal.Totals) bool {
	for name, source := range totals.Sources {
		if f.mayBeSource(name) && source.ByState()[f.State] > 0 {
			return true
		}
	}
	for name, destination := range totals.Destinations {
		if is(f.Destination, name) && destination.ByState()[f.State] > 0 {
			return true
		}
	}
	return false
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

// paged yields each request of an index once. A page may cost a seek for every destination, so pages grow.
func (w *scan) paged(span wal.Span, page func(wal.Span, int) ([]event.ID, error)) iter.Seq2[event.ID, error] {
	return func(yield func(event.ID, error) bool) {
		for size := w.limit + 1; ; size = min(4*size, max(8192, w.limit)) {
			ids, err := page(span, size)
			if err != nil {
				yield(event.ID{}, err)
				return
			}
			for _, id := range slices.Compact(ids) {
				if !yield(id, nil) {
					return
				}
				span = past(span, id)
			}
			if len(ids) < size {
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
