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
	// maxClaims bounds the claims under one key. Older ones move to keys of their own: see overflowKeys.
	maxClaims = 64
	// markedClaims starts a list of claims. Format 1 stored bare IDs, which start lower until the year 2525.
	markedClaims = 0xff
)

var errClaimsHealing = fmt.Errorf("the event index: %w", ErrHealing)

// claim says that a request came with an event ID or a one-time key.
type claim struct {
	id event.ID
	identity.Marks
	conflicting bool // on arrival
}

func (e *encoder) claims(claims []claim) {
	*e = append(*e, markedClaims)
	for _, c := range claims {
		*e = encoder(key(*e).request(c.id))
		e.flags(c.conflicting)
		for _, mark := range [...]uint64{uint64(c.Type), uint64(c.Copy), c.Bytes, c.Content} {
			e.uint(mark)
		}
	}
}

// decodeClaims returns at least one claim, newest first.
func decodeClaims(value []byte) ([]claim, error) {
	value, marked := bytes.CutPrefix(value, []byte{markedClaims})
	var claims []claim
	d := decoder{rest: string(value)}
	for len(d.rest) >= event.IDSize {
		c := claim{id: lastRequest([]byte(d.rest[:event.IDSize]))}
		if d.rest = d.rest[event.IDSize:]; marked {
			d.flags(&c.conflicting)
			c.Marks = identity.Marks{Type: uint32(d.uint()), Copy: uint32(d.uint()), Bytes: d.uint(), Content: d.uint()}
		}
		claims = append(claims, c)
	}
	if d.err != nil || d.rest != "" || len(claims) == 0 {
		return nil, ErrDamaged
	}
	return claims, nil
}

// The hash comes first so that one seek finds an event ID under every source.
func eventPrefix(text string) key {
	sum := sha256.Sum256([]byte(text))
	return append(newKey(spaceEvent), sum[:eventHashSize]...)
}

// claimKey returns the key under the same event ID as k, for another source.
func claimKey(k key, source string) key { return slices.Clip(k[:1+eventHashSize]).text(source) }

func claimSource(k []byte) string {
	source, _, _ := bytes.Cut(k[1+eventHashSize:], []byte{0})
	return string(source)
}

// overflowKeys are where a claim goes once the list under k is full: one key for each
// way in which a later request may match it. So the work does not grow with an ID's claims.
func overflowKeys(k key, c claim) []key {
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

// claims returns the claims under k, newest first.
func (tx *Tx) claims(k key) ([]claim, error) {
	if tx.filters.rulesOut(k) {
		return nil, nil
	}
	if claims, ok := tx.claimed[string(k)]; ok {
		return claims, nil
	}
	value, err := tx.batch.Lookup(k)
	if errors.Is(err, ErrHealing) {
		return nil, errClaimsHealing
	} else if err != nil {
		return nil, unlessNotFound(err)
	}
	return decodeClaims(value)
}

// claimList is a key of the event index and its claims, as read in this same change.
type claimList struct {
	key    key
	claims []claim
}

func (tx *Tx) claimList(text, source string) (list claimList, err error) {
	list.key = eventPrefix(text).text(source)
	list.claims, err = tx.claims(list.key)
	return list, err
}

func (tx *Tx) addClaim(list claimList, c claim) {
	kept := min(len(list.claims), maxClaims-1)
	for _, old := range list.claims[kept:] {
		for _, k := range overflowKeys(list.key, old) {
			tx.claimed[string(k)] = []claim{old}
		}
	}
	tx.claimed[string(list.key)] = slices.Concat([]claim{c}, list.claims[:kept])
	tx.filterClaim(list.key) // which covers the overflow keys, as they start with the same hash
}

// writeClaims comes last in a group. Scattered among the requests, these keys
// would cost each of those its shortcut into the memtable.
func (tx *Tx) writeClaims() {
	for k, claims := range tx.claimed {
		e := tx.encoder()
		e.claims(claims)
		tx.set(key(k), *e)
	}
	clear(tx.claimed)
}

// ByEventID returns the requests that claimed a provider's event ID, on any
// source, oldest first. Retention may have removed some of them since. Their
// duplicates are Linked to them.
func (r reader) ByEventID(eventID string) ([]event.ID, error) {
	var ids []event.ID
	for row, err := range r.under(eventPrefix(eventID)) {
		if err != nil {
			return nil, err
		}
		claims, err := decodeClaims(row.value)
		if err != nil {
			return nil, err
		}
		for _, c := range claims {
			ids = append(ids, c.id)
		}
	}
	slices.SortFunc(ids, event.ID.Compare)
	return slices.Compact(ids), nil
}
