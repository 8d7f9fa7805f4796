package wal

import "holdfast/internal/event"

// A rejected request's event ID is only its sender's word, so it has an index of its own, apart from the claims.
func rejectedPrefix(eventID string) key {
	k := eventPrefix(eventID)
	k[0] = spaceRejected
	return k
}

func (tx *Tx) indexRejected(r *event.Request) {
	if r.EventID != "" {
		tx.set(rejectedPrefix(r.EventID).request(r.ID), nil)
	}
}

func (tx *Tx) unindexRejected(r *event.Request) {
	if r.EventID != "" {
		tx.delete(rejectedPrefix(r.EventID).request(r.ID))
	}
}

// RejectedByEventID returns the rejected requests that name a provider's event ID, on any source, oldest first.
func (r reader) RejectedByEventID(eventID string) ([]event.ID, error) {
	var ids []event.ID
	for row, err := range r.under(rejectedPrefix(eventID)) {
		if err != nil {
			return nil, err
		}
		ids = append(ids, lastRequest(row.key))
	}
	return ids, nil
}
