package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/internal/wire"
	"holdfast/wal/query"
)

// repeatWindow is how long a replay by filter leaves alone what another
// delivered under the same routing. It guards against a command run twice.
const repeatWindow = time.Hour

// retryable says why a retry would do nothing for d.
func retryable(d *event.Delivery, c *config.Config, now time.Time) error {
	switch _, hold := lineage.CourseOf(c, d); {
	case d.State == event.Filtered:
		return skipped("filtered, so only a replay can send it")
	case hold != nil:
		return skipped(hold.Reason)
	case d.State == event.Pending && (d.Stage != event.Scheduled || !d.Due.After(now)):
		return skipOnItsWay
	}
	return nil
}

func chosen(o op, d *event.Delivery) unit {
	u := unit{Op: o, ID: d.ID, State: d.State, Seen: d.Last.Number, Job: d.Job, Destination: d.Destination, ChangedAt: d.ChangedAt}
	u.Sent = sent(d)
	return u
}

// send adds a retry or a replay, with its risk. from is the delivery that was chosen, if one was.
func (s *selection) send(u unit, request *event.Request, from *event.Delivery) error {
	if err := s.siblings.read(s.runner.o.Store, request); err != nil {
		return err
	}
	if s.siblings.history == nil {
		history, err := s.runner.o.Store.History(request)
		if err != nil {
			return err
		}
		s.siblings.history = &history
	}
	u.Risky = s.siblings.history.Safety(u.Destination, from) == event.MaybeProcessed || from != nil && s.mayBeInFlight(from)
	return s.add(request, u)
}

func (s *selection) mayBeInFlight(d *event.Delivery) bool {
	due := d.Stage == event.Queued || d.Stage == event.Scheduled && !d.Due.After(s.runner.o.Store.Now())
	return due && s.health[d.Destination].InFlight > 0
}

// onItsWay is the reason to pass over a pending delivery.
func (s *selection) onItsWay(d *event.Delivery) skipped {
	if s.health[d.Destination].Paused {
		return skipPaused
	}
	return skipOnItsWay
}

// delivery selects what the submission means for one delivery.
func (s *selection) delivery(request *event.Request, d *event.Delivery) error {
	switch s.Kind {
	case wire.Retry:
		if err := retryable(d, s.config, s.runner.o.Store.Now()); errors.Is(err, skipOnItsWay) {
			return s.onItsWay(d)
		} else if err != nil {
			return err
		}
		return s.send(chosen(opRetry, d), request, d)
	case wire.Discard:
		if d.State != event.Dead && d.State != event.Pending {
			return skipped("already " + d.State.String())
		}
		u := chosen(opDiscard, d)
		u.InFlight = s.mayBeInFlight(d)
		return s.add(request, u)
	}
	if d.State == event.Pending && d.Job != "" && d.Stage != event.Held && d.Budget.Attempts == 0 {
		return s.onItsWay(d)
	}
	if d.State == event.Discarded && s.filter.Cause != "" && s.filter.State == "" {
		return skipDiscarded // it keeps its cause, but is no longer among those that died of it
	}
	heirs := lineage.Heirs(s.config, request, d)
	if len(heirs) > 0 && leadsElsewhere(s.config, d, heirs[0], s.filter.Destination) {
		return skipElsewhere
	}
	return s.replayOn(heirs, request, d)
}

// leadsElsewhere reports whether a replay of d on c would miss the destination that a
// filter names. If d cannot be sent there any more, the filter only selects it.
func leadsElsewhere(cfg *config.Config, d *event.Delivery, c *config.Connection, destination string) bool {
	_, hold := lineage.CourseOf(cfg, d)
	return hold == nil && destination != "" && destination != c.Destination
}

// request selects what the submission means for a whole request.
func (s *selection) request(request *event.Request) error {
	store, whole := s.runner.o.Store, event.DeliveryID{Request: request.ID}
	if s.Kind == wire.Replay {
		return s.replayRequest(request)
	}
	deliveries, err := store.Deliveries(request)
	if err != nil {
		return err
	}
	unrouted, err := store.Unrouted(request)
	switch {
	case err != nil:
		return err
	case (unrouted || request.State == event.Conflicting) && s.Kind == wire.Discard:
		return s.add(request, unit{Op: opRelease, ID: whole})
	case request.State == event.Conflicting:
		return skipped("conflicting, so only a replay can send it")
	case unrouted:
		return skipped("unrouted, so only a replay can send it")
	}
	deliveries = slices.DeleteFunc(deliveries, func(d event.Delivery) bool {
		return d.State != event.Dead && d.State != event.Pending || !s.filter.MatchesDelivery(&d)
	})
	if len(deliveries) == 0 {
		return skipped("has no dead or pending delivery")
	}
	for i := range deliveries {
		if err := s.note(s.delivery(request, &deliveries[i])); err != nil {
			return err
		}
	}
	return nil
}

