package wal

import (
	"errors"
	"slices"

	"holdfast/internal/event"
	"holdfast/internal/identity"
)

// Most requests are decided on the writer by their marks alone: a new event ID, or
// the same bytes again. For any other the writer stores nothing and names the earlier
// requests to read. The sender's goroutine compares them and hands the request over again.

// errCompare is how the writer asks for that.
var errCompare = errors.New("the request must be compared with earlier ones")

// pendingEntry is an Entry on its way into the store.
type pendingEntry struct {
	Entry
	lastChunk *[]byte
	stored    bool
	toCompare []dedupeRecord
	compared  map[event.ID]identity.Comparison
}

// dedupe makes an accepted request a duplicate or conflicting where it is one, and
// stores its records. After an error, errCompare included, it has changed nothing.
func (tx *txn) dedupe(e *pendingEntry) error {
	r, a := e.Request, &e.Admission
	lists := make([]dedupeList, 0, 4)
	for _, text := range a.DedupeKeys {
		list, earlier, err := tx.earlierRecords(text, e)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(earlier, tx.inWindow(a)); i >= 0 {
			*r, _ = event.MarkDuplicate(*r, earlier[i].id)
			break
		}
		lists = append(lists, list)
	}
	if r.State == event.Accepted && a.Event.Key != "" {
		list, earlier, err := tx.earlierRecords(a.Event.Key, e)
		if err == nil && len(earlier) > 0 && !a.Again {
			err = e.judge(earlier, tx.inWindow(a))
		}
		if err != nil {
			return err
		}
		if r.State != event.Duplicate && !a.Event.Tentative {
			lists = append(lists, list)
		}
	}
	covered := r.EventID == "" || r.EventID == a.Event.Key || slices.Contains(a.DedupeKeys, r.EventID)
	if r.State != event.Duplicate && !covered {
		list, err := tx.dedupeList(r.EventID, r.Source) // for look-up
		if err != nil {
			return err
		}
		lists = append(lists, list)
	}
	for _, list := range lists {
		tx.addDedupeRecord(list, dedupeRecord{r.ID, a.Event.Marks, r.State == event.Conflicting})
	}
	return nil
}

func (tx *txn) inWindow(a *Admission) func(dedupeRecord) bool {
	return func(c dedupeRecord) bool { return tx.store.time.Age(c.id.Time(), tx.now) < a.DedupeWindow }
}

// earlierRecords returns the list that e's record of text would join, and the records that e may match, newest first.
func (tx *txn) earlierRecords(text string, e *pendingEntry) (own dedupeList, earlier []dedupeRecord, err error) {
	if own, err = tx.dedupeList(text, e.Request.Source); err != nil {
		return own, nil, err
	}
	if earlier, err = tx.ownRecords(own, e.Request.Source, e); err != nil {
		return own, nil, err
	}
	for _, source := range e.Admission.FormerSources {
		former := dedupeList{key: keyForSource(own.key, source)}
		if former.records, err = tx.dedupeRecords(former.key); err != nil {
			return own, nil, err
		}
		records, err := tx.ownRecords(former, source, e)
		if err != nil {
			return own, nil, err
		}
		earlier = append(earlier, records...)
	}
	slices.SortFunc(earlier, func(a, b dedupeRecord) int { return b.id.Compare(a.id) })
	return own, slices.Compact(earlier), nil
}

// ownRecords is withOverflow without what another source recorded while it had the list's name.
func (tx *txn) ownRecords(list dedupeList, name string, e *pendingEntry) ([]dedupeRecord, error) {
	records, err := tx.withOverflow(list, e)
	if owns := e.Admission.Owns; owns != nil {
		records = slices.DeleteFunc(records, func(c dedupeRecord) bool { return !owns(name, c.id.Time()) })
	}
	return records, err
}

