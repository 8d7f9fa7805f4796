package wal

import (
	"crypto/sha256"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

const (
	eventHashSize = 12
	// maxClaims bounds how many requests one event ID remembers, each from another window.
	maxClaims = 64
)

// The hash comes first so that one seek finds an event ID under every source.
func eventPrefix(text string) key {
	sum := sha256.Sum256([]byte(text))
	return append(newKey(spaceEvent), sum[:eventHashSize]...)
}

// eventLookup reads the event index for one group, through one iterator.
type eventLookup struct {
	it      *pebble.Iterator
	claimed map[string]key // in this group, and so not yet in it
}

// claims returns the IDs stored under k, joined.
func (tx *Tx) claims(k key) (key, error) {
	if tx.store.filters.rulesOut(k) {
		return nil, nil
	}
	l := &tx.events
	if ids, ok := l.claimed[string(k)]; ok {
		return ids, nil
	}
	if l.it == nil {
		low := newKey(spaceEvent)
		// Only an iterator consults the last level's filters.
		it, err := tx.store.db.NewIter(&pebble.IterOptions{LowerBound: low, UpperBound: low.end(), UseL6Filters: true})
		if err != nil {
			return nil, err
		}
		l.it = it
	}
	if !l.it.SeekPrefixGE(k) {
		return nil, l.it.Error()
	}
	ids, err := l.it.ValueAndErr()
	if err == nil && (len(ids) == 0 || len(ids)%idSize != 0) {
		err = ErrDamaged
	}
	return slices.Clone(ids), err
}

// writeClaims comes last in a group. Scattered among the requests, these keys
// would cost each of those its shortcut into the memtable.
func (tx *Tx) writeClaims() {
	l := &tx.events
	for k, ids := range l.claimed {
		tx.set(key(k), ids)
	}
	if l.it != nil {
		_ = l.it.Close() // its errors went to the look-ups
		l.it = nil
	}
	clear(l.claimed)
}

// claimEvent makes r a duplicate, or the holder of its keys.
func (tx *Tx) claimEvent(r *Request, admission Admission) error {
	type claim struct{ key, earlier key }
	claims := make([]claim, 0, 4)
	texts := admission.DedupeKeys
	if r.EventID != "" && !slices.Contains(texts, r.EventID) {
		texts = append(slices.Clip(texts), r.EventID) // for look-up alone
	}
	for i, text := range texts {
		k := eventPrefix(text).text(r.Source)
		earlier, err := tx.claims(k)
		if err != nil {
			return err
		}
		if len(earlier) > 0 && i < len(admission.DedupeKeys) {
			if original := lastRequest(earlier[:idSize]); tx.now.Sub(original.Time()) < admission.DedupeWindow {
				r.State, r.Original, r.Routes, r.NeedsRoute = Duplicate, original, nil, false
				break
			}
		}
		claims = append(claims, claim{k, earlier})
	}
	if tx.events.claimed == nil {
		tx.events.claimed = map[string]key{}
	}
	for _, c := range claims {
		ids := make(key, 0, idSize+len(c.earlier)).request(r.ID)
		ids = append(ids, c.earlier[:min(len(c.earlier), (maxClaims-1)*idSize)]...)
		tx.events.claimed[string(c.key)] = ids
		tx.filterClaim(c.key)
	}
	return nil
}

// ByEventID returns the requests accepted under a provider's event ID, on any
// source, oldest first. Retention may have removed some of them since. Their
// duplicates are Linked to them.
func (r reader) ByEventID(eventID string) ([]ID, error) {
	var ids []ID
	for row, err := range r.under(eventPrefix(eventID)) {
		if err != nil {
			return nil, err
		}
		if len(row.value)%idSize != 0 {
			return nil, ErrDamaged
		}
		for id := range slices.Chunk(row.value, idSize) {
			ids = append(ids, lastRequest(id))
		}
	}
	slices.SortFunc(ids, ID.Compare)
	return ids, nil
}
