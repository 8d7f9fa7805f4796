package cli

import (
	"context"
	"slices"
	"strings"

	"holdfast/internal/route"
	"holdfast/internal/wire"
)

// hintIfUntaken says why a request that was answered 200 goes nowhere.
// Sending needs no admin token, so without one it says nothing.
func (s *session) hintIfUntaken(id string) {
	if s.connect() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, sendTimeout)
	defer cancel()
	request, err := s.client.Request(ctx, id)
	if err != nil || request.State != wire.Accepted {
		return
	}
	if request.Unrouted {
		s.err.linef("%s has no connection, so the event is kept as unrouted.", request.Source)
		return
	}
	flow, _ := s.client.Flow(ctx) // only for a hint
	var taken []string
	for _, c := range flow.From(request.Source) {
		if rule, err := route.Compile(route.Spec{Events: c.Events}); err != nil || rule.Matches(request.EventType) {
			return
		}
		taken = append(taken, c.Events...)
	}
	if slices.Sort(taken); len(taken) > 0 {
		s.err.linef("It is not delivered: no connection of %s takes the event type %q. They take %s.",
			request.Source, request.EventType, strings.Join(slices.Compact(taken), ", "))
		s.err.linef("Choose one with --event-type TYPE, or send a FILE of that type.")
	}
}
