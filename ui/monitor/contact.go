package monitor

import (
	"errors"
	"maps"
	"slices"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// recentRequests is how many of the newest requests are read at a start, for attempts that no look has stored.
const recentRequests = 256

// contact is how attempts at a destination have fared, alerts included. It is
// stored with each look, since a lane knows only of its own process's attempts.
type contact struct {
	Address      string    `json:"address,omitempty"` // a fingerprint of the one that the rest is about
	MovedAt      time.Time `json:"moved_at,omitzero"` // when that took the place of another
	LastSuccess  time.Time `json:"last_success,omitzero"`
	LastFailure  time.Time `json:"last_failure,omitzero"`
	LastCause    string    `json:"last_cause,omitempty"`
	Failures     int       `json:"failures,omitempty"` // since the last success
	FailingSince time.Time `json:"failing_since,omitzero"`
	DownSince    time.Time `json:"down_since,omitzero"`

	// inherited says that DownSince is an earlier process's, and that the destination has not answered since.
	inherited bool
}

func ended(a *event.Attempt) time.Time { return a.Start.Add(a.Duration) }

// attempted takes in d's latest attempt.
func (c *contact) attempted(d *event.Delivery) {
	a := &d.Last
	// The minute keeps a clock that is set back from hiding every later attempt.
	if a.Start.Before(c.MovedAt) && c.MovedAt.Sub(ended(a)) < time.Minute { // it went to the former address
		return
	}
	if a.Decision == event.Delivered {
		c.LastSuccess = ended(a)
		c.endOutage()
		return
	}
	if c.Failures++; c.Failures == 1 {
		c.FailingSince = a.Start
	}
	c.LastFailure, c.LastCause = ended(a), d.Cause
	if refused := a.Decision == event.Dead && a.Status/100 == 4; refused && c.inherited { // it answered, so it is up
		c.DownSince, c.inherited = time.Time{}, false
	}
}

func (c *contact) endOutage() {
	c.Failures, c.FailingSince, c.DownSince, c.inherited = 0, time.Time{}, time.Time{}, false
}

// pointAt forgets all that is known of an address that the destination has left.
func (c *contact) pointAt(address string, now time.Time) {
	if c.Address != "" && c.Address != address {
		*c = contact{MovedAt: now}
	}
	c.Address = address
}

// describe completes what a lane has said of itself, and notes when its breaker opened.
func (c *contact) describe(d *wire.DestinationStatus) {
	reached := !d.LastSuccess.IsZero() // by this process
	if !reached {
		d.LastSuccess, d.Failing = c.LastSuccess, max(d.Failing, c.Failures)
	}
	if d.LastFailure.IsZero() {
		d.LastFailure, d.LastCause = c.LastFailure, c.LastCause
	}
	// Before any move, what the store has delivered is proof enough.
	d.Untried = d.LastSuccess.IsZero() && d.LastFailure.IsZero() &&
		(!c.MovedAt.IsZero() || d.Deliveries[wire.Delivered] == 0)
	if d.Failing > 0 {
		d.FailingSince = c.FailingSince
	}
	switch {
	case c.inherited && !reached:
		d.DownSince = c.DownSince
	case d.DownSince.IsZero() || !c.LastSuccess.After(d.DownSince): // or else the lane's word is out of date
		c.DownSince = d.DownSince
	}
	switch {
	case d.State == wire.LanePaused:
	case !d.DownSince.IsZero():
		d.State = wire.LaneDown
	case d.Failing > 0 && d.State != wire.LaneThrottled:
		d.State = wire.LaneFailing
	}
}

// catchUp takes in the attempts that were stored after the last look, as before a crash.
// It reads the newest requests' deliveries and those that have waited longest for a retry.
func (m *Monitor) catchUp(destinations map[string]*destination) error {
	store, latest := m.gateway.Store, map[event.DeliveryID]event.Delivery{}
	note := func(d *event.Delivery) {
		if known := destinations[d.Destination]; known != nil && d.Last.Number > 0 {
			// Stored times are in microseconds, so an attempt that is known never seems later.
			c, end := &known.Contact, ended(&d.Last)
			if end.After(c.LastSuccess) && end.After(c.LastFailure) && end.After(c.MovedAt) {
				latest[d.ID] = *d
			}
		}
	}
	var errs []error
	read := 0
	for request, err := range store.Requests(wal.Span{NewestFirst: true}) {
		if read++; err != nil || read > recentRequests {
			errs = append(errs, err)
			break
		}
		deliveries, err := store.Deliveries(request)
		errs = append(errs, err)
		for i := range deliveries {
			note(&deliveries[i])
		}
	}
	for name := range destinations {
		for d, err := range m.gateway.Store.ListDeliveries(awaitingRetry(name), surveyLimit) {
			if err != nil {
				errs = append(errs, err)
				break
			}
			note(d)
		}
	}
	byEnd := func(a, b event.Delivery) int { return ended(&a.Last).Compare(ended(&b.Last)) }
	for _, d := range slices.SortedFunc(maps.Values(latest), byEnd) {
		destinations[d.Destination].attempted(&d)
	}
	return errors.Join(errs...)
}
