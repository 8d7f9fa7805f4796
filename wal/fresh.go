package wal

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"holdfast/internal/event"
)

// Most deliveries are done within milliseconds, so their entry in the queued
// index would be written only to be deleted. The writer therefore defers it,
// keeps a ticket, and writes it only if the delivery lingers or someone reads the
// index. After a crash, the log above head.indexedBelow says what was deferred.
// Without this, the ingest and delivery of 2 KiB events is 13% slower.
const (
	maxTickets   = 8192
	maxTicketAge = time.Second
)

// ticket stands for a new delivery whose index entry is deferred.
type ticket struct {
	id       event.DeliveryID
	route    event.Route
	source   string
	received time.Time
	size     int64
	spent    atomic.Bool
}

// valid reports that the delivery is certainly still as new.
func (t *ticket) valid() bool { return !t.spent.Load() }

func (t *ticket) delivery() event.Delivery {
	return t.route.NewDelivery(t.id, t.source, t.received, t.size)
}

func (t *ticket) compare(id event.DeliveryID) int { return t.id.Compare(id) }

func (t *ticket) bucket() bucket { return bucket{Class: deliveriesQueued, Name: t.route.Destination} }

// Watcher hears of work once it is committed. It is called on the writer, and must not block.
type Watcher interface {
	// Queued tells of a new, durable delivery, in arrival order. r has its body.
	Queued(id event.DeliveryID, r *event.Request)
	// Scheduled tells of a new entry in a destination's due index.
	Scheduled(destination string, e IndexEntry)
	// Rebuilt says that the indexes have changed after damage, and must be read again.
	Rebuilt()
}

// Watch sets the store's one watcher.
func (s *Store) Watch(w Watcher) error {
	return s.apply(func(*txn) error {
		s.watcher = w
		return nil
	})
}

// freshDelivery is one that the Watcher is yet to hear of.
type freshDelivery struct {
	id      event.DeliveryID
	request *event.Request
}

// queueDeliveries counts the deliveries on r's routes, and issues tickets for the pending ones.
func (tx *txn) queueDeliveries(r *event.Request) {
	for n, route := range r.Routes {
		if route.Filtered {
			tx.add(bucket{Class: deliveriesFiltered, Name: route.Destination}, 1)
			continue
		}
		if route.Failure != nil {
			d := r.NewDelivery(n)
			tx.write(&event.Delivery{}, &d, nil)
			continue
		}
		id := event.DeliveryID{Request: r.ID, N: uint32(n)}
		t := &ticket{id: id, route: route, source: r.Source, received: r.ReceivedAt, size: r.Size}
		tx.countMember(t.bucket(), t.id)
		tx.add(backlogBucket(r.Source, route.Connection), r.Size)
		tx.store.tickets, tx.fresh = append(tx.store.tickets, t), append(tx.fresh, freshDelivery{id, r})
		tx.store.copies.slot(id).ticket.Store(t)
	}
}

func (tx *txn) offerFresh() {
	if w := tx.store.watcher; w != nil {
		for _, f := range tx.fresh {
			w.Queued(f.id, f.request)
		}
	}
	clear(tx.fresh)
	tx.fresh = tx.fresh[:0]
}

// ticket returns id's ticket while its index entry is deferred.
func (tx *txn) ticket(id event.DeliveryID) *ticket {
	tickets := tx.store.tickets
	i, found := slices.BinarySearchFunc(tickets, id, (*ticket).compare)
	if !found || !tickets[i].valid() {
		return nil
	}
	return tickets[i]
}

func (tx *txn) index(t *ticket) {
	if t.valid() {
		t.spent.Store(true)
		tx.set(t.bucket().member(t.id), nil)
	}
}

// indexFresh completes the index of b, for a reader.
func (tx *txn) indexFresh(b bucket) {
	if b.Class != deliveriesQueued {
		return
	}
	for _, t := range tx.store.tickets {
		if t.route.Destination == b.Name {
			tx.index(t)
		}
	}
}

// indexAllFresh comes before a clean stop. The index then speaks for every delivery, which a rebuild relies on.
func (tx *txn) indexAllFresh() {
	for _, t := range tx.store.tickets {
		tx.index(t)
	}
}

// trimFresh drops spent tickets, indexes those that have lingered, and moves the head up to the rest.
func (tx *txn) trimFresh() {
	s, oldest := tx.store, event.FirstID(tx.now.Add(-maxTicketAge))
	for len(s.tickets) > 0 {
		t := s.tickets[0]
		if t.valid() && len(s.tickets) <= maxTickets && t.id.Request.Compare(oldest) >= 0 {
			s.head.indexedBelow = t.id.Request
			return
		}
		tx.index(t)
		s.tickets = s.tickets[1:] // left in place for listMembers
	}
	if s.recovered {
		s.head.indexedBelow = s.head.last.Next()
	}
}

// recoverFresh writes the index entries that the previous process deferred.
func (tx *txn) recoverFresh() error {
	for r, err := range tx.Requests(Span{Low: event.DeliveryID{Request: tx.store.head.indexedBelow}}) {
		if err != nil {
			return err
		}
		for n := range r.Routes {
			d := r.NewDelivery(n)
			_, err := tx.changedDelivery(d.ID)
			if errors.Is(err, ErrNotFound) && d.State == event.Pending {
				tx.set(bucketOf(&d).member(d.ID), nil)
			} else if unlessNotFound(err) != nil {
				return err
			}
		}
	}
	if tx.store.format < 2 && !tx.store.recovered {
		if err := tx.countFormerBacklogs(); err != nil {
			return err
		}
	}
	tx.store.recovered = true // only now, so that a read error cannot move the head past what is missing
	return nil
}
