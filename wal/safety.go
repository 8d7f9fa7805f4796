package wal

import (
	"errors"
	"slices"
)

// weighedDuplicates is how many of an event's duplicates a History holds.
const weighedDuplicates = 100

// History is every delivery of an event: on any connection, replays too, and those of its duplicates.
type History struct {
	byDestination map[string][]*Delivery
	removed       bool // retention took the original, so it had finished
}

// History returns the history of a request's event.
func (r reader) History(request *Request) (History, error) {
	copies, err := r.copiesOf(request)
	if errors.Is(err, ErrNotFound) {
		return History{removed: true}, nil
	}
	h := History{byDestination: map[string][]*Delivery{}}
	for _, each := range copies {
		deliveries, readErr := r.Deliveries(each)
		err = errors.Join(err, readErr)
		for i := range deliveries {
			d := &deliveries[i]
			h.byDestination[d.Destination] = append(h.byDestination[d.Destination], d)
		}
	}
	return h, err
}

// Forget leaves out the deliveries that a job was the last to send.
func (h History) Forget(job string) {
	for destination, deliveries := range h.byDestination {
		h.byDestination[destination] = slices.DeleteFunc(deliveries, func(d *Delivery) bool { return d.Job == job })
	}
}

// Safety says whether sending the event to a destination can repeat an effect there.
// again is the delivery that would be sent again or replaced, or nil.
func (h History) Safety(destination string, again *Delivery) Safety {
	if h.removed {
		return MaybeProcessed
	}
	worst := NeverReached
	for _, d := range h.byDestination[destination] {
		worst = max(worst, d.safetyFor(again))
	}
	return worst
}

func (d *Delivery) safetyFor(again *Delivery) Safety {
	// One that is on its way can arrive at any moment. That says nothing against another that is, too.
	overtakes := d.State == Pending && d.Stage != Held && (again == nil || again.State != Pending)
	if d.State == Delivered || overtakes {
		return MaybeProcessed
	}
	return d.Safety
}

// copiesOf returns a request with its original and that one's duplicates.
func (r reader) copiesOf(request *Request) ([]*Request, error) {
	copies, original := []*Request{request}, request
	if request.State == Duplicate {
		var err error
		if original, err = r.Request(request.Original); err != nil {
			return nil, err
		}
		copies = append(copies, original)
	}
	linked, err := r.Linked(original.ID, ID{}, weighedDuplicates)
	for _, id := range linked {
		other, readErr := r.Request(id)
		if readErr == nil && other.State == Duplicate && id != request.ID {
			copies = append(copies, other)
		}
		err = errors.Join(err, unlessNotFound(readErr))
	}
	return copies, err
}
