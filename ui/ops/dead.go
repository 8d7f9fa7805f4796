package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// checkedPerGroup is how many of a group are read to judge its safety. A Preview reads them all.
const checkedPerGroup = 100

// DeadLetters returns the groups of one destination, or of all for "".
func (s *Service) DeadLetters(ctx context.Context, destination string) (wire.DeadLetters, error) {
	dead := wire.DeadLetters{Groups: []wire.DeadGroup{}}
	if err := s.checkEnds("", destination); err != nil {
		return dead, err
	}
	recent := recentEvidence{}
	for name, totals := range s.o.Store.Totals().Destinations {
		if destination != "" && name != destination {
			continue
		}
		for cause, n := range totals.DeadByCause {
			group, err := s.deadGroup(wal.DeliveryQuery{Destination: name, State: event.Dead, Cause: cause}, recent)
			if errors.Is(err, wal.ErrNotFound) { // emptied meanwhile
				continue
			}
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return dead, err
			}
			group.Count = n
			dead.Total += n
			dead.Groups = append(dead.Groups, group)
		}
	}
	slices.SortFunc(dead.Groups, func(a, b wire.DeadGroup) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Destination, b.Destination),
			cmp.Compare(a.Cause, b.Cause))
	})
	return dead, nil
}

func (s *Service) deadGroup(q wal.DeliveryQuery, recent recentEvidence) (group wire.DeadGroup, err error) {
	store := s.o.Store
	newest, err := store.DeliveryIDs(q, wal.Span{NewestFirst: true}, checkedPerGroup)
	if err != nil {
		return group, err
	}
	group = wire.DeadGroup{Destination: q.Destination, Cause: q.Cause}
	var worst event.Safety
	for _, id := range newest {
		d, err := store.Delivery(id)
		if err != nil && !errors.Is(err, wal.ErrNotFound) {
			return group, err
		}
		if d.State != event.Dead {
			continue
		}
		e, err := recent.of(s, id.Request)
		if err != nil {
			return group, err
		}
		safety, err := e.safety(&d)
		if err != nil {
			return group, err
		}
		worst = max(worst, safety)
		if group.Checked++; group.Checked > 1 {
			continue
		}
		view, err := s.deliveryView(e, &d)
		if err != nil {
			return group, err
		}
		group.Newest, group.Sample = e.ReceivedAt, wire.DeliveryDetail{Delivery: view, Attempts: []wire.Attempt{}}
		if d.Last.Number > 0 {
			group.Sample.Attempts = []wire.Attempt{attemptView(&d.Last, e.secrets())}
			group.Sample.AttemptsOmitted = d.Last.Number - 1
		}
	}
	if group.Checked == 0 {
		return group, wal.ErrNotFound
	}
	group.Safety = safetyOf(worst)
	group.Oldest = s.earliestArrival(q)
	return group, nil
}
