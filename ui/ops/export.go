package ops

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"holdfast/internal/event"
	"holdfast/internal/mask"
	"holdfast/internal/wire"
	"holdfast/replay"
	"holdfast/wal"
	"holdfast/wal/query"
)

// Export checks e, and returns a function that writes one wire.Exported a line
// for the requests that are stored now. Asking for credentials is recorded.
func (s *Service) Export(ctx context.Context, e wire.Export) (func(context.Context, io.Writer) error, error) {
	search, err := s.search(ctx, wire.List{Filter: e.Filter, OldestFirst: true})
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
		target := replay.Target{Filter: replay.Filter(e.Filter)}
		if err := s.record(action{Action: "export", Subject: "with credentials", Target: target}); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, w io.Writer) error {
		for {
			next, err := s.exportFrom(ctx, search, w, secrets)
			if !errors.Is(err, wal.ErrHealing) || !s.o.Store.AwaitHealing(ctx) {
				return err
			}
			search.Rest.Low = next
		}
	}, nil
}

// exportFrom writes what is left of a search, and returns where to go on after an error.
func (s *Service) exportFrom(
	ctx context.Context, search *query.Search, w io.Writer, secrets *mask.Secrets,
) (event.DeliveryID, error) {
	next := search.Rest.Low
	for row, err := range search.All(ctx, s.o.Store) {
		var isText bool
		var body io.ReadCloser
		if err == nil {
			body, isText, err = s.openForExport(row.Request)
		}
		// It has lost its body, and is about to join the hole.
		if errors.Is(err, wal.ErrDamaged) && s.o.Store.Healing().Busy {
			continue
		}
		if err == nil {
			err := writeExported(w, exported(row.Request, secrets), body, isText)
			if err := errors.Join(err, body.Close()); err != nil {
				// Without its cause, since nothing may follow half a line.
				return next, fmt.Errorf("exporting %s: %s", row.Request.ID, err.Error())
			}
			next = event.DeliveryID{Request: row.Request.ID.Next()}
		}
		if err != nil && !errors.Is(err, wal.ErrNotFound) {
			return next, err
		}
	}
	return next, nil
}

// openForExport reads a body through once, so that one which is gone or cannot be read starts no line.
func (s *Service) openForExport(r *event.Request) (body io.ReadCloser, isText bool, err error) {
	if body, err = s.o.Store.OpenBody(r); err != nil {
		return nil, false, err
	}
	isText, err = holdsText(body)
	if err := errors.Join(err, body.Close()); err != nil {
		return nil, false, err
	}
	body, err = s.o.Store.OpenBody(r)
	return body, isText, err
}

// writeExported writes line with body in the place of its own, which is empty.
func writeExported(w io.Writer, line wire.Exported, body io.Reader, isText bool) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(line); err != nil {
		return err
	}
	const key = `,"body":` // within a string, its quotes would be escaped
	before, after, _ := bytes.Cut(text.Bytes(), []byte(key+`""`))
	if _, err := w.Write(text.Bytes()[:len(before)+len(key)]); err != nil {
		return err
	}
	if err := writeBytes(w, body, isText); err != nil {
		return err
	}
	_, err := w.Write(after)
	return err
}

// exported leaves the body out, and masks nothing when secrets is nil.
func exported(r *event.Request, secrets *mask.Secrets) wire.Exported {
	line := wire.Exported{
		ID: r.ID.String(), State: r.State.String(), Source: r.Source, ReceivedAt: r.ReceivedAt,
		FirstArrival: r.FirstArrival, Sender: r.Sender, EventID: wire.Bytes(r.EventID),
		EventType: wire.Bytes(r.EventType), Reason: r.Reason, DuplicateOf: duplicateOf(r),
		RecoveredFrom: idText(r.RecoveredFrom), Method: r.Method, Headers: make([]wire.ExportedHeader, len(r.Headers)),
		BodyDropped: r.BodyDropped,
	}
	if r.Conflicted {
		line.ConflictsWith = r.Original.String()
	}
	field := func(value string, masked func(string) string) wire.Bytes {
		if secrets == nil {
			return wire.Bytes(value)
		}
		shown := masked(value)
		line.Masked = line.Masked || shown != value
		return wire.Bytes(shown)
	}
	line.Path, line.Query = field(r.Path, secrets.Text), field(r.Query, secrets.Query)
	for i, h := range r.Headers {
		value := field(h.Value, func(string) string { return requestHeader(r, h, secrets) })
		line.Headers[i] = wire.ExportedHeader{Name: wire.Bytes(h.Name), Value: value}
	}
	return line
}
