package wal

import (
	"slices"

	"holdfast/internal/event"
)

// dropIncomplete removes a request that has lost a part of its body.
// The later steps treat it like any other that is lost.
func (b *rebuilding) dropIncomplete(tx *txn, k key, value []byte) error {
	r, err := decodeRequest(lastRequest(k), value)
	if err != nil {
		b.loss.span(lastRequest(k))
		tx.delete(k)
		return nil //nolint:nilerr // it is dealt with
	}
	for n := 0; !r.BodyKey.IsZero() && n*chunkSize < r.BodySize; n++ {
		chunk := chunksKey(r.BodyKey).number(uint32(n))
		if !b.Unbounded && !b.Repair && !b.Covers(chunk) && !b.Covers(k) {
			continue
		}
		if there, err := tx.has(chunk); err != nil {
			return err
		} else if there {
			continue
		}
		b.loss.span(r.ID)
		if r.EventID != "" && r.State == event.Accepted && len(b.loss.EventIDs) < namedEvents && !b.Covers(k) {
			b.loss.EventIDs = append(b.loss.EventIDs, r.EventID)
		}
		tx.delete(k)
		break
	}
	return nil
}

// indexRequest writes whatever index entries a request and its deliveries lack.
func (b *rebuilding) indexRequest(tx *txn, k key, value []byte) error {
	r, err := decodeRequest(lastRequest(k), value)
	if err != nil {
		return err
	}
	deliveries, err := tx.Deliveries(r)
	if err != nil {
		return err
	}
	member := event.DeliveryID{Request: r.ID}
	keys := lookupKeys(r)
	if requestBucket(r).Class.indexed() {
		keys = append(keys, requestBucket(r).member(member))
	}
	// Only the index knew whether a person had let it go. Showing it again sends nothing.
	unrouted := unroutedBucket(r).member(member)
	if r.NeedsRoute && len(deliveries) == 0 && (b.Unbounded || b.Covers(unrouted)) {
		keys = append(keys, unrouted)
	}
	for _, k := range keys {
		if err := tx.ensure(k); err != nil {
			return err
		}
	}
	for i := range deliveries {
		if err := b.indexDelivery(tx, &deliveries[i]); err != nil {
			return err
		}
	}
	if b.Touches(spaceEvent) && isEvent(r) {
		return b.restoreRecords(tx, r)
	}
	return nil
}

// restoreRecords makes a request's records again, where they were lost.
func (b *rebuilding) restoreRecords(tx *txn, r *event.Request) error {
	var a Admission
	if identify := b.store.options.Identify; identify != nil {
		whole, err := tx.Load(r.ID, nil)
		if err != nil {
			return err
		}
		a = identify(whole)
	}
	if a.Event.Tentative {
		a.Event.Key = ""
	}
	for _, text := range slices.Concat(a.DedupeKeys, []string{a.Event.Key, r.EventID}) {
		if text == "" || !b.Unbounded && !b.Covers(eventPrefix(text).text(r.Source)) {
			continue
		}
		list, err := tx.dedupeList(text, r.Source)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(list.records, func(c dedupeRecord) bool { return c.id == r.ID }) {
			tx.addDedupeRecord(list, dedupeRecord{r.ID, a.Event.Marks, r.Conflicted})
			slices.SortFunc(tx.dedupeLists[string(list.key)], func(a, b dedupeRecord) int { return b.id.Compare(a.id) })
		}
	}
	return nil
}

// dropLostRecords lets a provider send a lost event again: it must not pass for a duplicate.
func (b *rebuilding) dropLostRecords(tx *txn, k key, value []byte) error {
	records, _ := decodeDedupeList(value) // a list that cannot be read goes too
	if newer, ok := tx.dedupeLists[string(k)]; ok {
		records = newer
	}
	var kept []dedupeRecord
	for _, c := range records {
		if b.loss.holds(c.id) {
			if there, err := tx.has(requestKey(c.id)); err != nil {
				return err
			} else if !there {
				continue
			}
		}
		kept = append(kept, c)
	}
	switch len(kept) {
	case 0:
		delete(tx.dedupeLists, string(k))
		tx.delete(k)
	case len(records):
	default:
		tx.dedupeLists[string(k)] = kept
	}
	return nil
}
