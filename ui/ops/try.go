package ops

import (
	"cmp"
	"context"
	"errors"

	"holdfast/internal/api"
	"holdfast/internal/route"
	"holdfast/internal/webhook"
)

// Try runs a connection's rules on a request, and neither sends nor stores anything.
func (s *Service) Try(ctx context.Context, t api.Try) (tried api.Tried, err error) {
	var spec route.Spec
	var source string
	if t.Connection != "" || t.Filter == nil && t.Transform == nil && t.OrderBy == nil {
		connections := s.o.Config().Connections
		c := connections[t.Connection]
		if c == nil {
			return tried, unknown(api.CodeNotFound, "connection", t.Connection, connections)
		}
		spec, source, tried.Destination = c.Rule.Spec(), c.Source, c.Destination
	}
	for setting, unsaved := range map[*string]*string{&spec.Filter: t.Filter, &spec.Transform: t.Transform, &spec.OrderBy: t.OrderBy} {
		if unsaved != nil {
			*setting = *unsaved
		}
	}
	rule, err := route.Compile(spec)
	if err != nil {
		return tried, api.Errorf(api.CodeInvalid, "%v", err)
	}
	in, err := s.tryInput(t, source)
	if err != nil {
		return tried, err
	}
	if !rule.Matches(in.EventType) {
		tried.State, tried.Setting, tried.Message = api.Filtered, "events", "no pattern takes the event's type"
		return tried, nil
	}
	decision, err := rule.Decide(ctx, in)
	secrets := s.secrets().With(in.Request)
	switch failure, failed := errors.AsType[*route.Error](err); {
	case failed:
		tried.State, tried.Setting, tried.Message = api.Dead, failure.Setting, secrets.Text(failure.Message)
	case err != nil:
		return tried, err
	case decision.Filtered:
		tried.State, tried.Setting, tried.Message = api.Filtered, "filter", "the filter gave no result that is true"
	default:
		tried.State, tried.OrderKey = api.Pending, secrets.Text(decision.OrderKey)
		if out := decision.Output; out != nil {
			tried.Output = outputView(out.ContentType, out.Body, secrets)
		}
	}
	return tried, nil
}

func (s *Service) tryInput(t api.Try, source string) (route.Input, error) {
	if (t.RequestID == "") == (t.Request == nil) {
		return route.Input{}, api.Errorf(api.CodeInvalid, "give one of request_id and request")
	}
	if t.Request == nil {
		r, err := s.load(t.RequestID)
		if err != nil {
			return route.Input{}, err
		}
		if r.BodyDropped {
			return route.Input{}, api.Errorf(api.CodeConflict, "the body of %s was not kept", r.ID)
		}
		return route.Input{Request: &r.Request, Source: r.Source, EventID: r.EventID, EventType: r.EventType, ReceivedAt: r.ArrivedAt()}, nil
	}
	r := &webhook.Request{Method: "POST", Query: t.Request.Query, Body: t.Request.Body}
	for _, h := range t.Request.Headers {
		r.Headers = append(r.Headers, webhook.Header(h))
	}
	in := route.Input{Request: r, Source: source, EventID: t.Request.EventID, EventType: t.Request.EventType, ReceivedAt: s.o.Clock.Now()}
	if c := s.o.Config().Sources[source]; c != nil {
		found := c.Verifier.Identify(r)
		in.EventID, in.EventType = cmp.Or(in.EventID, found.EventID), cmp.Or(in.EventType, found.EventType)
	}
	return in, nil
}
