package wal

import (
	"errors"

	"holdfast/internal/event"
)

// weighedDuplicates is how many of an event's duplicates a history holds.
const weighedDuplicates = 100

// Histories reads the histories of requests, which is cheapest in their order of arrival.
// It remembers what it has read, so it serves one pass and is not safe for concurrent use.
type Histories struct {
	from   reader
	end    event.ID
	latest *event.History
	// No request from unlinkedFrom up to unlinkedTo has a duplicate. Few have any, so
	// this saves a job nearly all of its looks at the links; see replay's BenchmarkJob.
	unlinkedFrom, unlinkedTo event.ID
}

// Histories starts a pass over requests up to last.
func (r reader) Histories(last event.ID) *Histories { return &Histories{from: r, end: last.Next()} }

// ByID is Of for a request that has not been read yet.
func (hs *Histories) ByID(id event.ID) (*event.History, error) {
	if hs.latest != nil && hs.latest.Request.ID == id {
		return hs.latest, nil
	}
	request, err := hs.from.Request(id)
	if err != nil {
		return nil, err
	}
	return hs.Of(request, nil)
}

// Of returns the history of a request's event. deliveries is all of the request's, or nil if they have not been read.
func (hs *Histories) Of(request *event.Request, deliveries []event.Delivery) (h *event.History, err error) {
	if hs.latest != nil && hs.latest.Request.ID == request.ID {
		return hs.latest, nil
	}
	if deliveries == nil {
		if deliveries, err = hs.from.Deliveries(request); err != nil {
			return nil, err
		}
	}
	h = event.NewHistory(request, deliveries)
	if err := hs.addCopies(h); err != nil {
		return nil, err
	}
	hs.latest = h
	return h, nil
}

// addCopies adds the deliveries of the request's original, and of that one's duplicates.
func (hs *Histories) addCopies(h *event.History) error {
	var copies []event.ID
	original := h.Request.ID
	if h.Request.State == event.Duplicate {
		original = h.Request.Original
		copies = append(copies, original)
	} else if unlinked, err := hs.unlinked(original); unlinked || err != nil {
		return err
	}
	linked, err := hs.from.Linked(original, event.ID{}, weighedDuplicates)
	if err != nil {
		return err
	}
	for _, id := range append(copies, linked...) {
		other, err := hs.from.Request(id)
		if errors.Is(err, ErrNotFound) {
			h.OriginalRemoved = h.OriginalRemoved || id == original
			continue
		} else if err != nil {
			return err
		}
		if id == original || other.State == event.Duplicate && id != h.Request.ID {
			deliveries, err := hs.from.Deliveries(other)
			if err != nil {
				return err
			}
			h.AddCopy(deliveries)
		}
	}
	return nil
}

// unlinked reports whether a request is known to have no links.
func (hs *Histories) unlinked(id event.ID) (bool, error) {
	if id.Compare(hs.unlinkedFrom) < 0 || id.Compare(hs.unlinkedTo) >= 0 {
		next := hs.end
		for row, err := range hs.from.scan(newKey(spaceLink).request(id), newKey(spaceLink).request(hs.end), false) {
			if err != nil {
				return false, err
			}
			next = event.ReadID(row.key[1:])
			break
		}
		hs.unlinkedFrom, hs.unlinkedTo = id, next
	}
	return id.Compare(hs.unlinkedTo) < 0, nil
}
