package replay

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/wal/query"
)

// repeatWindow is how long a replay by filter leaves alone what another
// delivered under the same routing. It guards against a command run twice.
const repeatWindow = time.Hour

// replayDelivery selects a replay on the delivery's connection, or on those that stand in for it.
func (s *selection) replayDelivery(row query.Row) error {
	d := row.Delivery
	if d.State == event.Pending && d.Job != "" && d.Stage != event.Held && d.Budget.Attempts == 0 {
		return s.leaveOut(s.onItsWay(d))
	}
	if d.State == event.Discarded && s.filter.Cause != "" && s.filter.State == "" {
		return s.leaveOut(skipDiscarded) // it keeps its cause, but is no longer among those that died of it
	}
	heirs := lineage.Heirs(s.config, row.Request, d)
	// A filter's destination says where to send, unless d cannot be sent there any more. Then it only selects d.
	if named := s.filter.Destination; named != "" && len(heirs) > 0 && named != heirs[0].Destination {
		if _, hold := lineage.CourseOf(s.config, d); hold == nil {
			return s.leaveOut(event.SkipElsewhere)
		}
	}
	return s.replayOn(heirs, row)
}

// replayRequest selects a replay on each of the source's connections that the filter allows.
func (s *selection) replayRequest(request *event.Request) error {
	meant := len(s.IDs) > 0 || s.filter.State == request.State.String() // and not only caught by a wide filter
	switch state := request.State; {
	case state == event.Handshake:
		return s.leaveOut("a handshake, which is never delivered")
	case state == event.Duplicate && !meant && !s.Duplicates:
		return s.leaveOut("a duplicate")
	case (state == event.Conflicting || state == event.Rejected) && !meant:
		return s.leaveOut(event.Skip(state.String()))
	case state == event.Rejected:
		return s.verifyAgain(request)
	}
	var connections []*config.Connection
	if source := lineage.Source(s.config, request); source != nil {
		connections = slices.DeleteFunc(slices.Clone(source.Connections), func(c *config.Connection) bool {
			return s.filter.Destination != "" && s.filter.Destination != c.Destination ||
				s.filter.Connection != "" && s.filter.Connection != c.Name
		})
	}
	if len(connections) == 0 && request.Source == config.AlertSource && len(s.IDs) == 0 && s.filter.Source == "" {
		return nil // nobody asked for this alert, and "left out" would read as a lost event
	}
	return s.replayOn(connections, query.Row{Request: request})
}

func (s *selection) verifyAgain(request *event.Request) error {
	if s.filter.Destination != "" || s.filter.Connection != "" {
		return s.leaveOut("rejected, and once verified it would go to every destination")
	}
	if skip, err := verifiable(s.store, s.config, request); err != nil {
		return err
	} else if skip != "" {
		return s.leaveOut(skip)
	}
	return s.take(request, wholeRequest(event.OpVerify, request))
}

// replayOn selects a replay on each connection. The row has a delivery if one was chosen.
func (s *selection) replayOn(connections []*config.Connection, row query.Row) error {
	request, chosen := row.Request, row.Delivery
	if lineage.Source(s.config, request) == nil {
		return s.leaveOut(skipNoSource)
	}
	if len(connections) == 0 {
		return s.leaveOut(event.SkipNoConnection)
	}
	eventType, err := s.eventType(request, connections)
	if err != nil {
		return err
	}
	h, err := s.histories.Of(request, row.Siblings)
	if err != nil {
		return err
	}
	// An unrouted or conflicting request is routed as it would have been
	// on arrival, with filtered or dead deliveries if need be.
	if !request.NeedsRoute && request.State != event.Conflicting || len(h.Deliveries) > 0 {
		refuses := func(c *config.Connection) bool { return !c.Rule.Matches(eventType) }
		if connections = slices.DeleteFunc(connections, refuses); len(connections) == 0 && eventType == "" {
			return s.leaveOut(skipNoEventType)
		} else if len(connections) == 0 {
			return s.leaveOut(event.SkipEventType)
		}
	}
	c := wholeRequest(event.OpReplay, request)
	if chosen != nil {
		c = oneDelivery(event.OpReplay, chosen)
	}
	if c.Seen = len(h.Deliveries); eventType != request.EventType {
		c.EventType = eventType
	}
	for _, connection := range connections {
		c.Connection, c.Destination, c.Sent = connection.Name, connection.Destination, h.Sent(connection.Name)
		if skip := s.replayable(&c.Task, h, chosen); skip != "" {
			err = s.leaveOut(skip)
		} else {
			err = s.send(c, h, chosen)
		}
		if err != nil {
			return err
		}
	}
	return nil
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
		err = query.WithBody(context.Background(), s.store, request, read)
	} else {
		err = read(request)
	}
	return eventType, err
}

// replayable says why the request's deliveries on t's connection rule t out.
func (s *selection) replayable(t *event.Task, h *event.History, chosen *event.Delivery) event.Skip {
	guarded := len(s.IDs) == 0 && !s.Again
	for _, i := range h.Near(t) {
		d := &h.Deliveries[i]
		same := d.Connection == t.Connection
		renamed := d.Destination == t.Destination && s.config.Connections[d.Connection] == nil
		switch {
		case guarded && (same || renamed) && d.State == event.Delivered && s.seeksUndelivered(chosen):
			return SkipDelivered
		case !same:
		case d.State == event.Pending && d.Stage != event.Held && (chosen == nil || d.ID != chosen.ID):
			return s.onItsWay(d)
		case guarded && d.Replay && (d.State == event.Delivered || d.State == event.Pending) && s.repeats(d):
			return SkipReplayed
		}
	}
	return ""
}

// seeksUndelivered reports whether the filter matched something for having been passed over.
// A filtered or discarded delivery, or a duplicate, keeps that state after a replay has made up for it.
func (s *selection) seeksUndelivered(chosen *event.Delivery) bool {
	if chosen == nil {
		return s.filter.State == event.Duplicate.String()
	}
	return chosen.State == event.Filtered || chosen.State == event.Discarded
}

// repeats reports whether replaying would only do again what the replay d has just done.
func (s *selection) repeats(d *event.Delivery) bool {
	if s.store.Since(d.ChangedAt) >= repeatWindow {
		return false
	}
	same, known := s.sameRouting[d.Job]
	if !known {
		earlier, err := jobs.Get(s.store, d.Job)
		same = err != nil || earlier.Routing == s.routing
		s.sameRouting[d.Job] = same
	}
	return same
}