// withOverflow returns a copy of list's records, with those that have left it and may match e.
func (tx *txn) withOverflow(list dedupeList, e *pendingEntry) ([]dedupeRecord, error) {
	records := slices.Clone(list.records)
	if len(records) < maxDedupeList {
		return records, nil
	}
	for _, k := range overflowKeys(list.key, dedupeRecord{Marks: e.Admission.Event.Marks}) {
		more, err := tx.dedupeRecords(k)
		if err != nil {
			return nil, err
		}
		records = append(records, more...)
	}
	return records, nil
}

// judge decides what e is to the earlier records of its event ID, or returns errCompare.
func (e *pendingEntry) judge(earlier []dedupeRecord, inWindow func(dedupeRecord) bool) error {
	r, arrived := e.Request, &e.Admission.Event
	var rival event.ID
	// The newest record is compared only on the first pass, or concurrent conflicts could force passes without end.
	undecided, newest := false, e.compared == nil
	e.toCompare = e.toCompare[:0]
	for _, c := range earlier {
		if !inWindow(c) {
			if c.SameBody(arrived.Marks) {
				r.EventDigest = 0 // a broker with a longer window must not take it for the earlier one
			}
			continue
		}
		comparison, compared := e.compared[c.id]
		if !compared {
			comparison.Relation = arrived.Judge.Relate(c.Marks, arrived.Marks)
		}
		// A conflicting record counts only against the same body, or each conflict would prolong the dedupe window.
		isRival := comparison.Relation == identity.Conflict && (!c.conflicting || c.SameBody(arrived.Marks))
		switch {
		case comparison.Relation == identity.Same:
			*r, _ = event.MarkDuplicate(*r, c.id)
			return nil
		// Marks were made under the rules of their time, so those that would hold a request back are checked.
		case !compared && (c.Content == 0 || isRival || newest && comparison.Relation == identity.Conflict):
			e.toCompare = append(e.toCompare, c)
		case isRival && (rival.IsZero() || !c.conflicting):
			rival = c.id
		}
		undecided, newest = arrived.Content == 0 || len(e.toCompare) > 0, false
	}
	if undecided {
		return errCompare
	}
	if !rival.IsZero() {
		*r, _ = event.MarkConflicting(*r, rival, e.compared[rival].Differences)
	}
	return nil
}

// compare answers errCompare, away from the writer.
func (s *Store) compare(e *pendingEntry) {
	arrived := &e.Admission.Event
	if e.compared == nil {
		arrived.Content, e.compared = arrived.Judge.Content(&e.Request.Request), map[event.ID]identity.Comparison{}
	}
	for _, c := range e.toCompare {
		comparison, err := s.compareWith(c.id, e)
		switch {
		case err == nil:
		case c.Bytes == 0: // format 1 kept nothing to compare, and took the ID's word
			comparison.Relation = identity.Same
		default: // removed or damaged, so its marks are all there is
			comparison.Relation = arrived.Judge.Relate(c.Marks, arrived.Marks)
		}
		if e.compared[c.id] = comparison; comparison.Relation == identity.Same {
			return
		}
	}
}

func (s *Store) compareWith(id event.ID, e *pendingEntry) (identity.Comparison, error) {
	earlier, err := s.Request(id)
	if err != nil {
		return identity.Comparison{}, err
	}
	if earlier.BodySize > chunkSize {
		s.intake.comparing.Lock()
		defer s.intake.comparing.Unlock()
	}
	if earlier, err = s.Load(id, nil); err != nil {
		return identity.Comparison{}, err
	}
	return e.Admission.Event.Judge.Compare(&earlier.Request, &e.Request.Request), nil
}

// endConflict stores a conflicting request again as an event of its own, or as a duplicate.
// It is the only change that a request ever sees.
func (tx *txn) endConflict(r *event.Request, ownEvent bool) error {
	var inline []byte
	err := tx.get(requestKey(r.ID), func(value []byte) error {
		_, body := splitRequest(value)
		inline = slices.Clone(body)
		return nil
	})
	if err != nil {
		return err
	}
	member := event.DeliveryID{Request: r.ID}
	tx.leave(requestBucket(r), member)
	*r, _ = event.ResolveConflict(*r, ownEvent)
	tx.enter(requestBucket(r), member)
	tx.putRequest(r, inline)
	return nil
}
