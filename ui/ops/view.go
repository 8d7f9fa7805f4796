package ops

import (
	"slices"

	"holdfast/internal/event"
	"holdfast/internal/mask"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
)

// idText is "" for the zero ID.
func idText[ID interface {
	IsZero() bool
	String() string
}](id ID) string {
	if id.IsZero() {
		return ""
	}
	return id.String()
}

func duplicateOf(r *event.Request) string {
	if r.State != event.Duplicate {
		return ""
	}
	return idText(r.Original)
}

func safetyOf(s event.Safety) wire.Safety {
	return [...]wire.Safety{event.NeverReached: wire.NeverReached, event.RefusedByDestination: wire.Refused,
		event.MaybeProcessed: wire.MaybeProcessed}[s]
}

func (s *Service) requestView(r *event.Request) (wire.Request, []event.Delivery, error) {
	view := wire.Request{
		ID: r.ID.String(), State: r.State.String(), Source: r.Source, ReceivedAt: r.ReceivedAt, Sender: r.Sender,
		Method: r.Method, EventID: r.EventID, EventType: r.EventType, BodySize: r.BodySize, Reason: r.Reason,
		DuplicateOf: duplicateOf(r), RecoveredFrom: idText(r.RecoveredFrom), Routes: []wire.Route{},
	}
	if r.Conflicted {
		view.Conflict = &wire.Conflict{With: r.Original.String(), Differences: []string{}}
		secrets := s.secrets().With(&r.Request)
		for _, field := range r.Differences {
			view.Conflict.Differences = append(view.Conflict.Differences, secrets.Text(field))
		}
	}
	if r.State == event.Rejected {
		recovered, err := s.o.Store.Linked(r.ID, event.ID{}, 1)
		if err != nil {
			return view, nil, err
		}
		if len(recovered) > 0 {
			view.RecoveredAs = recovered[0].String()
		}
	}
	deliveries, err := s.o.Store.Deliveries(r)
	if err != nil {
		return view, nil, err
	}
	for i := range deliveries {
		d := &deliveries[i]
		view.Routes = append(view.Routes, wire.Route{
			Delivery: d.ID.String(), Connection: d.Connection, Destination: d.Destination, State: d.State.String(),
			Paused: s.paused(d), Held: d.State == event.Pending && (d.Stage == event.Held || s.holdOf(r, d) != nil),
		})
	}
	view.Unrouted, err = s.o.Store.Unrouted(r)
	return view, deliveries, err
}

func (s *Service) paused(d *event.Delivery) bool {
	return d.State == event.Pending && s.o.Lanes.Paused(d.Destination)
}

func (s *Service) deliveryView(e *evidence, d *event.Delivery) (wire.Delivery, error) {
	r, secrets := e.Request, e.secrets()
	view := wire.Delivery{
		ID: d.ID.String(), State: d.State.String(), Stage: d.Stage.String(), Paused: s.paused(d), Hold: s.holdOf(r, d),
		Request: r.ID.String(), Source: d.Source, Connection: d.Connection, Destination: d.Destination,
		EventID: r.EventID, EventType: r.EventType, ReceivedAt: r.ReceivedAt, ChangedAt: d.ChangedAt,
		AttemptCount: d.Last.Number, Status: d.Last.Status, Cause: d.Cause, Detail: secrets.Excerpt(d.Detail),
		Transformed: d.Transformed, OrderKey: secrets.Text(d.OrderKey), Replay: d.Replay, Replaces: idText(d.Replaces),
		ReplacedBy: idText(d.ReplacedBy), Job: d.Job,
	}
	if d.Stage == event.Scheduled && !view.Paused && view.Hold == nil {
		view.NextAttempt = s.o.Store.Wall(d.Due)
	}
	if d.State == event.Delivered || d.State == event.Filtered {
		return view, nil
	}
	safety, err := e.safety(d)
	view.Safety = safetyOf(safety)
	return view, err
}

func attemptView(a *event.Attempt, secrets *mask.Secrets) wire.Attempt {
	return wire.Attempt{
		Number: a.Number, Start: a.Start, Delay: wire.Seconds(a.Delay.Seconds()),
		Duration: wire.Seconds(a.Duration.Seconds()), Probe: a.Probe, Status: a.Status, Failure: a.Failure,
		Error: secrets.Text(a.Error), Headers: headersView(a.Headers, secrets),
		Body: wire.Bytes(secrets.Excerpt(string(a.Body))), ResponseDropped: a.ResponseDropped,
		Decision: a.Decision.String(), Why: a.Why, NextDelay: wire.Seconds(a.NextDelay.Seconds()),
		RetryAfter: a.RetryAfter,
	}
}

func headersView(headers webhook.Headers, secrets *mask.Secrets) []wire.Header {
	view := make([]wire.Header, len(headers))
	for i, h := range headers {
		view[i] = wire.Header{Name: h.Name, Value: secrets.Header(h.Name, h.Value)}
	}
	return view
}

// isLabel reports whether h holds r's event ID or type.
// Every list shows those, so it is no credential, whatever its name.
func isLabel(r *event.Request, h webhook.Header) bool {
	return h.Value == r.EventID || h.Value == r.EventType
}

func requestHeader(r *event.Request, h webhook.Header, secrets *mask.Secrets) string {
	if isLabel(r, h) {
		return secrets.Text(h.Value)
	}
	return secrets.Header(h.Name, h.Value)
}

func requestHeaders(r *event.Request, secrets *mask.Secrets) []wire.Header {
	view := make([]wire.Header, len(r.Headers))
	for i, h := range r.Headers {
		view[i] = wire.Header{Name: h.Name, Value: requestHeader(r, h, secrets)}
	}
	return view
}

// deliverySecrets is what to mask in the views of r's deliveries.
func (s *Service) deliverySecrets(r *event.Request) *mask.Secrets {
	sent := r.Request
	sent.Headers = slices.DeleteFunc(slices.Clone(r.Headers), func(h webhook.Header) bool { return isLabel(r, h) })
	return s.secrets().With(&sent)
}

// shown returns the start of a body, cut so that text stays text.
func shown(body []byte) (start wire.Bytes, truncated bool) {
	if len(body) <= wire.ShownBody {
		return body, false
	}
	return slices.Clone(body[:characterStart(body, wire.ShownBody)]), true
}

func outputView(contentType string, body []byte, secrets *mask.Secrets) *wire.Output {
	start, truncated := shown(body)
	return &wire.Output{
		ContentType: contentType, Size: len(body), Body: wire.Bytes(secrets.Text(string(start))), Truncated: truncated,
	}
}
