package ops

import (
	"context"
	"errors"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
	"holdfast/wal/query"
)

// Window is the newest requests of a stretch of the log. Pass its Next as before to get the older ones.
type Window struct {
	wire.Page[wire.Request]
	// Resume is what to pass as from to get later arrivals.
	Resume string
	// Arrived counts the requests since from, Items included. Unless Exact, there are more.
	Arrived int
	Exact   bool
}

// Window returns a page of requests, newest first, between two request IDs of which either may be "".
// Unlike a Tail, following the log this way takes bounded work however fast it grows.
func (s *Service) Window(ctx context.Context, f wire.Filter, from, before string) (w Window, err error) {
	search, err := s.search(ctx, wire.List{Filter: f})
	if err != nil {
		return w, err
	}
	end, err := s.endOfLog()
	if err != nil {
		return w, err
	}
	search.Rest.High = end
	for bound, text := range map[*event.DeliveryID]string{&search.Rest.Low: from, &search.Rest.High: before} {
		if text == "" {
			continue
		}
		if *bound, _, err = query.ParseID(text); err != nil {
			return w, err
		}
	}
	w.Resume = end.Request.String()
	if search.Rest.Low.Compare(search.Rest.High) >= 0 {
		w.Complete, w.Exact = true, true
		return w, nil
	}
	if w.Page, err = nextPage(ctx, s, search, wire.Paging{}, s.requestRow); !w.Complete {
		w.Next = search.Rest.High.Request.String()
	}
	w.Arrived, w.Exact = len(w.Items), w.Complete
	if err != nil || w.Complete || from == "" {
		return w, err
	}
	rest, err := search.Next(ctx, s.o.Store, wire.MaxLimit)
	w.Arrived, w.Exact = w.Arrived+len(rest.Rows), rest.Complete
	return w, err
}

// Rows returns requests as a list would show them now. It leaves out those that are no longer stored.
func (s *Service) Rows(_ context.Context, ids []string) ([]wire.Request, error) {
	return rowsOf(s, ids, func(r *event.Request, _ event.DeliveryID) (wire.Request, error) {
		return s.requestRow(query.Row{Request: r})
	})
}

// DeliveryRows is Rows for deliveries.
func (s *Service) DeliveryRows(_ context.Context, ids []string) ([]wire.Delivery, error) {
	return rowsOf(s, ids, func(r *event.Request, id event.DeliveryID) (wire.Delivery, error) {
		d, err := s.o.Store.Delivery(id)
		if err != nil {
			return wire.Delivery{}, err
		}
		return s.deliveryView(s.evidenceOf(r), &d)
	})
}

func rowsOf[T any](
	s *Service, ids []string, view func(*event.Request, event.DeliveryID) (T, error),
) (rows []T, err error) {
	for _, text := range ids {
		id, _, err := query.ParseID(text)
		if err != nil {
			return nil, err
		}
		var row T
		r, err := s.o.Store.Request(id.Request)
		if err == nil {
			row, err = view(r, id)
		}
		if err == nil {
			rows = append(rows, row)
		} else if !errors.Is(err, wal.ErrNotFound) {
			return nil, err
		}
	}
	return rows, nil
}
