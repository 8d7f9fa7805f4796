package wal

import (
	"slices"
	"sort"

	"holdfast/internal/event"
)

// listMembers returns the first limit members in span of several indexed buckets
// together. It does not wait for the writer, so it works while the disk is stalled.
func (s *Store) listMembers(buckets []bucket, span Span, limit int) ([]event.DeliveryID, error) {
	if len(buckets) == 0 || limit <= 0 {
		return nil, nil
	}
	// One snapshot, so that a delivery on its way between two of the buckets is listed exactly once.
	idle, tickets := s.engine.IdleBefore(), s.committedTickets()
	pinned, release, err := s.engine.Snapshot()
	if err != nil {
		return nil, err
	}
	defer release()
	view := reader{from: pinned}
	tallies := make([]tally, len(buckets))
	for i, b := range buckets {
		tallies[i] = s.tallies.get(b)
	}
	// A batch can be read before it is committed, so with one under way only the stored tallies match the snapshot.
	matching := idle != 0 && idle == s.engine.IdleBefore()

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
		if whole && len(indexed) > 0 && indexed[0].Compare(tallies[i].floor) > 0 && !s.engine.Stalled() {
			s.post(false, func(tx *txn) { _, _ = tx.oldest(b) }) // raises the floor, for the next reader
		}
		// What has yet to be read matters only where it comes before the last of a full list.
		if merged = append(merged, indexed...); len(indexed) == limit {
			span = span.before(indexed[limit-1])
		}
		if b.Class == deliveriesQueued && int64(len(indexed)) < t.n {
			fresh, err := view.freshMembers(b, ticketsIn(tickets, span, t.floor), span.NewestFirst, limit)
			if err != nil {
				return nil, err
			}
			merged = append(merged, fresh...)
		}
		if len(merged)/2 >= limit {
			if merged = firstIn(span, merged, limit); len(merged) == limit {
				span = span.before(merged[limit-1])
			}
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

func (r reader) storedTally(b bucket) (t tally, err error) {
	err = r.get(b.countKey(), t.decode)
	return t, unlessNotFound(err)
}

// publishTickets shows readers the tickets as of the group that has just been committed.
func (s *Store) publishTickets() {
	s.listed.Lock()
	defer s.listed.Unlock()
	s.listed.tickets = s.tickets
}

// committedTickets returns the tickets as of the last committed group. The writer only appends to them.
func (s *Store) committedTickets() []*ticket {
	s.listed.Lock()
	defer s.listed.Unlock()
	return s.listed.tickets
}

// ticketsIn returns the tickets that are in span and not below floor.
func ticketsIn(tickets []*ticket, span Span, floor event.DeliveryID) []*ticket {
	position := func(id event.DeliveryID) int {
		return sort.Search(len(tickets), func(i int) bool { return tickets[i].id.Compare(id) >= 0 })
	}
	if !span.High.IsZero() {
		tickets = tickets[:position(span.High)]
	}
	return tickets[max(position(span.Low), position(floor)):]
}

// freshMembers returns the first limit members of b among tickets, whose index entries may not be written yet.
func (r reader) freshMembers(b bucket, tickets []*ticket, backwards bool, limit int) ([]event.DeliveryID, error) {
	var ids []event.DeliveryID
	inOrder := slices.All(tickets)
	if backwards {
		inOrder = slices.Backward(tickets)
	}
	for _, t := range inOrder {
		if t.route.Destination != b.Name {
			continue
		}
		if !t.valid() { // perhaps only since the snapshot
			if d, err := r.Delivery(t.id); unlessNotFound(err) != nil {
				return nil, err
			} else if err != nil || bucketOf(&d) != b {
				continue
			}
		}
		if ids = append(ids, t.id); len(ids) == limit {
			break
		}
	}
	return ids, nil
}

// members returns up to limit of an indexed bucket's members in span.
func (r reader) members(b bucket, t tally, span Span, limit int) ([]event.DeliveryID, error) {
	if t.n == 0 {
		return nil, nil
	}
	if span.Low.Compare(t.floor) < 0 {
		span.Low = t.floor
	}
	high := b.members().end()
	if !span.High.IsZero() {
		high = b.member(span.High)
	}
	var ids []event.DeliveryID
	for row, err := range r.scan(b.member(span.Low), high, span.NewestFirst) {
		if err != nil {
			return nil, err
		}
		if ids = append(ids, lastDelivery(row.key)); len(ids) == limit || int64(len(ids)) == t.n {
			break
		}
	}
	return ids, nil
}

// listMembers returns the first limit members of an indexed bucket in span.
func (tx *txn) listMembers(b bucket, span Span, limit int) ([]event.DeliveryID, error) {
	tx.indexFresh(b)
	return tx.members(b, tx.tally(b), span, limit)
}

// oldest returns an indexed bucket's earliest member, or the zero ID.
func (tx *txn) oldest(b bucket) (event.DeliveryID, error) {
	ids, err := tx.listMembers(b, Span{}, 1)
	if len(ids) == 0 {
		return event.DeliveryID{}, err
	}
	// Stored with the count's next change, so that looking writes nothing.
	tx.store.tallies.raiseFloor(b, ids[0])
	return ids[0], nil
}
