package query

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/payload"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// The bounds on one slice of work. They limit real I/O, so the time is real.
const (
	sliceRows  = 50_000
	sliceBytes = 64 << 20
	sliceTime  = 200 * time.Millisecond
)

// Search is a walk through the store, and how far it has come.
type Search struct {
	Filter Filter
	// Deliveries asks for a row for each delivery, and not for each request.
	Deliveries bool
	// Rest is what has not been looked at. Next narrows it.
	Rest wal.Span
}

// Row is one match.
type Row struct {
	Request  *event.Request   // without its body
	Delivery *event.Delivery  // in a search for deliveries
	Siblings []event.Delivery // all of the request's deliveries, if the search had to read them
}

// Slice is the result of one bounded stretch of a search.
type Slice struct {
	Rows      []Row
	Complete  bool // nothing further matches
	Scanned   int
	ScannedTo time.Time
}

type scan struct {
	*Search
	Slice
	store *wal.Store
	limit int
	bytes int64
}

// Next returns up to limit further matches. It may return fewer, or none, and not be Complete.
func (s *Search) Next(ctx context.Context, store *wal.Store, limit int) (Slice, error) {
	if s.Deliveries && s.Filter.hasRequestState() {
		return Slice{}, invalid("state: %s is a state of requests, not of deliveries", s.Filter.State)
	}
	w := &scan{Search: s, store: store, limit: limit}
	deadline := time.Now().Add(sliceTime)
	for r, err := range w.candidates() {
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return Slice{}, err
		}
		if w.Scanned >= sliceRows || w.bytes >= sliceBytes || w.Scanned > 0 && time.Now().After(deadline) {
			return w.Slice, nil
		}
		// A full page looks at one more candidate, so that a list which ends here says so.
		full, err := w.visit(ctx, r)
		if full || err != nil {
			return w.Slice, err
		}
	}
	w.Complete = true
	return w.Slice, nil
}

// All yields every match, a slice at a time, so that nothing is held open in between.
func (s *Search) All(ctx context.Context, store *wal.Store) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		// A slice may begin with a seek for every destination, so it is long enough to be worth that.
		for limit := max(256, 2*len(store.Totals().Destinations)); ; {
			slice, err := s.Next(ctx, store, limit)
			if err != nil {
				yield(Row{}, err)
				return
			}
			for _, row := range slice.Rows {
				if !yield(row, nil) {
					return
				}
			}
			if slice.Complete {
				return
			}
		}
	}
}

// visit adds r's matches, and reports whether one was left over.
func (w *scan) visit(ctx context.Context, r *event.Request) (full bool, err error) {
	if len(w.Rows) == w.limit && w.Filter.Contains != "" {
		return true, nil
	}
	rows, err := w.matches(ctx, r)
	if err != nil && !errors.Is(err, wal.ErrNotFound) { // retention may take it at any moment
		return false, err
	}
	if len(rows) > 0 {
		w.bytes += int64(r.HeadSize())
	}
	for _, row := range rows {
		if len(w.Rows) == w.limit {
			return true, nil
		}
		w.Rows = append(w.Rows, row)
		if w.Deliveries {
			w.Rest = w.Rest.After(row.Delivery.ID)
		}
	}
	w.Rest = past(w.Rest, r.ID)
	w.Scanned++
	w.ScannedTo = r.ReceivedAt
	return len(rows) == 0 && len(w.Rows) == w.limit, nil
}

// past returns what follows a request and all its deliveries.
func past(span wal.Span, id event.ID) wal.Span {
	if span.NewestFirst {
		span.High = event.DeliveryID{Request: id}
	} else {
		span.Low = event.DeliveryID{Request: id.Next()}
	}
	return span
}

func (w *scan) matches(ctx context.Context, r *event.Request) ([]Row, error) {
	f := &w.Filter
	if !f.matchesEnvelope(r) {
		return nil, nil
	}
	if f.State == wire.Unrouted {
		if unrouted, err := w.store.Unrouted(r); !unrouted {
			return nil, err
		}
	}
	rows, err := w.rows(r)
	if len(rows) == 0 || f.Contains == "" {
		return rows, err
	}
	var found bool
	err = WithBody(ctx, w.store, r, func(whole *event.Request) error {
		var size int
		found, size = payload.Contains(&whole.Request, f.Contains)
		w.bytes += int64(max(size, r.BodySize))
		return nil
	})
	if !found {
		return nil, err
	}
	return rows, nil
}

func (w *scan) rows(r *event.Request) ([]Row, error) {
	if !w.Deliveries && !w.Filter.asksDeliveries() {
		return []Row{{Request: r}}, nil
	}
	deliveries, err := w.store.Deliveries(r)
	var rows []Row
	for i := range deliveries {
		switch d := &deliveries[i]; {
		case !w.Filter.MatchesDelivery(d):
		case !w.Deliveries:
			return []Row{{Request: r, Siblings: deliveries}}, nil
		case w.Rest.Holds(d.ID):
			rows = append(rows, Row{r, d, deliveries})
		}
	}
	if w.Rest.NewestFirst {
		slices.Reverse(rows)
	}
	return rows, err
}
