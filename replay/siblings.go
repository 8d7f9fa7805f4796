package replay

import (
	"slices"

	"holdfast/internal/event"
	"holdfast/wal"
)

// siblings is one request's deliveries. It may have thousands, so they are read once for all its units.
type siblings struct {
	request *event.Request
	all     []event.Delivery
	// Places in all.
	onConnection, toDestination map[string][]int
	history                     *wal.History // once a selection has needed it
}

type deliveryReader interface {
	Deliveries(*event.Request) ([]event.Delivery, error)
}

func (s *siblings) of(id event.ID) bool { return s.request != nil && s.request.ID == id }

// read makes s the deliveries of request, unless it is already.
func (s *siblings) read(from deliveryReader, request *event.Request) error {
	if s.of(request.ID) {
		return nil
	}
	deliveries, err := from.Deliveries(request)
	if err != nil {
		return err
	}
	*s = siblings{request: request, all: deliveries[:0], onConnection: map[string][]int{}, toDestination: map[string][]int{}}
	for _, d := range deliveries {
		s.add(d)
	}
	return nil
}

func (s *siblings) add(d event.Delivery) {
	s.onConnection[d.Connection] = append(s.onConnection[d.Connection], len(s.all))
	s.toDestination[d.Destination] = append(s.toDestination[d.Destination], len(s.all))
	s.all = append(s.all, d)
}

// place returns where a delivery is in all, if it is there.
func (s *siblings) place(id event.DeliveryID) (int, bool) {
	return slices.BinarySearchFunc(s.all, id, func(d event.Delivery, id event.DeliveryID) int { return d.ID.Compare(id) })
}

// near returns, in order, the places of the deliveries that bear on u: on its connection, to its destination, or chosen for it.
func (s *siblings) near(u *unit) []int {
	places := slices.Concat(s.onConnection[u.Connection], s.toDestination[u.Destination])
	if i, found := s.place(u.ID); found {
		places = append(places, i)
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// sent is a number that grows whenever the request is delivered on a connection, whatever the clock does.
func (s *siblings) sent(connection string) (n int) {
	for _, i := range s.onConnection[connection] {
		n += sent(&s.all[i])
	}
	return n
}

func sent(d *event.Delivery) int {
	if d.State == event.Delivered {
		return d.Last.Number
	}
	return 0
}
