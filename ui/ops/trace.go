package ops

import (
	"context"
	"errors"
	"slices"
	"strings"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
	"holdfast/wal/query"
)

// tracedRequests is the most requests in a trace.
const tracedRequests = 100

// Trace follows a request ID, a delivery ID or a provider's event ID.
func (s *Service) Trace(ctx context.Context, text string) (trace wire.Trace, err error) {
	if text = strings.TrimSpace(text); text == "" {
		return trace, wire.Errorf(wire.CodeInvalid, "give a request ID, a delivery ID or a provider's event ID")
	}
	var asked event.ID
	var ids []event.ID
	if id, _, parseErr := query.ParseID(text); parseErr == nil {
		asked, ids = id.Request, []event.ID{id.Request}
	} else if ids, err = s.byEventID(text); err != nil {
		return trace, err
	}
	requests, err := s.related(ids)
	if err != nil {
		return trace, err
	}
	if trace.Truncated = len(requests) > tracedRequests; trace.Truncated {
		requests = requests[:tracedRequests]
	}
	slices.SortFunc(requests, func(a, b *event.Request) int { return a.ID.Compare(b.ID) })
	for i, r := range requests {
		if err := ctx.Err(); err != nil {
			return trace, err
		}
		traced, err := s.traced(ctx, r, i == 0 || r.ID == asked || r.State == event.Accepted)
		if err == nil {
			trace.Requests = append(trace.Requests, traced)
		} else if !errors.Is(err, wal.ErrNotFound) {
			return trace, err
		}
	}
	if len(trace.Requests) == 0 {
		return trace, wire.Errorf(wire.CodeNotFound,
			"no stored request or delivery has the ID %.128q, and no event does", text)
	}
	return trace, nil
}

// byEventID puts the rejected last, so that a flood of them cannot push the event itself out of a trace.
func (s *Service) byEventID(eventID string) ([]event.ID, error) {
	verified, err := s.o.Store.ByEventID(eventID)
	if err != nil {
		return nil, err
	}
	rejected, err := s.o.Store.RejectedByEventID(eventID)
	return append(verified, rejected...), err
}

// related follows links in both directions, until it has more than a trace holds.
func (s *Service) related(ids []event.ID) (requests []*event.Request, err error) {
	seen := map[event.ID]bool{{}: true}
	for ; len(ids) > 0 && len(requests) <= tracedRequests; ids = ids[1:] {
		id := ids[0]
		if seen[id] {
			continue
		}
		seen[id] = true
		r, err := s.o.Store.Request(id)
		if err == nil {
			requests, ids = append(requests, r), append(ids, r.Original, r.RecoveredFrom)
		} else if !errors.Is(err, wal.ErrNotFound) { // its duplicates may outlast it
			return nil, err
		}
		linked, err := s.o.Store.Linked(id, event.ID{}, tracedRequests+1)
		if err != nil {
			return nil, err
		}
		ids = append(ids, linked...)
	}
	return requests, nil
}

func (s *Service) traced(ctx context.Context, r *event.Request, withBody bool) (traced wire.TracedRequest, err error) {
	detail, deliveries, err := s.requestDetail(ctx, r, withBody)
	traced = wire.TracedRequest{RequestDetail: detail, Deliveries: make([]wire.DeliveryDetail, len(deliveries))}
	e := s.evidenceOf(r)
	for i := 0; err == nil && i < len(deliveries); i++ {
		traced.Deliveries[i], err = s.deliveryDetail(ctx, e, &deliveries[i])
	}
	return traced, err
}
