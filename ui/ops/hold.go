package ops

import (
	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// holdOf returns why a pending or dead delivery cannot go on under the configuration, or nil.
func (s *Service) holdOf(r *event.Request, d *event.Delivery) *wire.Hold {
	if d.State != event.Pending && d.State != event.Dead {
		return nil
	}
	cfg := s.o.Config()
	_, hold := lineage.CourseOf(cfg, d)
	if hold == nil {
		return nil
	}
	view := &wire.Hold{Reason: hold.Reason, Remedy: hold.Remedy}
	for _, heir := range lineage.Heirs(cfg, r, d) {
		if heir.Rule.Matches(r.EventType) {
			view.ReplayTo = heir.Destination
		}
	}
	return view
}

// firstHold is holdOf for the earliest of a bucket of held or dead deliveries.
func (s *Service) firstHold(b wal.Bucket, id event.DeliveryID) *wire.Hold {
	if b.Class != wal.DeliveriesHeld && b.Class != wal.DeliveriesDead {
		return nil
	}
	r, err := s.o.Store.Request(id.Request)
	if err != nil {
		return nil // the monitor reports what cannot be read
	}
	d, err := s.o.Store.Delivery(id)
	if err != nil {
		return nil
	}
	return s.holdOf(r, &d)
}
