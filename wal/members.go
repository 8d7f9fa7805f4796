package wal

import (
	"slices"

	"holdfast/internal/event"
)

// Members returns the first limit members in span of several indexed buckets
// together. It does not wait for the writer, so it works while the disk is stalled.
func (s *Store) Members(buckets []Bucket, span Span, limit int) ([]event.DeliveryID, error) {
	if !s.gate.enter() {
		return nil, errClosed
	}
	defer s.gate.leave()
	// One snapshot, so that a delivery on its way between two of the buckets is listed exactly once.
	idle, tickets := s.queue.idleBefore(), s.committedTickets()
	pinned := s.db.NewSnapshot()
	defer pinned.Close()
	view := reader{from: pinned}
	tallies := make([]tally, len(buckets))
	for i, b := range buckets {
		tallies[i] = s.tallies.get(b)
	}
	// A batch can be read before it is committed, so with one under way only the stored tallies match the snapshot.
	matching := idle != nil && idle == s.queue.idleBefore()

	var merged []event.DeliveryID
	whole := span == Span{}
	for i, b := range buckets {
		t := tallies[i]
		if !matching {
			stored, err := view.storedTally(b)
			if err != nil {
				return nil, err
			}
			t = stored
		}
		indexed, err := view.members(b, t, span, limit)
		if err != nil {
			return nil, err
		}
		if whole && len(indexed) > 0 && indexed[0].Compare(tallies[i].floor) > 0 && !s.Stalled() {
			s.Post(false, func(tx *Tx) { _, _ = tx.Oldest(b) }) // raises the floor, for the next reader
		}
		fresh, err := view.freshMembers(b, tickets, span, limit)
		if err != nil {
			return nil, err
		}
		if merged = append(append(merged, indexed...), fresh...); len(merged)/2 < limit {
			continue
		}
		// The other buckets matter only where they come before the last of these.
		if merged = firstIn(span, merged, limit); len(merged) == limit && span.NewestFirst {
			span.Low = merged[limit-1]
		} else if len(merged) == limit {
			span.High = merged[limit-1]
		}
	}
	return firstIn(span, merged, limit), nil
}

// firstIn sorts ids in span's order, and returns the first limit that differ.
func firstIn(span Span, ids []event.DeliveryID, limit int) []event.DeliveryID {
	slices.SortFunc(ids, event.DeliveryID.Compare)
	if ids = slices.Compact(ids); span.NewestFirst {
		slices.Reverse(ids)
	}
	return ids[:min(len(ids), limit)]
}

func (r reader) storedTally(b Bucket) (t tally, err error) {
	err = r.get(b.countKey(), func(value []byte) error {
		d := decoder{rest: string(value)}
		t = tally{d.int(), d.delivery()}
		return d.err
	})
	return t, unlessNotFound(err)
}

// committedTickets returns the tickets as of the last committed group. The writer only appends to them.
func (s *Store) committedTickets() []*Ticket {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	return s.queue.tickets
}

// freshMembers returns the first limit members of b in span whose index entries may be held back.
func (r reader) freshMembers(b Bucket, tickets []*Ticket, span Span, limit int) (ids []event.DeliveryID, err error) {
	if b.Class != DeliveriesQueued {
		return nil, nil
	}
	inOrder := slices.All(tickets)
	if span.NewestFirst {
		inOrder = slices.Backward(tickets)
	}
	for _, t := range inOrder {
		if t.Route.Destination != b.Name || !span.Holds(t.ID) {
			continue
		}
		if !t.valid() { // perhaps only since the snapshot
			if d, err := r.Delivery(t.ID); unlessNotFound(err) != nil {
				return nil, err
			} else if err != nil || BucketOf(&d) != b {
				continue
			}
		}
		if ids = append(ids, t.ID); len(ids) == limit {
			break
		}
	}
	return ids, nil
}
