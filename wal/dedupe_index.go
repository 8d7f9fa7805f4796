package wal

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"holdfast/internal/event"
	"holdfast/internal/identity"
)

const (
	eventHashSize = 12
	// maxDedupeList bounds the records under one key. Older ones move to keys of their own: see overflowKeys.
	maxDedupeList = 64
	// markedList starts a list of records. Format 1 stored bare IDs, which start lower until the year 2525.
	markedList = 0xff
)

var errDedupeHealing = fmt.Errorf("the event index: %w", ErrHealing)

// dedupeRecord says that a request came with an event ID or a one-time key.
type dedupeRecord struct {
	id event.ID
	identity.Marks
	conflicting bool // on arrival
}

func (e *encoder) dedupeRecords(records []dedupeRecord) {
	*e = append(*e, markedList)
	for _, c := range records {
		*e = encoder(key(*e).request(c.id))
		e.flags(c.conflicting)
		for _, mark := range [...]uint64{uint64(c.Type), uint64(c.Copy), c.Bytes, c.Content} {
			e.uint(mark)
		}
	}
}

// decodeDedupeList returns at least one record, newest first.
func decodeDedupeList(value []byte) ([]dedupeRecord, error) {
	value, marked := bytes.CutPrefix(value, []byte{markedList})
	var records []dedupeRecord
	d := decoder{rest: string(value)}
	for len(d.rest) >= event.IDSize {
		c := dedupeRecord{id: lastRequest([]byte(d.rest[:event.IDSize]))}
		if d.rest = d.rest[event.IDSize:]; marked {
			d.flags(&c.conflicting)
			c.Marks = identity.Marks{Type: uint32(d.uint()), Copy: uint32(d.uint()), Bytes: d.uint(), Content: d.uint()}
		}
		records = append(records, c)
	}
	if d.err != nil || d.rest != "" || len(records) == 0 {
		return nil, ErrDamaged
	}
	return records, nil
}

// The hash comes first so that one seek finds an event ID under every source.
func eventPrefix(text string) key {
	sum := sha256.Sum256([]byte(text))
	return append(newKey(spaceEvent), sum[:eventHashSize]...)
}

// keyForSource returns the key under the same event ID as k, for another source.
func keyForSource(k key, source string) key { return slices.Clip(k[:1+eventHashSize]).text(source) }

func sourceOfKey(k []byte) string {
	source, _, _ := bytes.Cut(k[1+eventHashSize:], []byte{0})
	return string(source)
}

// overflowKeys are where a record goes once the list under k is full: one key for each
// way in which a later request may match it. So the work does not grow with an ID's records.
func overflowKeys(k key, c dedupeRecord) []key {
	under := func(kind byte, mark uint64) key {
		return binary.BigEndian.AppendUint64(append(slices.Clip(k), 0, kind).number(c.Type), mark)
	}
	keys := []key{under('b', c.Bytes)}
	if c.Content != 0 {
		keys = append(keys, under('c', c.Content))
	}
	if !c.conflicting {
		keys = append(keys, under('k', uint64(c.Copy)))
	}
	return keys
}

// dedupeRecords returns the records under k, newest first.
func (tx *txn) dedupeRecords(k key) ([]dedupeRecord, error) {
	if tx.filters.rulesOut(k) {
		return nil, nil
	}
	if records, ok := tx.dedupeLists[string(k)]; ok {
		return records, nil
	}
	value, err := tx.batch.Lookup(k)
	if errors.Is(err, ErrHealing) {
		return nil, errDedupeHealing
	} else if err != nil {
		return nil, unlessNotFound(err)
	}
	return decodeDedupeList(value)
}

// dedupeList is a key of the event index and its records, as read in this same change.
type dedupeList struct {
	key     key
	records []dedupeRecord
}

func (tx *txn) dedupeList(text, source string) (list dedupeList, err error) {
	list.key = eventPrefix(text).text(source)
	list.records, err = tx.dedupeRecords(list.key)
	return list, err
}

func (tx *txn) addDedupeRecord(list dedupeList, c dedupeRecord) {
	kept := min(len(list.records), maxDedupeList-1)
	for _, old := range list.records[kept:] {
		for _, k := range overflowKeys(list.key, old) {
			tx.dedupeLists[string(k)] = []dedupeRecord{old}
		}
	}
	tx.dedupeLists[string(list.key)] = slices.Concat([]dedupeRecord{c}, list.records[:kept])
	tx.addToFilters(list.key) // which covers the overflow keys, as they start with the same hash
}

// writeDedupeLists comes last in a group. Scattered among the requests, these keys
// would cost each of those its shortcut into the memtable.
func (tx *txn) writeDedupeLists() {
	for k, records := range tx.dedupeLists {
		e := tx.encoder()
		e.dedupeRecords(records)
		tx.set(key(k), *e)
	}
	clear(tx.dedupeLists)
}

// ByEventID returns the requests that came with a provider's event ID, on any
// source, oldest first. Retention may have removed some of them since. Their
// duplicates are Linked to them.
func (r reader) ByEventID(eventID string) ([]event.ID, error) {
	var ids []event.ID
	for row, err := range r.under(eventPrefix(eventID)) {
		if err != nil {
			return nil, err
		}
		records, err := decodeDedupeList(row.value)
		if err != nil {
			return nil, err
		}
		for _, c := range records {
			ids = append(ids, c.id)
		}
	}
	slices.SortFunc(ids, event.ID.Compare)
	return slices.Compact(ids), nil
}
