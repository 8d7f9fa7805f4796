package ops

import (
	"context"
	"time"

	"holdfast/internal/api"
	"holdfast/internal/version"
	"holdfast/scheduler"
	"holdfast/wal"
)

// Healthy returns nil when a request could be made durable now.
func (s *Service) Healthy() error { return s.o.Store.Healthy() }

func requestCounts() map[string]int64 {
	return map[string]int64{api.Accepted: 0, api.Duplicate: 0, api.Handshake: 0, api.Rejected: 0}
}

func deliveryCounts() map[string]int64 {
	return map[string]int64{api.Pending: 0, api.Delivered: 0, api.Dead: 0, api.Filtered: 0, api.Discarded: 0}
}

// Status returns health, counts and lanes. Its cost does not grow with what is stored.
func (s *Service) Status(context.Context) (status api.Status, err error) {
	status = api.Status{
		Healthy: true, Version: version.String(), Time: s.o.Clock.Now(), StartedAt: s.started,
		Requests: requestCounts(), Deliveries: deliveryCounts(), Alerts: []api.Alert{},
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

func (s *Service) addSources(status *api.Status, counts map[wal.Bucket]int64) {
	sources := map[string]*api.SourceStatus{}
	for name, c := range s.o.Config().Sources {
		sources[name] = &api.SourceStatus{Name: name, Provider: c.Provider, Requests: requestCounts()}
	}
	for b, n := range counts {
		state := b.Class.RequestState()
		if state == 0 && b.Class != wal.RequestsUnrouted {
			continue
		}
		if sources[b.Name] == nil {
			sources[b.Name] = &api.SourceStatus{Name: b.Name, Removed: true, Requests: requestCounts()}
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

func (s *Service) addDestinations(status *api.Status, counts map[wal.Bucket]int64) {
	destinations := map[string]*api.DestinationStatus{}
	for name, c := range s.o.Config().Destinations {
		destinations[name] = &api.DestinationStatus{Name: name, State: api.LaneOK, URL: c.URL.Display, Deliveries: deliveryCounts()}
	}
	for _, lane := range s.o.Lanes.Lanes() {
		if d := destinations[lane.Destination]; d != nil {
			describeLane(d, lane, status.Time)
		}
	}
	var pending []wal.Bucket
	for b, n := range counts {
		state := b.Class.DeliveryState()
		if state == 0 {
			continue
		}
		if destinations[b.Name] == nil {
			destinations[b.Name] = &api.DestinationStatus{Name: b.Name, State: api.LaneRemoved, Deliveries: deliveryCounts()}
		}
		d := destinations[b.Name]
		d.Deliveries[state.String()] += n
		status.Deliveries[state.String()] += n
		if state != wal.Pending {
			continue
		}
		pending = append(pending, b)
		if b.Class == wal.DeliveriesHeld || d.State == api.LaneRemoved {
			d.Held += n
			status.Held += n
		}
	}
	for name, id := range s.oldest(pending) {
		destinations[name].OldestPending = api.Seconds(max(0, s.o.Store.Now().Sub(id.Time())).Seconds())
	}
	status.Destinations = []api.DestinationStatus{}
	for _, name := range sortedNames(destinations) {
		status.Destinations = append(status.Destinations, *destinations[name])
	}
}

func describeLane(d *api.DestinationStatus, l scheduler.LaneStatus, now time.Time) {
	d.InFlight, d.PausedAt, d.DownSince, d.NextProbe = l.InFlight, l.PausedAt, l.DownSince, l.NextProbe
	d.LastSuccess, d.LastFailure, d.LastCause, d.Failing = l.LastSuccess, l.LastFailure, l.LastCause, l.Failing
	if l.HeldUntil.After(now) {
		d.ThrottledUntil = l.HeldUntil
	}
	switch {
	case !l.PausedAt.IsZero():
		d.State = api.LanePaused
	case !l.DownSince.IsZero():
		d.State = api.LaneDown
	case !d.ThrottledUntil.IsZero():
		d.State = api.LaneThrottled
	case l.Failing > 0:
		d.State = api.LaneFailing
	case l.SlowStart:
		d.State = api.LaneRecovering
	}
}

// oldest returns, by name, the earliest request in the buckets. Only the writer
// can skip the tombstones before it; when that is stuck, a status must do without.
func (s *Service) oldest(buckets []wal.Bucket) map[string]wal.ID {
	if len(buckets) == 0 {
		return nil
	}
	result := make(chan map[string]wal.ID, 1)
	s.o.Store.Post(true, func(tx *wal.Tx) {
		oldest := map[string]wal.ID{}
		for _, b := range buckets {
			id, err := tx.Oldest(b)
			if earlier, ok := oldest[b.Name]; err == nil && !id.IsZero() && (!ok || id.Request.Compare(earlier) < 0) {
				oldest[b.Name] = id.Request
			}
		}
		result <- oldest
	})
	select {
	case oldest := <-result:
		return oldest
	case <-time.After(3 * time.Second):
		return nil
	}
}
