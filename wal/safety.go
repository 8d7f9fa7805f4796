package wal

import "errors"

// weighedDuplicates is how many of an event's duplicates Safety reads.
const weighedDuplicates = 100

// Safety says whether sending a request to a destination can repeat an effect there. It
// weighs every delivery of the event: on any connection, replays too, and those of its duplicates.
// again is the delivery that would be sent again or replaced, or nil.
func (r reader) Safety(request *Request, destination string, again *Delivery) (Safety, error) {
	copies, err := r.copiesOf(request)
	if errors.Is(err, ErrNotFound) {
		return MaybeProcessed, nil // retention took the original, so it had finished
	}
	worst := NeverReached
	for _, each := range copies {
		deliveries, readErr := r.Deliveries(each)
		err = errors.Join(err, readErr)
		for i := range deliveries {
			if d := &deliveries[i]; d.Destination == destination {
				worst = max(worst, d.safetyFor(again))
			}
		}
	}
	return worst, err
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
