package ops

import (
	"context"
	"errors"
	"strings"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
	"holdfast/wal/query"
)

// shownAttempts is the most attempts of one delivery in a view.
const shownAttempts = 200

// request takes a request's ID, or that of one of its deliveries.
func (s *Service) request(text string) (*event.Request, error) {
	id, _, err := query.ParseID(text)
	if err != nil {
		return nil, err
	}
	r, err := s.o.Store.Request(id.Request)
	return r, stored(text, err)
}

// Request returns a request with the start of its body.
func (s *Service) Request(ctx context.Context, id string) (wire.RequestDetail, error) {
	r, err := s.request(id)
	if err != nil {
		return wire.RequestDetail{}, err
	}
	detail, _, err := s.requestDetail(ctx, r, true)
	return detail, stored(id, err)
}

func (s *Service) requestDetail(
	ctx context.Context, r *event.Request, withBody bool,
) (wire.RequestDetail, []event.Delivery, error) {
	view, deliveries, err := s.requestView(r)
	secrets := s.secrets()
	detail := wire.RequestDetail{
		Request: view, Path: secrets.Text(r.Path), Query: secrets.Query(r.Query), Headers: requestHeaders(r, secrets),
		BodyDropped: r.BodyDropped, FirstArrival: r.FirstArrival, BodyTruncated: r.BodySize > 0 && !r.BodyDropped,
	}
	if err != nil || !withBody {
		return detail, deliveries, err
	}
	err = query.WithBody(ctx, s.o.Store, r, func(whole *event.Request) error {
		detail.Body, detail.BodyTruncated = shown(whole.Body)
		detail.Decoded = decodedView(&whole.Request, secrets)
		if r.State == event.Rejected && view.RecoveredAs == "" {
			detail.Diagnosis = []wire.Finding{s.diagnose(whole)}
		}
		return nil
	})
	return detail, deliveries, err
}

func (s *Service) loadDelivery(text string) (*event.Request, *event.Delivery, error) {
	id, err := event.ParseDeliveryID(text)
	if err != nil {
		return nil, nil, wire.Errorf(wire.CodeInvalid, "%v", err)
	}
	r, err := s.o.Store.Request(id.Request)
	if err != nil {
		return nil, nil, stored(text, err)
	}
	d, err := s.o.Store.DeliveryOf(r, id)
	return r, &d, stored(text, err)
}

// Delivery returns a delivery with its attempts.
func (s *Service) Delivery(ctx context.Context, id string) (wire.DeliveryDetail, error) {
	r, d, err := s.loadDelivery(id)
	if err != nil {
		return wire.DeliveryDetail{}, err
	}
	return s.deliveryDetail(ctx, s.evidenceOf(r), d)
}

func (s *Service) deliveryDetail(ctx context.Context, e *evidence, d *event.Delivery) (wire.DeliveryDetail, error) {
	secrets := e.secrets()
	view, err := s.deliveryView(e, d)
	detail := wire.DeliveryDetail{
		Delivery: view, Attempts: []wire.Attempt{}, AttemptsOmitted: max(0, d.Last.Number-shownAttempts),
	}
	if err != nil {
		return detail, err
	}
	for _, part := range [...]struct{ from, limit int }{{1, 1}, {2 + detail.AttemptsOmitted, shownAttempts - 1}} {
		attempts, err := s.o.Store.Attempts(d, part.from, part.limit)
		if err != nil {
			return detail, err
		}
		for i := range attempts {
			detail.Attempts = append(detail.Attempts, attemptView(&attempts[i], secrets))
		}
	}
	if d.Transformed {
		done, err := query.Turn(ctx, e.BodySize)
		if err != nil {
			return detail, err
		}
		defer done()
		contentType, body, err := s.o.Store.Output(d.ID)
		if errors.Is(err, wal.ErrNotFound) { // lost to damage
			return detail, nil
		} else if err != nil {
			return detail, err
		}
		detail.Output = outputView(strings.Clone(contentType), body, secrets)
	}
	return detail, nil
}
