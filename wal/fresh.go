package wal

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"holdfast/internal/event"
)

// Most deliveries are done within milliseconds, so their entry in the queued
// index would be written only to be deleted. The writer therefore holds it back
// as a Ticket, and writes it only if the delivery lingers or someone reads the
// index. After a crash, the log above head.indexedBelow says what was held back.
const (
	maxTickets   = 8192
	maxTicketAge = time.Second
)

// Ticket stands for a new delivery whose index entry is held back.
type Ticket struct {
	ID       event.DeliveryID
	Route    event.Route
	source   string
	received time.Time
	size     int64
	spent    atomic.Bool
}

// valid reports that the delivery is certainly still as new.
func (t *Ticket) valid() bool { return !t.spent.Load() }

func (t *Ticket) delivery() event.Delivery {
	return t.Route.NewDelivery(t.ID, t.source, t.received, t.size)
}

func (t *Ticket) bucket() Bucket { return Bucket{Class: DeliveriesQueued, Name: t.Route.Destination} }

// Watcher hears of work once it is committed. It is called on the writer, and must not block.
type Watcher interface {
	// Queued tells of a new, durable delivery, in arrival order. r has its body.
	Queued(t *Ticket, r *event.Request)
	// Scheduled tells of a new entry in a destination's due index.
	Scheduled(destination string, e DueEntry)
	// Rebuilt says that the indexes have changed after damage, and must be read again.
	Rebuilt()
}

// Watch sets the store's one watcher.
func (s *Store) Watch(w Watcher) error {
	return s.Apply(func(*Tx) error {
		s.watcher = w
		return nil
	})
}

type freshRequest struct {
	request *event.Request
	tickets []Ticket
}

// queueDeliveries counts the deliveries on r's routes, and issues tickets for the pending ones.
func (tx *Tx) queueDeliveries(r *event.Request) {
	tickets := make([]Ticket, 0, len(r.Routes))
	for n, route := range r.Routes {
		if route.Filtered {
			tx.Add(Bucket{Class: DeliveriesFiltered, Name: route.Destination}, 1)
			continue
		}
		if route.Failure != nil {
			d := r.NewDelivery(n)
			tx.write(&event.Delivery{}, &d, nil)
			continue
		}
		tickets = append(tickets, Ticket{ID: event.DeliveryID{Request: r.ID, N: uint32(n)}, Route: route, source: r.Source, received: r.ReceivedAt, size: r.Size})
		t := &tickets[len(tickets)-1]
		tx.count(t.bucket(), t.ID)
		tx.Add(backlogBucket(r.Source, route.Connection), r.Size)
		tx.store.tickets = append(tx.store.tickets, t)
	}
	tx.fresh = append(tx.fresh, freshRequest{r, tickets})
}

func (tx *Tx) offerFresh() {
	if w := tx.store.watcher; w != nil {
		for _, f := range tx.fresh {
			for i := range f.tickets {
				w.Queued(&f.tickets[i], f.request)
			}
		}
	}
	clear(tx.fresh)
	tx.fresh = tx.fresh[:0]
}

// ticket returns id's ticket while its index entry is held back.
func (tx *Tx) ticket(id event.DeliveryID) *Ticket {
	tickets := tx.store.tickets
	i, found := slices.BinarySearchFunc(tickets, id, func(t *Ticket, id event.DeliveryID) int { return t.ID.Compare(id) })
	if !found || !tickets[i].valid() {
		return nil
	}
	return tickets[i]
}

func (tx *Tx) index(t *Ticket) {
	if t.valid() {
		t.spent.Store(true)
		tx.set(t.bucket().member(t.ID), nil)
	}
}

// indexFresh completes the index of b, for a reader.
func (tx *Tx) indexFresh(b Bucket) {
	if b.Class != DeliveriesQueued {
		return
	}
	for _, t := range tx.store.tickets {
		if t.Route.Destination == b.Name {
			tx.index(t)
		}
	}
}

// indexAllFresh comes before a clean stop. The index then speaks for every delivery, which a rebuild relies on.
func (tx *Tx) indexAllFresh() {
	for _, t := range tx.store.tickets {
		tx.index(t)
	}
}

// trimFresh drops spent tickets, indexes those that have lingered, and moves the head up to the rest.
func (tx *Tx) trimFresh() {
	s, oldest := tx.store, event.FirstID(tx.now.Add(-maxTicketAge))
	for len(s.tickets) > 0 {
		t := s.tickets[0]
		if t.valid() && len(s.tickets) <= maxTickets && t.ID.Request.Compare(oldest) >= 0 {
			s.head.indexedBelow = t.ID.Request
			return
		}
		tx.index(t)
		s.tickets = s.tickets[1:] // left in place for Members
	}
	if s.recovered {
		s.head.indexedBelow = s.head.last.Next()
	}
}

// recoverFresh writes the index entries that the previous process held back.
func (tx *Tx) recoverFresh() error {
	for r, err := range tx.Requests(Span{Low: event.DeliveryID{Request: tx.store.head.indexedBelow}}) {
		if err != nil {
			return err
		}
		for n := range r.Routes {
			d := r.NewDelivery(n)
			_, err := tx.changedDelivery(d.ID)
			if errors.Is(err, ErrNotFound) && d.State == event.Pending {
				tx.set(BucketOf(&d).member(d.ID), nil)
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
