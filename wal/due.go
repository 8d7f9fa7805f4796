package wal

import (
	"cmp"
	"encoding/binary"
	"time"

	"holdfast/internal/event"
)

// DueEntry is a place in a destination's due index. It is stale once its
// delivery is no longer Scheduled for that very time.
type DueEntry struct {
	Micros int64 // on the store's clock
	ID     event.DeliveryID
	// These are as the delivery is, and no part of the order.
	Routed  bool
	Untried bool // since it arrived or an operator retried it, or with the secret that is next
}

// DueEntryOf returns the entry that d has while it is Scheduled.
func DueEntryOf(d *event.Delivery) DueEntry {
	return DueEntry{d.Due.UnixMicro(), d.ID, d.Routed, d.Budget.Since.IsZero() || d.Budget.Refused != ""}
}

// Due is the entry's time on the store's clock.
func (e DueEntry) Due() time.Time { return time.UnixMicro(e.Micros) }

// Compare orders entries as the index does.
func (e DueEntry) Compare(other DueEntry) int {
	return cmp.Or(cmp.Compare(e.Micros, other.Micros), e.ID.Compare(other.ID))
}

// Next returns the least place above e.
func (e DueEntry) Next() DueEntry { return DueEntry{Micros: e.Micros, ID: e.ID.Next()} }

func dueKey(destination string, e DueEntry) key {
	return key(binary.BigEndian.AppendUint64(newKey(spaceDue).name(destination), uint64(e.Micros))).delivery(e.ID)
}

func (tx *Tx) schedule(destination string, e DueEntry) {
	value := tx.encoder()
	value.flags(!e.Routed, e.Untried)
	tx.set(dueKey(destination, e), *value)
	if w := tx.store.watcher; w != nil {
		tx.After(func() { w.Scheduled(destination, e) })
	}
}

// Due returns up to limit of a destination's due entries, from low on.
func (tx *Tx) Due(destination string, low DueEntry, limit int) ([]DueEntry, error) {
	return tx.dueEntries(destination, dueKey(destination, low), newKey(spaceDue).name(destination).end(), false, limit)
}

// LatelyDue returns up to limit of the entries whose time has come, the latest first.
func (tx *Tx) LatelyDue(destination string, limit int) ([]DueEntry, error) {
	future := DueEntry{Micros: tx.now.UnixMicro() + 1}
	return tx.dueEntries(destination, dueKey(destination, DueEntry{}), dueKey(destination, future), true, limit)
}

func (tx *Tx) dueEntries(destination string, low, high key, backwards bool, limit int) ([]DueEntry, error) {
	if tx.Count(Bucket{Class: DeliveriesWaiting, Name: destination}) == 0 {
		return nil, nil
	}
	var entries []DueEntry
	prefix := newKey(spaceDue).name(destination)
	for row, err := range tx.scan(low, high, backwards) {
		if err != nil {
			return nil, err
		}
		e := DueEntry{Micros: int64(binary.BigEndian.Uint64(row.key[len(prefix):])), ID: lastDelivery(row.key)}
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
