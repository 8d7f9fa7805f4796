package ops

import (
	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/internal/wire"
)

// holdOf returns why a pending or dead delivery cannot go on under the configuration, or nil.
func (s *Service) holdOf(r *event.Request, d *event.Delivery) *wire.Hold {
	if !d.Unfinished() {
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

// storedHold is holdOf for a delivery whose request has not been read. It is read only if there is a hold.
func (s *Service) storedHold(d *event.Delivery, recent recentEvidence) *wire.Hold {
	if _, hold := lineage.CourseOf(s.o.Config(), d); hold == nil {
		return nil
	}
	e, err := recent.of(s, d.ID.Request)
	if err != nil {
		return nil // the monitor reports what cannot be read
	}
	return s.holdOf(e.Request, d)
}
