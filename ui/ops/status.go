package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/version"
	"holdfast/internal/wire"
	"holdfast/scheduler"
	"holdfast/wal"
)

// Status returns health, counts and lanes. Its cost does not grow with what is stored.
func (s *Service) Status(context.Context) (status wire.Status, err error) {
	status = wire.Status{
		Healthy: true, Version: version.String(), Time: s.o.Clock.Now(), StartedAt: s.started,
		Requests: wal.SourceTotals{}.ByState(), Deliveries: wal.DestinationTotals{}.ByState(),
		Destinations: []wire.DestinationStatus{}, Jobs: []wire.Job{},
		Troubles: []wire.Trouble{}, Alerts: []wire.Alert{},
	}
	if err := s.o.Store.Healthy(); err != nil {
		status.Healthy, status.Problem = false, err.Error()
	}
	totals := s.o.Store.Totals()
	s.addSources(&status, totals.Sources)
	s.addDestinations(&status, totals.Destinations)
	jobs, err := s.jobs.Unfinished()
	for _, j := range jobs {
		status.Jobs = append(status.Jobs, jobView(j))
	}
	s.o.Describe(&status)
	return status, err
}

// Stats returns the traffic of the last hour, day or week. No period is an hour.
func (s *Service) Stats(_ context.Context, period wire.Period) (wire.Stats, error) {
	return s.o.Monitor.Stats(cmp.Or(period, wire.Hour))
}

// Takes returns nil when an event of that source could be made durable now. "" stands for any source.
func (s *Service) Takes(source string) error { return s.o.Store.Takes(source) }

// allNames returns the names that are in the configuration or in the store, sorted.
func allNames[C, T any](configured map[string]C, stored map[string]T) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(configured)), maps.Keys(stored))
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *Service) addSources(status *wire.Status, totals map[string]wal.SourceTotals) {
	cfg, renamed := s.o.Config(), map[string]string{}
	for name := range cfg.Sources {
		for _, former := range cfg.FormerNames(name) {
			renamed[former] = name
		}
	}
	for _, name := range allNames(cfg.Sources, totals) {
		source := wire.SourceStatus{Name: name, Requests: totals[name].ByState(), Unrouted: totals[name].Unrouted}
		if c := cfg.Sources[name]; c != nil {
			source.Provider = c.Provider
		} else {
			source.Removed, source.RenamedTo = true, renamed[name]
		}
		for state, n := range source.Requests {
			status.Requests[state] += n
		}
		status.Unrouted += source.Unrouted
		status.Sources = append(status.Sources, source)
	}
}

func (s *Service) addDestinations(status *wire.Status, totals map[string]wal.DestinationTotals) {
	cfg, lanes, recent := s.o.Config(), map[string]scheduler.LaneStatus{}, recentEvidence{}
	for _, lane := range s.o.Lanes.Lanes() {
		lanes[lane.Destination] = lane
	}
	for _, name := range allNames(cfg.Destinations, totals) {
		t := totals[name]
		d := wire.DestinationStatus{Name: name, State: wire.LaneRemoved, Deliveries: t.ByState(), Held: t.Pending()}
		if c := cfg.Destinations[name]; c != nil {
			d.State, d.URL, d.Held = wire.LaneOK, c.URL.Display, t.Held
			describeLane(&d, lanes[name], status.Time)
		}
		if at := s.earliestArrival(wal.DeliveryQuery{Destination: name, State: event.Pending}); !at.IsZero() {
			d.OldestPending = max(0, wire.Seconds(status.Time.Sub(at).Seconds()))
		}
		d.HeldGroups, d.DeadCauses = s.heldGroups(name, t, recent), s.deadCauses(name, t, recent)
		for state, n := range d.Deliveries {
			status.Deliveries[state] += n
		}
		status.Held += d.Held
		status.Destinations = append(status.Destinations, d)
	}
}

func describeLane(d *wire.DestinationStatus, l scheduler.LaneStatus, now time.Time) {
	d.InFlight, d.PausedAt, d.DownSince, d.NextProbe = l.InFlight, l.PausedAt, l.DownSince, l.NextProbe
	d.LastSuccess, d.LastFailure, d.LastCause, d.Failing = l.LastSuccess, l.LastFailure, l.LastCause, l.Failing
	if l.ThrottledUntil.After(now) {
		d.ThrottledUntil = l.ThrottledUntil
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

// What follows passes over what cannot be read, which the monitor reports.

// earliestArrival is when the first request with a delivery that q chooses came, or zero.
func (s *Service) earliestArrival(q wal.DeliveryQuery) time.Time {
	ids, _ := s.o.Store.DeliveryIDs(q, wal.Span{}, 1)
	if len(ids) == 0 {
		return time.Time{}
	}
	return s.o.Store.Wall(ids[0].Request.Time())
}

func (s *Service) earliest(q wal.DeliveryQuery, limit int) (deliveries []*event.Delivery) {
	ids, _ := s.o.Store.DeliveryIDs(q, wal.Span{}, limit)
	for _, id := range ids {
		if d, err := s.o.Store.Delivery(id); err == nil {
			deliveries = append(deliveries, &d)
		}
	}
	return deliveries
}

func (s *Service) heldGroups(name string, t wal.DestinationTotals, recent recentEvidence) (groups []wire.HeldGroup) {
	for _, connection := range sortedNames(t.HeldByConnection) {
		for _, d := range s.earliest(wal.DeliveryQuery{Destination: name, Connection: connection}, 1) {
			if hold := s.storedHold(d, recent); hold != nil {
				count := t.HeldByConnection[connection]
				groups = append(groups, wire.HeldGroup{Connection: connection, Count: count, Hold: *hold})
			}
		}
	}
	return groups
}

func (s *Service) deadCauses(name string, t wal.DestinationTotals, recent recentEvidence) (causes []wire.CauseCount) {
	// A cause dates from the first death among its earliest few, so that retrying one by hand does not move it.
	const few = 8
	for cause, n := range t.DeadByCause {
		c := wire.CauseCount{Cause: cause, Count: n}
		q := wal.DeliveryQuery{Destination: name, State: event.Dead, Cause: cause}
		for _, d := range s.earliest(q, few) {
			switch {
			case c.Since.IsZero():
				c.Since, c.Hold = d.ChangedAt, s.storedHold(d, recent)
			case d.ChangedAt.Before(c.Since):
				c.Since = d.ChangedAt
			}
		}
		causes = append(causes, c)
	}
	slices.SortFunc(causes, func(a, b wire.CauseCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cause, b.Cause))
	})
	return causes
}