func (s *selection) replayRequest(request *event.Request) error {
	explicit := len(s.IDs) > 0
	switch request.State {
	case event.Handshake:
		return skipped("a handshake, which is never delivered")
	case event.Duplicate:
		if !explicit && !s.Duplicates && s.filter.State != wire.Duplicate {
			return skipped("a duplicate")
		}
	case event.Conflicting:
		if !explicit && s.filter.State != wire.Conflicting {
			return skipped("conflicting")
		}
	case event.Rejected:
		switch {
		case !explicit && s.filter.State != wire.Rejected:
			return skipped("rejected")
		case s.filter.Destination != "" || s.filter.Connection != "":
			return skipped("rejected, and once verified it would go to every destination")
		}
		if err := s.runner.recoverable(request, s.config); err != nil {
			return err
		}
		return s.add(request, unit{Op: opRecover, ID: event.DeliveryID{Request: request.ID}})
	}
	connections := s.connections(request, func(c *config.Connection) bool {
		return (s.filter.Destination == "" || s.filter.Destination == c.Destination) &&
			(s.filter.Connection == "" || s.filter.Connection == c.Name)
	})
	if len(connections) == 0 && request.Source == config.AlertSource && !explicit && s.filter.Source == "" {
		return nil // nobody asked for this alert, and "left out" would read as a lost event
	}
	return s.replayOn(connections, request, nil)
}

func (s *selection) connections(request *event.Request, keep func(*config.Connection) bool) (kept []*config.Connection) {
	if source := lineage.Source(s.config, request); source != nil {
		for _, c := range source.Connections {
			if keep(c) {
				kept = append(kept, c)
			}
		}
	}
	return kept
}

// eventType reads a request's type afresh if a connection's events need it, since event_type may have been mended.
func (s *selection) eventType(request *event.Request, connections []*config.Connection) (eventType string, err error) {
	if !slices.ContainsFunc(connections, func(c *config.Connection) bool { return !c.Rule.Matches("") }) {
		return request.EventType, nil
	}
	verifier := s.config.Sources[connections[0].Source].Verifier
	read := func(r *event.Request) error {
		afresh, _ := verifier.EventType(&r.Request) // the router gives the reason, if it comes to that
		eventType = cmp.Or(strings.Clone(afresh), r.EventType)
		return nil
	}
	if verifier.TypeInBody() {
		err = query.WithBody(context.Background(), s.runner.o.Store, request, read)
	} else {
		err = read(request)
	}
	return eventType, err
}

// replayOn selects a replay on each connection. from is the delivery that was chosen, if one was.
func (s *selection) replayOn(connections []*config.Connection, request *event.Request, from *event.Delivery) error {
	if lineage.Source(s.config, request) == nil {
		return skipNoSource
	}
	if len(connections) == 0 {
		return skipNoConnection
	}
	eventType, err := s.eventType(request, connections)
	if err != nil {
		return err
	}
	if err := s.siblings.read(s.runner.o.Store, request); err != nil {
		return err
	}
	deliveries := s.siblings.all
	// An unrouted or conflicting request is routed as it would have been on arrival, by filtered or dead deliveries if need be.
	if !request.NeedsRoute && request.State != event.Conflicting || len(deliveries) > 0 {
		connections = slices.DeleteFunc(connections, func(c *config.Connection) bool { return !c.Rule.Matches(eventType) })
		if len(connections) == 0 && eventType == "" {
			return skipNoEventType
		}
		if len(connections) == 0 {
			return skipEventType
		}
	}
	for _, c := range connections {
		u := unit{Op: opReplay, ID: event.DeliveryID{Request: request.ID}}
		if from != nil {
			u = chosen(opReplay, from)
		}
		if eventType != request.EventType {
			u.EventType = eventType
		}
		u.Seen, u.Sent, u.Connection, u.Destination = len(deliveries), s.siblings.sent(c.Name), c.Name, c.Destination
		err := s.replayable(u, from)
		if err == nil {
			err = s.send(u, request, from)
		}
		if err := s.note(err); err != nil {
			return err
		}
	}
	return nil
}

// replayable says why the request's deliveries on u's connection rule u out.
func (s *selection) replayable(u unit, from *event.Delivery) error {
	for _, i := range s.siblings.near(&u) {
		d := &s.siblings.all[i]
		same := d.Connection == u.Connection
		renamed := d.Destination == u.Destination && s.config.Connections[d.Connection] == nil
		switch {
		case (same || renamed) && d.State == event.Delivered && s.seeksUndelivered(from):
			return skipDelivered
		case !same:
		case d.State == event.Pending && d.Stage != event.Held && (from == nil || d.ID != from.ID):
			return s.onItsWay(d)
		case d.Replay && (d.State == event.Delivered || d.State == event.Pending) && s.repeats(d):
			return skipReplayed
		}
	}
	return nil
}

// seeksUndelivered reports whether the filter matched something for having been passed over.
// A filtered or discarded delivery, or a duplicate, keeps that state after a replay has made up for it.
func (s *selection) seeksUndelivered(from *event.Delivery) bool {
	switch {
	case len(s.IDs) > 0 || s.Again:
		return false
	case from == nil:
		return s.filter.State == wire.Duplicate
	}
	return from.State == event.Filtered || from.State == event.Discarded
}

// repeats reports whether replaying would only do again what the replay d has just done.
func (s *selection) repeats(d *event.Delivery) bool {
	if len(s.IDs) > 0 || s.Again || s.runner.o.Store.Since(d.ChangedAt) >= repeatWindow {
		return false
	}
	same, known := s.sameRouting[d.Job]
	if !known {
		rec, err := s.runner.load(d.Job)
		same = err != nil || rec.Routing == s.routing
		s.sameRouting[d.Job] = same
	}
	return same
}
