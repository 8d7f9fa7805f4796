package monitor

import (
	"errors"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
)

const (
	scanPage  = 256
	scanPages = 4

	// A delivery keeps failing once it has failed this often, or has failed and waited this long.
	stubbornAttempts = 3
	stubbornAfter    = time.Minute
)

// finding is what a look read of one destination's deliveries, and counts cannot tell.
type finding struct {
	onlyAlertsDead bool
	onlyAlertsWait bool
	// waitingSince is since when the longest-waiting event has, or zero if that was not read.
	waitingSince time.Time
	redone       sighting // the earliest pending retry or replay
	retrying     retrying
}

// sighting is when a delivery was first seen pending.
type sighting struct {
	id event.DeliveryID
	at time.Time
}

// retrying is the earliest delivery that keeps failing. An event is preferred to an alert.
type retrying struct {
	id       event.DeliveryID
	since    time.Time
	attempts int
	cause    string
	alert    bool
}

// survey renews the findings. One that cannot be read stays as it was.
func (l *look) survey(status *wire.Status) error {
	known := l.recall() // before the counts, so that every failure in it is of a delivery that they include
	dead, pending := map[string][]wal.Bucket{}, map[string][]wal.Bucket{}
	for b := range l.gateway.Store.Counts() {
		switch b.Class.DeliveryState() {
		case event.Dead:
			dead[b.Name] = append(dead[b.Name], b)
		case event.Pending:
			pending[b.Name] = append(pending[b.Name], b)
		}
	}
	var errs []error
	findings := map[string]finding{}
	for i := range status.Destinations {
		d := &status.Destinations[i]
		f := known.findings[d.Name]
		err := errors.Join(
			l.surveyDead(&f, d.Name, dead[d.Name]),
			l.surveyPending(&f, d, pending[d.Name], known.destinations[d.Name].Failing),
			l.surveyRetries(&f, d.Name),
		)
		if err != nil {
			errs, f = append(errs, err), known.findings[d.Name]
			l.StorageFailed("reading the deliveries of "+d.Name, err)
		}
		findings[d.Name] = f
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.findings = findings
	return errors.Join(errs...)
}

func isAlert(d *event.Delivery) bool { return d.Source == config.AlertSource }

func (l *look) surveyDead(f *finding, name string, dead []wal.Bucket) error {
	anyEvent := false
	whole, err := l.scan(dead, func(d *event.Delivery) bool { anyEvent = !isAlert(d); return !anyEvent })
	perhaps := !whole && (l.died[name] || l.active(deliveryDead, name))
	f.onlyAlertsDead = len(dead) > 0 && !anyEvent && !perhaps
	return err
}

func (l *look) surveyPending(f *finding, d *wire.DestinationStatus, pending []wal.Bucket, failed failing) error {
	redone := f.redone
	f.waitingSince, f.redone, f.onlyAlertsWait = time.Time{}, sighting{}, false
	// A lane that is keeping up is not read.
	if failed.Attempts == 0 && d.Failing == 0 && d.OldestPending.Duration() < l.config.Alerts.BacklogAge {
		return nil
	}
	whole, err := l.scan(pending, func(delivery *event.Delivery) bool {
		switch {
		case isAlert(delivery):
		case !isRedone(delivery):
			f.waitingSince = earliest(f.waitingSince, l.arrival(delivery))
			return false
		case f.waitingSince.IsZero():
			if f.redone = redone; redone.id != delivery.ID {
				f.redone = sighting{delivery.ID, delivery.ChangedAt}
			}
			f.waitingSince = f.redone.at
		}
		return true
	})
	if err != nil || !whole || !f.waitingSince.IsZero() {
		return err
	}
	f.onlyAlertsWait = len(pending) > 0
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.destinations[d.Name]; known != nil && known.Failing == failed {
		known.Failing = failing{} // what failed has died or been discarded
	}
	return nil
}

// isRedone reports whether an operator retried or replayed d. It is then as old as its request, but has not waited that long.
func isRedone(d *event.Delivery) bool { return d.Replay || d.Job != "" }

// arrival is when d's request came, on the wall clock.
func (l *look) arrival(d *event.Delivery) time.Time {
	return l.gateway.Store.Wall(d.ID.Request.Time())
}

func (l *look) surveyRetries(f *finding, name string) error {
	before, waiting := f.retrying, wal.Bucket{Class: wal.DeliveriesWaiting, Name: name}
	if f.retrying = (retrying{}); l.gateway.Store.Count(waiting) == 0 {
		return nil
	}
	now := l.clock.Now()
	_, err := l.scan([]wal.Bucket{waiting}, func(d *event.Delivery) bool {
		since := l.arrival(d)
		if isRedone(d) {
			if since = d.ChangedAt; d.ID == before.id {
				since = before.since
			}
		}
		stubborn := d.Budget.Attempts >= stubbornAttempts || d.Budget.Attempts > 0 && now.Sub(since) >= stubbornAfter
		if stubborn && (f.retrying.id.IsZero() || !isAlert(d)) {
			f.retrying = retrying{d.ID, since, d.Last.Number, d.Cause, isAlert(d)}
		}
		return !stubborn || isAlert(d)
	})
	return err
}

// scan visits the deliveries in the buckets, oldest first, while visit returns
// true. It is bounded, and whole says that the bound did not end it.
func (m *Monitor) scan(buckets []wal.Bucket, visit func(*event.Delivery) bool) (whole bool, err error) {
	if len(buckets) == 0 {
		return true, nil
	}
	var span wal.Span
	for range scanPages {
		ids, err := m.gateway.Store.Members(buckets, span, scanPage)
		if err != nil {
			return false, err
		}
		for _, id := range ids {
			d, err := m.gateway.Store.Delivery(id)
			if err != nil && !errors.Is(err, wal.ErrNotFound) {
				return false, err
			}
			if err == nil && !visit(&d) {
				return true, nil
			}
			span.Low = id.Next()
		}
		if len(ids) < scanPage {
			return true, nil
		}
	}
	return false, nil
}
