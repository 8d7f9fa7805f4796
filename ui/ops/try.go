package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/internal/mask"
	"holdfast/internal/provider"
	"holdfast/internal/route"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
	"holdfast/wal/query"
)

// Try runs a connection's rules on a request, and neither sends nor stores anything.
func (s *Service) Try(ctx context.Context, t wire.Try) (tried wire.Tried, err error) {
	var spec route.Spec
	var source string
	if t.Connection != "" || t.Filter == nil && t.Transform == nil && t.OrderBy == nil {
		connections := s.o.Config().Connections
		c := connections[t.Connection]
		if c == nil {
			return tried, unknown(wire.CodeNotFound, "connection", t.Connection, connections)
		}
		spec, source, tried.Destination = c.Rule.Spec(), c.Source, c.Destination
	}
	edits := map[*string]*string{&spec.Filter: t.Filter, &spec.Transform: t.Transform, &spec.OrderBy: t.OrderBy}
	for setting, unsaved := range edits {
		if err := s.replaceExpression(setting, unsaved); err != nil {
			return tried, err
		}
	}
	rule, err := route.Compile(spec)
	if err != nil {
		return tried, wire.Errorf(wire.CodeInvalid, "%v", err)
	}
	r, err := s.tryRequest(t, source)
	if err != nil {
		return tried, err
	}
	if t.Request != nil {
		err = s.runRules(ctx, rule, r, &tried)
	} else {
		err = query.WithBody(ctx, s.o.Store, r, func(whole *event.Request) error {
			if c := lineage.Source(s.o.Config(), whole); c != nil { // as a replay would
				afresh, _ := c.Verifier.EventType(&whole.Request)
				whole.EventType = cmp.Or(afresh, whole.EventType)
			}
			return s.runRules(ctx, rule, whole, &tried)
		})
	}
	if err != nil {
		return tried, stored(t.RequestID, err)
	}
	tried.State = tried.RuleState
	if now := lineage.Source(s.o.Config(), r); now != nil && t.Request == nil {
		r.Source = now.Name // as the router would see it
	}
	if source != "" && source != r.Source {
		tried.State = wire.OtherSource
		tried.Reason = fmt.Sprintf("it came to %s, and %s takes the requests of %s", r.Source, t.Connection, source)
	} else if r.State != event.Accepted {
		tried.State, tried.Reason = r.State.String(), whyNotRouted(r)
	}
	return tried, nil
}

// TryOffline is Service.Try without a store, so for a supplied request alone.
func TryOffline(ctx context.Context, c *config.Config, t wire.Try) (wire.Tried, error) {
	t.RequestID = ""
	s := Service{o: Options{Clock: clock.System{}, Config: func() *config.Config { return c }}}
	return s.Try(ctx, t)
}

// replaceExpression puts unsaved in the place of saved. A saved expression is shown with its secrets masked, so
// one that comes back unchanged runs as it was saved. An edited one does not get the secrets: it could print them.
func (s *Service) replaceExpression(saved, unsaved *string) error {
	switch shown := s.secrets().Text(*saved); {
	case unsaved == nil || strings.TrimSpace(*unsaved) == strings.TrimSpace(shown):
	case strings.Contains(*unsaved, mask.Masked) && s.rulesHoldSecrets():
		return wire.Errorf(wire.CodeInvalid, "%s stands for a secret in a saved expression, "+
			"and an edited one runs as typed; put a value in its place", mask.Masked)
	default:
		*saved = *unsaved
	}
	return nil
}

// rulesHoldSecrets looks at every connection, since a draft may have been begun on another.
func (s *Service) rulesHoldSecrets() bool {
	for _, c := range s.o.Config().Connections {
		spec := c.Rule.Spec()
		if text := spec.Filter + "\n" + spec.Transform; s.secrets().Text(text) != text {
			return true
		}
	}
	return false
}

func whyNotRouted(r *event.Request) string {
	switch r.State {
	case event.Rejected:
		return "it was rejected (" + strings.ReplaceAll(r.Reason, "_", " ") + ")"
	case event.Handshake:
		return "it is a handshake, which is only answered"
	case event.Duplicate:
		return "it is a duplicate of " + r.Original.String()
	}
	return "it is " + r.State.String() + ", and waits for a person"
}

func (s *Service) runRules(ctx context.Context, rule *route.Rule, r *event.Request, tried *wire.Tried) error {
	in := route.Input{
		Request: &r.Request, Source: r.Source, EventID: r.EventID, EventType: r.EventType, ReceivedAt: r.ArrivedAt(),
	}
	var whyNoType error
	if c := lineage.Source(s.o.Config(), r); c != nil {
		if rule.FindFaults(&in, c.Verifier); r.EventType == "" {
			_, whyNoType = c.Verifier.EventType(&r.Request)
		}
	}
	secrets := s.deliverySecrets(r)
	if taken, failure := rule.Takes(r.EventType, whyNoType); failure != nil {
		tried.RuleState, tried.Setting, tried.Message = wire.Dead, failure.Setting, secrets.Text(failure.Message)
		return nil
	} else if !taken {
		tried.RuleState, tried.Setting, tried.Message = wire.Filtered, "events", "no pattern takes the event's type"
		return nil
	}
	decision, err := rule.Decide(ctx, in)
	switch failure, failed := errors.AsType[*route.Error](err); {
	case failed:
		tried.RuleState, tried.Setting, tried.Message = wire.Dead, failure.Setting, secrets.Text(failure.Message)
	case err != nil:
		return err
	case decision.Filtered:
		tried.RuleState, tried.Setting = wire.Filtered, "filter"
		tried.Message = "the filter gave no result that is true"
	default:
		tried.RuleState, tried.OrderKey = wire.Pending, secrets.Text(decision.OrderKey)
		if out := decision.Output; out != nil {
			tried.Output = outputView(out.ContentType, out.Body, secrets)
		}
	}
	return nil
}

// tryRequest returns the stored request without its body, or the supplied one as source would store it.
func (s *Service) tryRequest(t wire.Try, source string) (*event.Request, error) {
	if (t.RequestID == "") == (t.Request == nil) {
		return nil, wire.Errorf(wire.CodeInvalid, "give one of request_id and request")
	}
	if t.Request == nil {
		r, err := s.request(t.RequestID)
		if err != nil {
			return nil, err
		}
		if r.BodyDropped {
			return nil, wire.Errorf(wire.CodeConflict, "the body of %s was not kept", r.ID)
		}
		return r, nil
	}
	r := &event.Request{
		Request: webhook.Request{Method: "POST", Query: t.Request.Query, Body: t.Request.Body},
		Source:  source, EventID: t.Request.EventID, EventType: t.Request.EventType, ReceivedAt: s.o.Clock.Now(),
	}
	for _, h := range t.Request.Headers {
		r.Headers = append(r.Headers, webhook.Header(h))
	}
	if c := s.o.Config().Sources[source]; c != nil {
		found := c.Verifier.Identify(&r.Request)
		r.EventID, r.EventType = cmp.Or(r.EventID, found.EventID), cmp.Or(r.EventType, found.EventType)
		if found.Outcome == provider.Handshake {
			*r, _ = event.AcceptHandshake(*r)
			return r, nil
		}
	}
	*r, _ = event.Accept(*r, nil, false)
	return r, nil
}
