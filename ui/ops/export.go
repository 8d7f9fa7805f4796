package ops

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"holdfast/internal/api"
	"holdfast/internal/mask"
	"holdfast/internal/query"
	"holdfast/wal"
)

// Export checks e, and returns a function that writes one api.Exported a line
// for the requests that are stored now. Asking for credentials is recorded.
func (s *Service) Export(ctx context.Context, e api.Export) (func(context.Context, io.Writer) error, error) {
	search, err := s.search(ctx, api.List{Filter: e.Filter, OldestFirst: true})
	if err != nil {
		return nil, err
	}
	end, err := s.endOfLog()
	if err != nil {
		return nil, err
	}
	search.Rest.High = end
	secrets := s.secrets()
	if e.Credentials {
		secrets = nil
		if err := s.jobs.Record(api.Action{Action: "export", Subject: "with credentials", Target: api.Target{Filter: e.Filter}}); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		for {
			next, err := s.exportFrom(ctx, search, encoder, secrets)
			if !errors.Is(err, wal.ErrHealing) || !s.o.Store.AwaitHealing(ctx) {
				return err
			}
			search.Rest.Low = next
		}
	}, nil
}

// exportFrom writes what is left of a search, and returns where to go on after an error.
func (s *Service) exportFrom(ctx context.Context, search *query.Search, encoder *json.Encoder, secrets *mask.Secrets) (wal.DeliveryID, error) {
	next := search.Rest.Low
	for row, err := range search.All(ctx, s.o.Store) {
		var r *wal.Request
		if err == nil {
			r, err = s.o.Store.Load(row.Request.ID, nil)
		}
		if errors.Is(err, wal.ErrDamaged) && s.o.Store.Healing().Busy { // it has lost its body, and is about to join the hole
			continue
		}
		if err == nil {
			err = encoder.Encode(exported(r, secrets))
			next = wal.DeliveryID{Request: r.ID.Next()}
		}
		if err != nil && !errors.Is(err, wal.ErrNotFound) {
			return next, err
		}
	}
	return next, nil
}

// exported masks nothing when secrets is nil.
func exported(r *wal.Request, secrets *mask.Secrets) api.Exported {
	line := api.Exported{
		ID: r.ID.String(), State: r.State.String(), Source: r.Source, ReceivedAt: r.ReceivedAt, FirstArrival: r.FirstArrival, Sender: r.Sender,
		EventID: api.Bytes(r.EventID), EventType: api.Bytes(r.EventType), Reason: r.Reason,
		DuplicateOf: duplicateOf(r), RecoveredFrom: idText(r.RecoveredFrom),
		Method: r.Method, Headers: make([]api.ExportedHeader, len(r.Headers)), Body: r.Body, BodyDropped: r.BodyDropped,
	}
	if r.Conflicted {
		line.ConflictsWith = r.Original.String()
	}
	field := func(value string, masked func(string) string) api.Bytes {
		if secrets == nil {
			return api.Bytes(value)
		}
		shown := masked(value)
		line.Masked = line.Masked || shown != value
		return api.Bytes(shown)
	}
	line.Path, line.Query = field(r.Path, secrets.Text), field(r.Query, secrets.Query)
	for i, h := range r.Headers {
		line.Headers[i] = api.ExportedHeader{Name: api.Bytes(h.Name), Value: field(h.Value, func(string) string { return requestHeader(r, h, secrets) })}
	}
	return line
}
