package wal

import (
	"context"
	"errors"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/identity"
)

// Admission is how a source takes requests in.
type Admission struct {
	// DedupeKeys, such as one-time tokens, make an accepted request a duplicate
	// whatever it holds, if one was seen within DedupeWindow. They are tried in order, and only
	// those before the first match are recorded, so that a used token cannot block an event ID.
	DedupeKeys []string
	// Event is then compared with the requests that had its ID within DedupeWindow.
	Event identity.Event
	// Again skips that comparison, for an event that a person has sent again.
	Again        bool
	DedupeWindow time.Duration
	// FormerSources are earlier names of the source, whose records count too.
	FormerSources []string
	// Owns, if set, says whether a record made under a name at a time is this source's: a name can pass to another.
	Owns func(source string, at time.Time) bool
	// Quarantine is how many bytes the source's rejected requests may take; the oldest make room.
	Quarantine int64
	// UseReserve takes the request even while intake is stopped for lack of space.
	UseReserve bool
}

// Append stores r with its dedupe keys and the deliveries on its routes, all or
// none. It sets r's ID, and makes an accepted request a duplicate or conflicting
// where it is one. It returns after the fsync, which then covers the original too;
// only a rejected request does not wait for it. r and its body belong to the
// store from here on, and may only be read. After an error, they may not be read either.
func (s *Store) Append(r *event.Request, admission Admission) error {
	return s.AppendAll([]Entry{{r, admission}})
}

// Entry is a request with the terms on which it is taken in.
type Entry struct {
	Request   *event.Request
	Admission Admission
}

// AppendAll is Append for several requests, which get their IDs in the given order
// and share one fsync, unless one has to be compared with an earlier request.
// After an error, only some first ones may have been stored.
func (s *Store) AppendAll(entries []Entry) error {
	turn, err := s.awaitRoom(entries)
	if err != nil {
		return err
	}
	defer s.endTurn(turn)
	pending := make([]pendingEntry, len(entries))
	for i, e := range entries {
		r := e.Request
		if !r.BodyDropped {
			r.BodySize = len(r.Body)
		}
		r.BodyKey, pending[i] = event.ID{}, pendingEntry{Entry: e, lastChunk: compressBuffers.Get().(*[]byte)}
		if err := s.stageBody(r, pending[i].lastChunk); err != nil {
			s.dropAllStaged(pending[:i+1])
			return err
		}
	}
	if err := s.appendPending(pending); err != nil {
		return err // a failed writer may still hold the buffers
	}
	for i := range pending {
		compressBuffers.Put(pending[i].lastChunk)
	}
	return nil
}

func (s *Store) appendPending(entries []pendingEntry) error {
	for {
		rest := entries // a copy for the closure, which would otherwise move entries to the heap
		err := s.apply(func(tx *txn) error { return tx.appendAll(rest) })
		if !worthAgain(err) {
			return err
		}
		for entries[0].stored {
			entries = entries[1:]
		}
		if errors.Is(err, errCompare) {
			s.compare(&entries[0])
		} else if !s.AwaitHealing(context.Background()) {
			s.dropAllStaged(entries)
			return err
		}
	}
}

func (s *Store) dropAllStaged(entries []pendingEntry) {
	for i := range entries {
		if body := entries[i].Request.BodyKey; !body.IsZero() {
			s.post(false, func(tx *txn) { tx.dropStaged(body) })
		}
	}
}

// worthAgain reports whether the writer changed nothing, and will take the request once something has been seen to.
func worthAgain(err error) bool {
	return errors.Is(err, errCompare) || errors.Is(err, errDedupeHealing)
}

func (tx *txn) appendAll(entries []pendingEntry) error {
	for i := range entries {
		err := tx.append(&entries[i])
		if entries[i].stored = err == nil; err == nil {
			continue
		}
		for j := i + 1; j < len(entries) && !worthAgain(err); j++ {
			tx.dropStaged(entries[j].Request.BodyKey)
		}
		return err
	}
	return nil
}

func (tx *txn) append(e *pendingEntry) error {
	r := e.Request
	r.ID = tx.newID()
	if r.State == event.Accepted {
		var err error
		if r.BodyKey.IsZero() { // a staged body has been let in already
			err = tx.checkBacklog(r)
		}
		if err == nil {
			err = tx.dedupe(e)
		}
		if err != nil {
			if !worthAgain(err) {
				tx.dropStaged(r.BodyKey)
			}
			return err
		}
	}
	tx.putRequest(r, tx.finishBody(r, *e.lastChunk))
	tx.store.time.NoteArrival(r.ReceivedAt, r.ID.Time())
	if isEvent(r) {
		tx.store.head.events++
	}

	member := event.DeliveryID{Request: r.ID}
	tx.enter(requestBucket(r), member)
	if r.NeedsRoute {
		tx.enter(unroutedBucket(r), member)
	}
	if r.NeedsRoute || r.State == event.Conflicting {
		tx.add(backlogBucket(r.Source, ""), r.Size)
	}
	for _, k := range lookupKeys(r) {
		tx.set(k, nil)
	}
	if r.State == event.Rejected {
		return tx.quarantine(r, e.Admission.Quarantine)
	}
	tx.sync()
	tx.queueDeliveries(r)
	return nil
}

func (tx *txn) putRequest(r *event.Request, inlineBody []byte) {
	envelope := tx.encoder()
	encodeEnvelope(envelope, r)
	tx.setJoined(requestKey(r.ID), *envelope, inlineBody)
}

func isEvent(r *event.Request) bool { return r.State == event.Accepted || r.State == event.Conflicting }

// lookupKeys are the entries by which r is found from another request, or by an event ID that nothing vouches for.
func lookupKeys(r *event.Request) (keys []key) {
	for _, from := range [...]event.ID{r.Original, r.RecoveredFrom} {
		if !from.IsZero() {
			keys = append(keys, linkKey(from, r.ID))
		}
	}
	if r.State == event.Rejected && r.EventID != "" {
		keys = append(keys, rejectedPrefix(r.EventID).request(r.ID))
	}
	return keys
}
