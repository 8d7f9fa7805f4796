package ops

import (
	"context"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
	"holdfast/wal/query"
)

func (s *Service) search(ctx context.Context, l wire.List) (*query.Search, error) {
	f, err := query.Parse(l.Filter, s.o.Clock.Now())
	if err == nil {
		err = s.checkNames(ctx, l.Filter, listDepth)
	}
	if err != nil {
		return nil, err
	}
	f.FollowRenames(s.o.Config())
	search := &query.Search{Filter: f, Rest: wal.Span{NewestFirst: !l.OldestFirst}}
	return search, search.Seek(l.Cursor)
}

func nextPage[T any](
	ctx context.Context, s *Service, search *query.Search, p wire.Paging, view func(query.Row) (T, error),
) (page wire.Page[T], err error) {
	limit, err := pageSize(p)
	if err != nil {
		return page, err
	}
	slice, err := search.Next(ctx, s.o.Store, limit)
	if err != nil {
		return page, err
	}
	page = wire.Page[T]{
		Items: make([]T, len(slice.Rows)), Complete: slice.Complete, Scanned: slice.Scanned, ScannedTo: slice.ScannedTo,
	}
	if !slice.Complete {
		page.Next, page.Searching = search.Cursor(), len(slice.Rows) < limit
	}
	for i, row := range slice.Rows {
		if page.Items[i], err = view(row); err != nil {
			return page, err
		}
	}
	return page, nil
}

func (s *Service) requestRow(row query.Row) (wire.Request, error) {
	view, _, err := s.requestView(row.Request)
	return view, err
}

// Requests returns a page of requests. A filter on deliveries matches the requests that have such a one.
func (s *Service) Requests(ctx context.Context, l wire.List) (wire.Page[wire.Request], error) {
	search, err := s.search(ctx, l)
	if err != nil {
		return wire.Page[wire.Request]{}, err
	}
	return nextPage(ctx, s, search, l.Paging, s.requestRow)
}

// Deliveries returns a page of deliveries, in the order of their requests' arrival.
func (s *Service) Deliveries(ctx context.Context, l wire.List) (wire.Page[wire.Delivery], error) {
	search, err := s.search(ctx, l)
	if err != nil {
		return wire.Page[wire.Delivery]{}, err
	}
	search.Deliveries = true
	var e *evidence
	return nextPage(ctx, s, search, l.Paging, func(row query.Row) (wire.Delivery, error) {
		if e == nil || e.Request != row.Request {
			e = s.evidenceOf(row.Request)
		}
		return s.deliveryView(e, row.Delivery)
	})
}

// Tail returns at once the requests that arrived after the cursor, oldest
// first, and always a Next. Without a cursor it starts from now, or from the filter's Since.
func (s *Service) Tail(ctx context.Context, l wire.List) (page wire.Page[wire.Request], err error) {
	l.OldestFirst = true
	search, err := s.search(ctx, l)
	if err != nil {
		return page, err
	}
	if search.Filter.AsksOutcome() {
		return page, wire.Errorf(wire.CodeInvalid, "a tail shows requests as they arrive, "+
			"before their deliveries have an outcome to filter by; list deliveries for that")
	}
	if l.Cursor == "" && l.Since == "" {
		if search.Rest.Low, err = s.endOfLog(); err != nil {
			return page, err
		}
	}
	page, err = nextPage(ctx, s, search, l.Paging, s.requestRow)
	page.Next = search.Cursor()
	return page, err
}

// endOfLog returns a bound above every stored request and below every later one.
func (s *Service) endOfLog() (event.DeliveryID, error) {
	for newest, err := range s.o.Store.Requests(wal.Span{NewestFirst: true}) {
		if err != nil {
			return event.DeliveryID{}, err
		}
		return event.DeliveryID{Request: newest.ID.Next()}, nil
	}
	return event.DeliveryID{Request: event.ID{}.Next()}, nil
}
