package wal

import "slices"

// Members returns the first limit members in span of several indexed buckets
// together. It does not wait for the writer, so it works while the disk is stalled.
func (s *Store) Members(buckets []Bucket, span Span, limit int) ([]DeliveryID, error) {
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

	var merged []DeliveryID
	for i, b := range buckets {
		t, err := tallies[i], error(nil)
		if !matching {
			if t, err = view.storedTally(b); err != nil {
				return nil, err
			}
		}
		indexed, err := view.members(b, t, span, limit)
		if err != nil {
			return nil, err
		}
		if span == (Span{}) && len(indexed) > 0 && indexed[0].Compare(tallies[i].floor) > 0 && !s.Stalled() {
			s.Post(false, func(tx *Tx) { _, _ = tx.Oldest(b) }) // raises the floor, for the next reader
		}
		fresh, err := view.freshMembers(b, tickets, span, limit)
		if err != nil {
			return nil, err
		}
		merged = append(append(merged, indexed...), fresh...)
	}
	slices.SortFunc(merged, DeliveryID.Compare)
	if merged = slices.Compact(merged); span.NewestFirst {
		slices.Reverse(merged)
	}
	return merged[:min(len(merged), limit)], nil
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
func (r reader) freshMembers(b Bucket, tickets []*Ticket, span Span, limit int) (ids []DeliveryID, err error) {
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
			} else if err != nil || d.Bucket() != b {
				continue
			}
		}
		if ids = append(ids, t.ID); len(ids) == limit {
			break
		}
	}
	return ids, nil
}
