package wal

import (
	"cmp"
	"encoding/binary"
	"time"
)

// DueEntry is a place in a destination's due index. It is stale once its
// delivery is no longer Scheduled for that very time.
type DueEntry struct {
	Micros int64 // on the store's clock
	ID     DeliveryID
	Routed bool // as the delivery is; no part of the order
}

// DueEntry returns the entry that d has while it is Scheduled.
func (d *Delivery) DueEntry() DueEntry { return DueEntry{d.Due.UnixMicro(), d.ID, d.Routed} }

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
	var unrouted []byte
	if !e.Routed {
		unrouted = []byte{1}
	}
	tx.set(dueKey(destination, e), unrouted)
	if w := tx.store.watcher; w != nil {
		tx.After(func() { w.Scheduled(destination, e) })
	}
}

// Due returns up to limit of a destination's due entries, from low on.
func (tx *Tx) Due(destination string, low DueEntry, limit int) ([]DueEntry, error) {
	if tx.Count(Bucket{Class: DeliveriesWaiting, Name: destination}) == 0 {
		return nil, nil
	}
	var entries []DueEntry
	prefix := newKey(spaceDue).name(destination)
	for row, err := range tx.scan(dueKey(destination, low), prefix.end(), false) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, DueEntry{int64(binary.BigEndian.Uint64(row.key[len(prefix):])), lastDelivery(row.key), len(row.value) == 0})
		if len(entries) == limit {
			break
		}
	}
	return entries, nil
}
