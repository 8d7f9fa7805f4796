package wal

import (
	"time"

	"holdfast/internal/event"
)

// Change puts a delivery in any state that a test wants. An error from edit writes nothing and is returned.
func (tx *txn) Change(id event.DeliveryID, edit func(*event.Delivery) error) error {
	old, t, err := tx.current(id)
	if err != nil {
		return err
	}
	d := old
	if err := edit(&d); err != nil {
		return err
	}
	if d.State != event.Pending {
		d.Stage, d.Due = 0, time.Time{}
	}
	return tx.put(&old, &d, t)
}

// SetOutput stores the result of d's transform, inside Change.
func (tx *Tx) SetOutput(d *event.Delivery, contentType string, body []byte) {
	tx.putOutput(d.ID, contentType, body)
	d.Transformed = true
}

// Record makes a d's latest attempt and changes nothing else, inside Change.
func (tx *Tx) Record(d *event.Delivery, a event.Attempt) error {
	err := tx.archiveAttempt(d)
	a.Number = d.Last.Number + 1
	d.Last = a
	return err
}

// The tests' names for the store's inner workings.
type (
	Tx     = txn
	Bucket = bucket
	Class  = bucketClass
)

const (
	RequestsAccepted    = requestsAccepted
	RequestsDuplicate   = requestsDuplicate
	RequestsHandshake   = requestsHandshake
	RequestsRejected    = requestsRejected
	RequestsUnrouted    = requestsUnrouted
	QuarantineBytes     = quarantineBytes
	RequestsConflicting = requestsConflicting
	UnfinishedBytes     = unfinishedBytes
	DeliveriesQueued    = deliveriesQueued
	DeliveriesWaiting   = deliveriesWaiting
	DeliveriesHeld      = deliveriesHeld
	DeliveriesDead      = deliveriesDead
	DeliveriesDelivered = deliveriesDelivered
	DeliveriesFiltered  = deliveriesFiltered
	DeliveriesDiscarded = deliveriesDiscarded
	JobOpen             = jobOpen
	JobDelivered        = jobDelivered
	JobFailed           = jobFailed
	JobSkipped          = jobSkipped
)

var BucketOf = bucketOf

func (s *Store) Update(change func(*Tx) error) error { return s.update(change) }
func (s *Store) Apply(change func(*Tx) error) error  { return s.apply(change) }
func (s *Store) Post(urgent bool, change func(*Tx))  { s.post(urgent, change) }
func (s *Store) Counts() map[Bucket]int64            { return s.counts() }
func (s *Store) Count(b Bucket) int64                { return s.tallies.get(b).n }

func (s *Store) Members(buckets []Bucket, span Span, limit int) ([]event.DeliveryID, error) {
	return s.listMembers(buckets, span, limit)
}
