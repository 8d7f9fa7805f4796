package wal

import (
	"errors"
	"slices"

	"holdfast/internal/event"
)

// weighedDuplicates is how many of an event's duplicates a History holds.
const weighedDuplicates = 100

// History is every delivery of an event: on any connection, replays too, and those of its duplicates.
type History struct {
	byDestination map[string][]*event.Delivery
	removed       bool // retention took the original, so it had finished
}

// History returns the history of a request's event.
func (r reader) History(request *event.Request) (History, error) {
	copies, err := r.copiesOf(request)
	if errors.Is(err, ErrNotFound) {
		return History{removed: true}, nil
	}
	h := History{byDestination: map[string][]*event.Delivery{}}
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
		h.byDestination[destination] = slices.DeleteFunc(deliveries, func(d *event.Delivery) bool { return d.Job == job })
	}
}

// Safety says whether sending the event to a destination can repeat an effect there.
// again is the delivery that would be sent again or replaced, or nil.
func (h History) Safety(destination string, again *event.Delivery) event.Safety {
	if h.removed {
		return event.MaybeProcessed
	}
	worst := event.NeverReached
	for _, d := range h.byDestination[destination] {
		worst = max(worst, safetyFor(d, again))
	}
	return worst
}

func safetyFor(d, again *event.Delivery) event.Safety {
	// One that is on its way can arrive at any moment. That says nothing against another that is, too.
	overtakes := d.State == event.Pending && d.Stage != event.Held && (again == nil || again.State != event.Pending)
	if d.State == event.Delivered || overtakes {
		return event.MaybeProcessed
	}
	return d.Safety
}

// copiesOf returns a request with its original and that one's duplicates.
func (r reader) copiesOf(request *event.Request) ([]*event.Request, error) {
	copies, original := []*event.Request{request}, request
	if request.State == event.Duplicate {
		var err error
		if original, err = r.Request(request.Original); err != nil {
			return nil, err
		}
		copies = append(copies, original)
	}
	linked, err := r.Linked(original.ID, event.ID{}, weighedDuplicates)
	for _, id := range linked {
		other, readErr := r.Request(id)
		if readErr == nil && other.State == event.Duplicate && id != request.ID {
			copies = append(copies, other)
		}
		err = errors.Join(err, unlessNotFound(readErr))
	}
	return copies, err
}
