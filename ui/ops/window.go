package ops

import (
	"context"
	"slices"
	"time"

	"holdfast/internal/api"
	"holdfast/internal/query"
	"holdfast/wal"
)

// settling is how long a request with a pending delivery is looked at again by one who follows the log.
const settling = 15 * time.Second

// Window is the newest requests of a stretch of the log. Its Next is the before of the stretch that is left.
type Window struct {
	api.Page[api.Request]
	// Resume is the from that brings later arrivals, and those of Items whose outcome is about to be known.
	Resume string
}

// Window returns a page of requests, newest first, between two request IDs of which either may be "".
// Unlike a Tail, one who follows the log this way does a bounded amount of work however fast it grows.
func (s *Service) Window(ctx context.Context, f api.Filter, from, before string) (w Window, err error) {
	search, err := s.search(ctx, api.List{Filter: f})
	if err != nil {
		return w, err
	}
	end, err := s.endOfLog()
	if err != nil {
		return w, err
	}
	search.Rest.High = end
	for bound, text := range map[*wal.DeliveryID]string{&search.Rest.Low: from, &search.Rest.High: before} {
		if text == "" {
			continue
		}
		if *bound, _, err = query.ParseID(text); err != nil {
			return w, err
		}
	}
	w.Resume = end.Request.String()
	if search.Rest.Low.Compare(search.Rest.High) >= 0 {
		w.Complete = true
		return w, nil
	}
	if w.Page, err = nextPage(ctx, s, search, api.Paging{}, s.requestRow); !w.Complete {
		w.Next = search.Rest.High.Request.String()
	}
	recent := s.o.Clock.Now().Add(-settling)
	for _, r := range w.Items {
		if r.ReceivedAt.After(recent) && slices.ContainsFunc(r.Routes, func(route api.Route) bool { return route.State == api.Pending }) {
			w.Resume = r.ID
		}
	}
	return w, err
}
