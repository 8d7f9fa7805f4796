package simulation_test

import (
	"errors"
	"fmt"
	"slices"

	"holdfast/internal/event"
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

var requestClass = map[event.RequestState]wal.Class{
	event.Accepted: wal.RequestsAccepted, event.Duplicate: wal.RequestsDuplicate, event.Rejected: wal.RequestsRejected,
	event.Conflicting: wal.RequestsConflicting,
}

// scan reads every record, and compares the counts and indexes with them.
func (s *snapshot) scan(store *wal.Store, tx *wal.Tx) error {
	members := map[wal.Bucket][]event.DeliveryID{}
	for b := range store.Counts() {
		if b.Class.RequestState() != 0 || b.Class.DeliveryState() != 0 || b.Class == wal.RequestsUnrouted || b.Class == wal.JobOpen {
			members[b] = nil
		}
	}
	enter := func(b wal.Bucket, id event.DeliveryID) { members[b] = append(members[b], id) }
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
		enter(wal.Bucket{Class: requestClass[r.State], Name: r.Source}, event.DeliveryID{Request: r.ID})
		if unrouted {
			enter(wal.Bucket{Class: wal.RequestsUnrouted, Name: r.Source}, event.DeliveryID{Request: r.ID})
		}
		for _, d := range deliveries {
			enter(wal.BucketOf(&d), d.ID)
			if d.State == event.Pending {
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
		var want []wal.IndexEntry
		for _, d := range s.pending {
			if d.Destination == name && d.Stage == event.Scheduled {
				want = append(want, wal.DueEntryOf(&d))
			}
		}
		slices.SortFunc(want, wal.IndexEntry.Compare)
		if got, err := tx.Due(name, wal.IndexEntry{}, len(want)+1); err != nil || !slices.Equal(got, want) {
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
