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
	// surveyLimit is the most deliveries that are read for one question about one destination.
	surveyLimit = 1024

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
	redone       waiter // the earliest pending retry or replay
	retrying     waiter // the earliest delivery that keeps failing; an event is preferred to an alert
}

// waiter is a pending delivery, and since when it has waited.
type waiter struct {
	*event.Delivery
	since time.Time
}

func isAlert(d *event.Delivery) bool { return d.Source == config.AlertSource }

// isRedone reports whether an operator retried or replayed d.
func isRedone(d *event.Delivery) bool { return d.Replay || d.Job != "" }

// waiterOf dates d from its request's arrival or, if it is redone, from its last change before a look first saw it.
func (m *Monitor) waiterOf(d *event.Delivery, before waiter) waiter {
	switch {
	case !isRedone(d):
		return waiter{d, m.gateway.Store.Wall(d.ID.Request.Time())}
	case before.Delivery != nil && before.ID == d.ID:
		return waiter{d, before.since}
	}
	return waiter{d, d.ChangedAt}
}

// survey renews the findings. One that cannot be read stays as it was.
func (m *Monitor) survey(status *wire.Status, died map[string]bool) error {
	known := m.recall() // before the totals, so that every failure in it is of a delivery that they include
	totals, findings := m.gateway.Store.Totals().Destinations, map[string]finding{}
	var errs []error
	for i := range status.Destinations {
		d := &status.Destinations[i]
		f, t, failed := known.findings[d.Name], totals[d.Name], known.destinations[d.Name].Failing
		err := errors.Join(
			m.surveyDead(&f, d.Name, t.Dead, died[d.Name] || known.alert(deliveryDead, d.Name) != nil),
			m.surveyPending(&f, d, t.Pending(), failed),
			m.surveyRetries(&f, d.Name),
		)
		if err != nil {
			errs, f = append(errs, err), known.findings[d.Name]
			m.StorageFailed("reading the deliveries of "+d.Name, err)
		}
		findings[d.Name] = f
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.findings = findings
	return errors.Join(errs...)
}

// surveyDead is told whether an event is believed to be dead, which stands if there are too many to read.
func (m *Monitor) surveyDead(f *finding, name string, dead int64, believed bool) error {
	f.onlyAlertsDead = false
	q := wal.DeliveryQuery{Destination: name, State: event.Dead}
	for d, err := range m.gateway.Store.ListDeliveries(q, surveyLimit) {
		if err != nil || !isAlert(d) {
			return err
		}
	}
	f.onlyAlertsDead = dead > 0 && (dead < surveyLimit || !believed)
	return nil
}

func (m *Monitor) surveyPending(f *finding, status *wire.DestinationStatus, pending int64, failed failing) error {
	redone := f.redone
	f.waitingSince, f.redone, f.onlyAlertsWait = time.Time{}, waiter{}, false
	// A lane that is keeping up is not read.
	if failed.Attempts == 0 && status.Failing == 0 && status.OldestPending.Duration() < m.config.Alerts.BacklogAge {
		return nil
	}
	q := wal.DeliveryQuery{Destination: status.Name, State: event.Pending}
	for d, err := range m.gateway.Store.ListDeliveries(q, surveyLimit) {
		switch {
		case err != nil:
			return err
		case isAlert(d):
		case !isRedone(d):
			f.waitingSince = earliest(f.waitingSince, m.waiterOf(d, redone).since)
			return nil
		case f.waitingSince.IsZero():
			f.redone = m.waiterOf(d, redone)
			f.waitingSince = f.redone.since
		}
	}
	if pending >= surveyLimit || !f.waitingSince.IsZero() {
		return nil
	}
	f.onlyAlertsWait = pending > 0
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.destinations[status.Name]; known != nil && known.Failing == failed {
		known.Failing = failing{} // what failed has died or been discarded
	}
	return nil
}

func (m *Monitor) surveyRetries(f *finding, name string) error {
	before, now := f.retrying, m.clock.Now()
	f.retrying = waiter{}
	for d, err := range m.gateway.Store.ListDeliveries(awaitingRetry(name), surveyLimit) {
		if err != nil {
			return err
		}
		w := m.waiterOf(d, before)
		stubborn := d.Budget.Attempts >= stubbornAttempts || d.Budget.Attempts > 0 && now.Sub(w.since) >= stubbornAfter
		if stubborn && !isAlert(d) {
			f.retrying = w
			break
		} else if stubborn && f.retrying.Delivery == nil {
			f.retrying = w
		}
	}
	return nil
}

func awaitingRetry(destination string) wal.DeliveryQuery {
	return wal.DeliveryQuery{Destination: destination, Stage: event.Scheduled}
}
