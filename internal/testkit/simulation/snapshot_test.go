package simulation_test

import (
	"errors"
	"fmt"
	"slices"

	"holdfast/internal/api"
	"holdfast/wal"
)

// snapshot is the whole store at one moment.
type snapshot struct {
	requests map[wal.ID]stored
	pending  []wal.Delivery // oldest first
	jobs     []api.Job      // unfinished, a moment earlier
}

type stored struct {
	*wal.Request
	deliveries []wal.Delivery
	unrouted   bool
}

var requestClass = map[wal.RequestState]wal.Class{
	wal.Accepted: wal.RequestsAccepted, wal.Duplicate: wal.RequestsDuplicate, wal.Rejected: wal.RequestsRejected,
	wal.Conflicting: wal.RequestsConflicting,
}

// scan reads every record, and compares the counts and indexes with them.
func (s *snapshot) scan(store *wal.Store, tx *wal.Tx) error {
	members := map[wal.Bucket][]wal.DeliveryID{}
	for b := range store.Counts() {
		if b.Class.RequestState() != 0 || b.Class.DeliveryState() != 0 || b.Class == wal.RequestsUnrouted || b.Class == wal.JobOpen {
			members[b] = nil
		}
	}
	enter := func(b wal.Bucket, id wal.DeliveryID) { members[b] = append(members[b], id) }
	for r, err := range tx.Requests(wal.Span{}) {
		if err != nil {
			return err
		}
		deliveries, deliveriesErr := tx.Deliveries(r)
		unrouted, unroutedErr := tx.Unrouted(r)
		if err := errors.Join(deliveriesErr, unroutedErr); err != nil {
			return err
		}
		s.requests[r.ID] = stored{r, deliveries, unrouted}
		enter(wal.Bucket{Class: requestClass[r.State], Name: r.Source}, wal.DeliveryID{Request: r.ID})
		if unrouted {
			enter(wal.Bucket{Class: wal.RequestsUnrouted, Name: r.Source}, wal.DeliveryID{Request: r.ID})
		}
		for _, d := range deliveries {
			enter(d.Bucket(), d.ID)
			if d.State == wal.Pending {
				s.pending = append(s.pending, d)
				if d.Job != "" {
					enter(wal.Bucket{Class: wal.JobOpen, Name: d.Job}, d.ID)
				}
			}
		}
	}
	for b, want := range members {
		if n := tx.Count(b); n != int64(len(want)) {
			return fmt.Errorf("%+v counts %d, and a scan finds %d", b, n, len(want))
		}
		if b.Class.Indexed() {
			if got, err := tx.Members(b, wal.Span{}, len(want)+1); err != nil || !slices.Equal(got, want) {
				return errors.Join(err, fmt.Errorf("%+v lists %v, and a scan finds %v", b, got, want))
			}
		}
	}
	return errors.Join(s.checkDueIndex(tx), s.checkLines())
}

func (s *snapshot) checkDueIndex(tx *wal.Tx) error {
	for _, name := range destinations {
		var want []wal.DueEntry
		for _, d := range s.pending {
			if d.Destination == name && d.Stage == wal.Scheduled {
				want = append(want, d.DueEntry())
			}
		}
		slices.SortFunc(want, wal.DueEntry.Compare)
		if got, err := tx.Due(name, wal.DueEntry{}, len(want)+1); err != nil || !slices.Equal(got, want) {
			return errors.Join(err, fmt.Errorf("the due index of %s holds %v, and a scan finds %v", name, got, want))
		}
	}
	return nil
}

// checkLines wants the earliest pending delivery of each order key free to go, and no other.
func (s *snapshot) checkLines() error {
	taken := map[string]bool{}
	for _, d := range s.pending {
		if behind := taken[d.OrderKey]; d.Stage != wal.Held && behind != (d.Stage == wal.Blocked) {
			return fmt.Errorf("%s is %s; behind another of its key: %t", d.ID, d.Stage, behind)
		}
		taken[d.OrderKey] = d.OrderKey != ""
	}
	return nil
}
