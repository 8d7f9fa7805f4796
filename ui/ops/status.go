package ops

import (
	"cmp"
	"context"
	"slices"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/version"
	"holdfast/internal/wire"
	"holdfast/scheduler"
	"holdfast/wal"
)

// Healthy returns nil when a request could be made durable now.
func (s *Service) Healthy() error { return s.o.Store.Healthy() }

func requestCounts() map[string]int64 {
	return map[string]int64{wire.Accepted: 0, wire.Duplicate: 0, wire.Conflicting: 0, wire.Handshake: 0, wire.Rejected: 0}
}

func deliveryCounts() map[string]int64 {
	return map[string]int64{wire.Pending: 0, wire.Delivered: 0, wire.Dead: 0, wire.Filtered: 0, wire.Discarded: 0}
}

// Status returns health, counts and lanes. Its cost does not grow with what is stored.
func (s *Service) Status(context.Context) (status wire.Status, err error) {
	status = wire.Status{
		Healthy: true, Version: version.String(), Time: s.o.Clock.Now(), StartedAt: s.started,
		Requests: requestCounts(), Deliveries: deliveryCounts(), Troubles: []wire.Trouble{}, Alerts: []wire.Alert{},
	}
	if err := s.Healthy(); err != nil {
		status.Healthy, status.Problem = false, err.Error()
	}
	counts := s.o.Store.Counts()
	s.addSources(&status, counts)
	s.addDestinations(&status, counts)
	status.Jobs, err = s.jobs.Unfinished()
	if s.o.Monitor != nil {
		s.o.Monitor(&status)
	}
	return status, err
}

func (s *Service) addSources(status *wire.Status, counts map[wal.Bucket]int64) {
	sources, renamed := map[string]*wire.SourceStatus{}, map[string]string{}
	for name, c := range s.o.Config().Sources {
		sources[name] = &wire.SourceStatus{Name: name, Provider: c.Provider, Requests: requestCounts()}
		for _, former := range s.o.Config().FormerNames(name) {
			renamed[former] = name
		}
	}
	for b, n := range counts {
		state := b.Class.RequestState()
		if state == 0 && b.Class != wal.RequestsUnrouted {
			continue
		}
		if sources[b.Name] == nil {
			sources[b.Name] = &wire.SourceStatus{Name: b.Name, Removed: true, RenamedTo: renamed[b.Name], Requests: requestCounts()}
		}
		if state == 0 {
			sources[b.Name].Unrouted += n
			status.Unrouted += n
		} else {
			sources[b.Name].Requests[state.String()] += n
			status.Requests[state.String()] += n
		}
	}
	for _, name := range sortedNames(sources) {
		status.Sources = append(status.Sources, *sources[name])
	}
}

func (s *Service) addDestinations(status *wire.Status, counts map[wal.Bucket]int64) {
	destinations := map[string]*wire.DestinationStatus{}
	for name, c := range s.o.Config().Destinations {
		destinations[name] = &wire.DestinationStatus{Name: name, State: wire.LaneOK, URL: c.URL.Display, Deliveries: deliveryCounts()}
	}
	for _, lane := range s.o.Lanes.Lanes() {
		if d := destinations[lane.Destination]; d != nil {
			describeLane(d, lane, status.Time)
		}
	}
	var open []wal.Bucket
	for b, n := range counts {
		state := b.Class.DeliveryState()
		if state == 0 {
			continue
		}
		if destinations[b.Name] == nil {
			destinations[b.Name] = &wire.DestinationStatus{Name: b.Name, State: wire.LaneRemoved, Deliveries: deliveryCounts()}
		}
		d := destinations[b.Name]
		d.Deliveries[state.String()] += n
		status.Deliveries[state.String()] += n
		if state == event.Pending || state == event.Dead {
			open = append(open, b)
		}
		if state == event.Pending && (b.Class == wal.DeliveriesHeld || d.State == wire.LaneRemoved) {
			d.Held += n
			status.Held += n
		}
	}
	for _, b := range open {
		d, h := destinations[b.Name], s.head(b)
		if h.hold != nil && b.Class == wal.DeliveriesHeld {
			d.HeldGroups = append(d.HeldGroups, wire.HeldGroup{Connection: b.Cause, Count: counts[b], Hold: *h.hold})
		}
		if b.Class == wal.DeliveriesDead {
			d.DeadCauses = append(d.DeadCauses, wire.CauseCount{Cause: b.Cause, Count: counts[b], Since: h.died, Hold: h.hold})
		} else if !h.request.IsZero() {
			d.OldestPending = max(d.OldestPending, wire.Seconds(status.Time.Sub(s.o.Store.Wall(h.request.Time())).Seconds()))
		}
	}
	status.Destinations = []wire.DestinationStatus{}
	for _, name := range sortedNames(destinations) {
		slices.SortFunc(destinations[name].DeadCauses, func(a, b wire.CauseCount) int {
			return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cause, b.Cause))
		})
		slices.SortFunc(destinations[name].HeldGroups, func(a, b wire.HeldGroup) int { return cmp.Compare(a.Connection, b.Connection) })
		status.Destinations = append(status.Destinations, *destinations[name])
	}
}

func describeLane(d *wire.DestinationStatus, l scheduler.LaneStatus, now time.Time) {
	d.InFlight, d.PausedAt, d.DownSince, d.NextProbe = l.InFlight, l.PausedAt, l.DownSince, l.NextProbe
	d.LastSuccess, d.LastFailure, d.LastCause, d.Failing = l.LastSuccess, l.LastFailure, l.LastCause, l.Failing
	if l.HeldUntil.After(now) {
		d.ThrottledUntil = l.HeldUntil
	}
	switch {
	case !l.PausedAt.IsZero():
		d.State = wire.LanePaused
	case !l.DownSince.IsZero():
		d.State = wire.LaneDown
	case !d.ThrottledUntil.IsZero():
		d.State = wire.LaneThrottled
	case l.Failing > 0:
		d.State = wire.LaneFailing
	case l.SlowStart:
		d.State = wire.LaneRecovering
	}
}

// head is the start of a bucket.
type head struct {
	request event.ID   // the earliest
	died    time.Time  // of dead letters: the first death among the earliest few
	hold    *wire.Hold // of held or dead deliveries
}

// headSize is enough that retrying one dead letter by hand does not move its cause's start.
const headSize = 8

// head reads the start of a bucket. The monitor reports what cannot be read.
func (s *Service) head(b wal.Bucket) (h head) {
	size := 1
	if b.Class == wal.DeliveriesDead {
		size = headSize
	}
	ids, _ := s.o.Store.Members([]wal.Bucket{b}, wal.Span{}, size)
	if len(ids) == 0 {
		return h
	}
	h.request, h.hold = ids[0].Request, s.firstHold(b, ids[0])
	if b.Class == wal.DeliveriesDead {
		for _, id := range ids {
			if d, err := s.o.Store.Delivery(id); err == nil && (h.died.IsZero() || d.ChangedAt.Before(h.died)) {
				h.died = d.ChangedAt
			}
		}
	}
	return h
}
