package wal

import (
	"cmp"
	"encoding/binary"
	"time"

	"holdfast/internal/event"
)

// IndexEntry is a place in one of a destination's two indexes: that of first attempts, in the order of arrival,
// or the due index. It is only a hint, since its delivery may have moved on.
type IndexEntry struct {
	ID        event.DeliveryID
	Scheduled bool  // it is in the due index
	Micros    int64 // when it is due there, on the store's clock
	// These are as a scheduled delivery is, and no part of the order.
	Routed  bool
	Untried bool // since it arrived or an operator retried it, or with the secret that is next
}

// DueEntryOf returns the entry that d has while it is Scheduled.
func DueEntryOf(d *event.Delivery) IndexEntry {
	return IndexEntry{d.ID, true, d.Due.UnixMicro(), d.Routed, d.Budget.Since.IsZero() || d.Budget.Refused != ""}
}

// Describes reports whether e is still d's entry.
func (e IndexEntry) Describes(d *event.Delivery) bool {
	if e.Scheduled {
		return d.Stage == event.Scheduled && d.Due.UnixMicro() == e.Micros
	}
	return d.Stage == event.Queued
}

// Due is when the delivery may go, on the store's clock. For a first attempt that is its arrival.
func (e IndexEntry) Due() time.Time {
	if e.Scheduled {
		return time.UnixMicro(e.Micros)
	}
	return e.ID.Request.Time()
}

// Compare orders the entries of one index.
func (e IndexEntry) Compare(other IndexEntry) int {
	return cmp.Or(cmp.Compare(e.Micros, other.Micros), e.ID.Compare(other.ID))
}

// Next returns the least place above e.
func (e IndexEntry) Next() IndexEntry {
	return IndexEntry{ID: e.ID.Next(), Scheduled: e.Scheduled, Micros: e.Micros}
}

// Scan asks for up to Limit entries, from a place in an index on.
type Scan struct {
	From  IndexEntry
	Limit int
	// Latest asks for those whose time has come, the latest first.
	Latest bool
}

// ScanIndexes reads a destination's indexes, and gives done what the scans found, one after the other. done is
// called as for Submit: in its place among the Watcher's calls, and so never with a change that is not committed.
func (s *Store) ScanIndexes(destination string, done func([]IndexEntry, error), scans ...Scan) {
	s.post(true, func(tx *txn) {
		var found []IndexEntry
		var failure error
		for _, scan := range scans {
			entries, err := tx.scanIndex(destination, scan)
			found, failure = append(found, entries...), cmp.Or(failure, err)
		}
		tx.after(func() { done(found, failure) })
	})
}

func (tx *txn) scanIndex(destination string, scan Scan) ([]IndexEntry, error) {
	if scan.From.Scheduled {
		return tx.scanDue(destination, scan)
	}
	span := Span{Low: scan.From.ID, NewestFirst: scan.Latest}
	ids, err := tx.listMembers(bucket{Class: deliveriesQueued, Name: destination}, span, scan.Limit)
	entries := make([]IndexEntry, len(ids))
	for i, id := range ids {
		entries[i].ID = id
	}
	return entries, err
}

// firstFuture is the least place in a due index whose time has not come.
func (tx *txn) firstFuture() IndexEntry {
	return IndexEntry{Scheduled: true, Micros: tx.now.UnixMicro() + 1}
}

func dueKey(destination string, e IndexEntry) key {
	return key(binary.BigEndian.AppendUint64(newKey(spaceDue).name(destination), uint64(e.Micros))).delivery(e.ID)
}

func (tx *txn) schedule(destination string, e IndexEntry) {
	value := tx.encoder()
	value.flags(!e.Routed, e.Untried)
	tx.set(dueKey(destination, e), *value)
	if w := tx.store.watcher; w != nil {
		tx.after(func() { w.Scheduled(destination, e) })
	}
}

func (tx *txn) scanDue(destination string, scan Scan) ([]IndexEntry, error) {
	if tx.count(bucket{Class: deliveriesWaiting, Name: destination}) == 0 {
		return nil, nil
	}
	high := newKey(spaceDue).name(destination).end()
	if scan.Latest {
		high = dueKey(destination, tx.firstFuture())
	}
	return tx.readDue(destination, dueKey(destination, scan.From), high, scan.Latest, scan.Limit)
}

func (r reader) readDue(destination string, low, high key, backwards bool, limit int) ([]IndexEntry, error) {
	var entries []IndexEntry
	prefix := newKey(spaceDue).name(destination)
	for row, err := range r.scan(low, high, backwards) {
		if err != nil {
			return nil, err
		}
		micros := int64(binary.BigEndian.Uint64(row.key[len(prefix):]))
		e := IndexEntry{ID: lastDelivery(row.key), Scheduled: true, Micros: micros}
		var unrouted bool
		value := decoder{rest: string(row.value)}
		value.flags(&unrouted, &e.Untried) // an empty value, as format 1 has, reads as neither
		e.Routed = !unrouted
		if entries = append(entries, e); len(entries) == limit {
			break
		}
	}
	return entries, nil
}
