package simulation_test

import (
	"errors"
	"fmt"
	"slices"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// snapshot is the whole store at one moment.
type snapshot struct {
	requests map[event.ID]stored
	pending  []event.Delivery // oldest first
	jobs     []wire.Job       // unfinished, a moment earlier
}

type stored struct {
	*event.Request
	deliveries []event.Delivery
	unrouted   bool
}

// scan reads every record, and compares the counts and indexes with them.
func (s *snapshot) scan(store *wal.Store) error {
	return store.Inspect(func(view wal.Snapshot) error {
		all, err := gatewaytest.Audit(store, view)
		if err != nil {
			return err
		}
		for _, r := range all {
			s.requests[r.ID] = stored{r.Request, r.Deliveries, r.Unrouted}
			for _, d := range r.Deliveries {
				if d.State == event.Pending {
					s.pending = append(s.pending, d)
				}
			}
		}
		return errors.Join(s.checkDueIndex(view), s.checkLines())
	})
}

func (s *snapshot) checkDueIndex(view wal.Snapshot) error {
	for _, name := range destinations {
		var want []wal.IndexEntry
		for _, d := range s.pending {
			if d.Destination == name && d.Stage == event.Scheduled {
				want = append(want, wal.DueEntryOf(&d))
			}
		}
		slices.SortFunc(want, wal.IndexEntry.Compare)
		if got, err := view.Due(name); err != nil || !slices.Equal(got, want) {
			return errors.Join(err, fmt.Errorf("the due index of %s holds %v, and a scan finds %v", name, got, want))
		}
	}
	return nil
}

// checkLines wants the earliest pending delivery of each order key free to go, and no other.
func (s *snapshot) checkLines() error {
	taken := map[string]bool{}
	for _, d := range s.pending {
		if behind := taken[d.OrderKey]; d.Stage != event.Held && behind != (d.Stage == event.Blocked) {
			return fmt.Errorf("%s is %s; behind another of its key: %t", d.ID, d.Stage, behind)
		}
		taken[d.OrderKey] = d.OrderKey != ""
	}
	return nil
}
