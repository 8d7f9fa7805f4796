package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"holdfast/internal/api"
	"holdfast/internal/config"
	"holdfast/internal/phrase"
	"holdfast/wal"
)

const (
	// breakerGrace lets an application restart without paging anyone.
	breakerGrace = 30 * time.Second
	// downAfter is for a destination without an open breaker, and for a pull consumer.
	downAfter = 5 * time.Minute

	scanPage  = 256
	scanPages = 4
)

// sighting is when a delivery was first seen pending.
type sighting struct {
	id wal.DeliveryID
	at time.Time
}

func (l *look) judgeDestination(status *api.DestinationStatus, buckets map[wal.Bucket]int64) error {
	d, configured := l.destinations[status.Name]
	if !configured { // its deliveries have stayed
		d = &destination{}
	}
	l.mu.Lock()
	failed, died := d.Failing, d.Died
	d.Died = false
	l.mu.Unlock()

	var pending, dead []wal.Bucket
	for b := range buckets {
		if b.Class == wal.DeliveriesDead {
			dead = append(dead, b)
		} else {
			pending = append(pending, b)
		}
	}
	if err := l.judgeDead(status.Name, dead, buckets, died); err != nil {
		return err
	}

	// A lane that is keeping up is not read.
	oldest := l.now.Add(-time.Duration(float64(status.OldestPending) * float64(time.Second)))
	if failed.Attempts > 0 || l.active(backlogOld, status.Name) || len(pending) > 0 && l.lasted(oldest, l.config.Alerts.BacklogAge) {
		waiting, err := l.judgeBacklog(status, d, pending)
		if err != nil {
			return err
		}
		if !waiting { // what failed has died or been discarded
			l.mu.Lock()
			if d.Failing == failed {
				d.Failing = failing{}
			}
			l.mu.Unlock()
			failed = failing{}
		}
	}
	if configured {
		l.judgeDown(status, d, failed)
	}
	return nil
}

func (l *look) judgeDead(name string, dead []wal.Bucket, counts map[wal.Bucket]int64, died bool) error {
	found := false
	whole, err := l.scan(dead, func(*wal.Delivery) bool { found = true; return false })
	if perhaps := !whole && (died || l.active(deliveryDead, name)); err != nil || !found && !perhaps {
		return err
	}
	var total int64
	for _, b := range dead {
		total += counts[b]
	}
	commonest := slices.MaxFunc(dead, func(a, b wal.Bucket) int {
		return cmp.Or(cmp.Compare(counts[a], counts[b]), cmp.Compare(a.Cause, b.Cause))
	})
	l.found[alertKey{deliveryDead, name}] = condition{grown: died, text: fmt.Sprintf(
		"Destination %s has %s (commonest cause: %s). See `holdfast deliveries causes --destination %[1]s`.",
		name, phrase.Count(total, "dead letter"), commonest.Cause)}
	return nil
}

// judgeBacklog also reports whether anything but alerts may be waiting.
func (l *look) judgeBacklog(status *api.DestinationStatus, d *destination, pending []wal.Bucket) (waiting bool, err error) {
	since, whole, err := l.waitingSince(d, pending)
	if !since.IsZero() && l.lasted(since, l.config.Alerts.BacklogAge) {
		l.found[alertKey{backlogOld, status.Name}] = condition{since: since, text: fmt.Sprintf(
			"Destination %s (%s) has %s, the oldest waiting since %s.",
			status.Name, status.State, phrase.Count(status.Deliveries[api.Pending], "pending delivery"), moment(since))}
	}
	return !since.IsZero() || !whole, err
}

func (l *look) judgeDown(status *api.DestinationStatus, d *destination, failed failing) {
	key, active := alertKey{destinationDown, status.Name}, l.active(destinationDown, status.Name)
	if status.State == api.LanePaused && !active {
		return
	}
	tripped := !status.DownSince.IsZero() && l.lasted(status.DownSince, breakerGrace)
	if failed.Attempts > 0 && (active || tripped || failed.Attempts > 1 && l.lasted(failed.Since, downAfter)) {
		l.found[key] = condition{since: failed.Since, text: fmt.Sprintf(
			"Destination %s has failed every attempt since %s (%s). Its deliveries are kept and tried again.", status.Name, moment(failed.Since), failed.Cause)}
		return
	}
	if !l.config.Destinations[status.Name].Pull || !l.carriesEvents(status.Name) {
		return
	}
	if contact := l.gateway.LastContact(status.Name); !contact.IsZero() {
		d.lastContact = contact
	}
	since := d.lastContact
	if since.IsZero() {
		if since = d.watched; active { // a restart is no sign of the consumer
			l.keep(status.Name, destinationDown)
			return
		}
	}
	// A consumer that holds a lease has that long to come back.
	if l.lasted(since, max(downAfter, l.config.Destinations[status.Name].Timeout)) {
		l.found[key] = condition{since: since, text: fmt.Sprintf(
			"No consumer has asked destination %s for deliveries since %s. They are kept until one does.", status.Name, moment(since))}
	}
}

func (l *look) carriesEvents(destination string) bool {
	for _, c := range l.config.Connections {
		if c.Destination == destination && c.Source != config.AlertSource {
			return true
		}
	}
	return false
}

// waitingSince returns since when the longest-waiting delivery has, or zero. One that
// an operator retried or replayed is as old as its request, but has not waited that long.
func (l *look) waitingSince(d *destination, pending []wal.Bucket) (since time.Time, whole bool, err error) {
	storeNow := l.gateway.Store.Now()
	whole, err = l.scan(pending, func(delivery *wal.Delivery) bool {
		if !delivery.Replay && delivery.Job == "" {
			if arrived := l.now.Add(delivery.ID.Request.Time().Sub(storeNow)); since.IsZero() || arrived.Before(since) {
				since = arrived
			}
			return false
		}
		if since.IsZero() {
			if d.redone.id != delivery.ID {
				d.redone = sighting{delivery.ID, delivery.ChangedAt}
			}
			since = d.redone.at
		}
		return true
	})
	if since.IsZero() {
		d.redone = sighting{}
	}
	return since, whole, err
}

// scan visits the deliveries in the buckets, oldest first and without alerts, while
// visit returns true. It is bounded, and whole says that the bound did not end it.
func (l *look) scan(buckets []wal.Bucket, visit func(*wal.Delivery) bool) (whole bool, err error) {
	if len(buckets) == 0 {
		return true, nil
	}
	var span wal.Span
	for range scanPages {
		ids, err := l.gateway.Store.Members(buckets, span, scanPage)
		if err != nil {
			return false, err
		}
		for _, id := range ids {
			d, err := l.gateway.Store.Delivery(id)
			if err != nil && !errors.Is(err, wal.ErrNotFound) {
				return false, err
			}
			if err == nil && d.Source != config.AlertSource && !visit(&d) {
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
