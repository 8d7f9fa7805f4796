package replay

import (
	"slices"

	"holdfast/internal/event"
	"holdfast/wal/query"
)

// The reasons to leave something out, besides those of package event.
const (
	skipPaused      event.Skip = "waiting for its destination, which is paused"
	skipUnmatched   event.Skip = "does not match the filter"
	skipUncounted   event.Skip = "new or changed since the count"
	skipDiscarded   event.Skip = "discarded"
	skipNoSource    event.Skip = "its source is not in the configuration"
	skipNoEventType event.Skip = "its event type cannot be read"

	// Submission.Again overrides these two.
	SkipReplayed  = "already replayed within the last hour"
	SkipDelivered = "already delivered on that connection"
)

// chooseID selects what the submission means for one of its IDs.
func (s *selection) chooseID(id givenID) error {
	request, err := s.store.Request(id.Request)
	switch {
	case err != nil:
		return err
	case !id.isDelivery && s.filter.AsksOutcome():
		return s.chooseAmong(request, s.filter.MatchesDelivery, skipUnmatched)
	case !id.isDelivery:
		return s.chooseRequest(request)
	}
	d, err := s.store.DeliveryOf(request, id.DeliveryID)
	if err != nil {
		return err
	}
	if !s.filter.MatchesDelivery(&d) {
		return s.leaveOut(skipUnmatched)
	}
	return s.chooseDelivery(query.Row{Request: request, Delivery: &d})
}

// chooseRequest selects what the submission means for a whole request.
func (s *selection) chooseRequest(request *event.Request) error {
	if s.Kind == Replay {
		return s.replayRequest(request)
	}
	unrouted, err := s.store.Unrouted(request)
	switch {
	case err != nil:
		return err
	case (unrouted || request.State == event.Conflicting) && s.Kind == Discard:
		return s.take(request, wholeRequest(event.OpDiscardRequest, request))
	case request.State == event.Conflicting:
		return s.leaveOut("conflicting, so only a replay can send it")
	case unrouted:
		return s.leaveOut("unrouted, so only a replay can send it")
	}
	wanted := func(d *event.Delivery) bool { return d.Unfinished() && s.filter.MatchesDelivery(d) }
	return s.chooseAmong(request, wanted, "has no dead or pending delivery")
}

// chooseAmong chooses each of a request's deliveries that is wanted. If none is, it leaves the request out.
func (s *selection) chooseAmong(request *event.Request, wanted func(*event.Delivery) bool, ifNone event.Skip) error {
	deliveries, err := s.store.Deliveries(request)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(deliveries, func(d event.Delivery) bool { return wanted(&d) }) {
		return s.leaveOut(ifNone)
	}
	for i := 0; i < len(deliveries) && err == nil; i++ {
		if d := &deliveries[i]; wanted(d) {
			err = s.chooseDelivery(query.Row{Request: request, Delivery: d, Siblings: deliveries})
		}
	}
	return err
}

// chooseDelivery selects what the submission means for one delivery.
func (s *selection) chooseDelivery(row query.Row) error {
	d := row.Delivery
	switch s.Kind {
	case Replay:
		return s.replayDelivery(row)
	case Discard:
		if !d.Unfinished() {
			return s.leaveOut(event.Skip("already " + d.State.String()))
		}
		c := oneDelivery(event.OpDiscard, d)
		c.inFlight = s.mayBeInFlight(d)
		return s.take(row.Request, c)
	}
	if skip := event.Retryable(d, routing{s.config}, s.store.Now()); skip == event.SkipOnItsWay {
		return s.leaveOut(s.onItsWay(d))
	} else if skip != "" {
		return s.leaveOut(skip)
	}
	h, err := s.histories.Of(row.Request, row.Siblings)
	if err != nil {
		return err
	}
	return s.send(oneDelivery(event.OpRetry, d), h, d)
}

func oneDelivery(op event.Op, d *event.Delivery) choice {
	return choice{Task: event.TaskFor(op, d), changedAt: d.ChangedAt}
}

func wholeRequest(op event.Op, r *event.Request) choice {
	return choice{Task: event.Task{Op: op, ID: event.DeliveryID{Request: r.ID}}}
}

// send takes a retry or a replay, with its risk. chosen is the delivery that was chosen, or nil.
func (s *selection) send(c choice, h *event.History, chosen *event.Delivery) error {
	c.risky = h.Safety(c.Destination, chosen) == event.MaybeProcessed || chosen != nil && s.mayBeInFlight(chosen)
	c.Safe = !c.risky
	return s.take(h.Request, c)
}

func (s *selection) mayBeInFlight(d *event.Delivery) bool {
	due := d.Stage == event.Queued || d.Stage == event.Scheduled && !d.Due.After(s.store.Now())
	return due && s.health[d.Destination].InFlight > 0
}

// onItsWay is the reason to pass over a pending delivery.
func (s *selection) onItsWay(d *event.Delivery) event.Skip {
	if s.health[d.Destination].Paused {
		return skipPaused
	}
	return event.SkipOnItsWay
}
