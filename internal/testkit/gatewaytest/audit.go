package gatewaytest

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"holdfast/internal/event"
	"holdfast/wal"
)

// Stored is a request with all that the store holds of it.
type Stored struct {
	*event.Request
	Deliveries []event.Delivery
	Unrouted   bool
}

// Audit reads every record, compares the store's totals and indexes with them, and returns them oldest first.
// It is called inside Store.Inspect.
func Audit(store *wal.Store, view wal.Snapshot) (all []Stored, err error) {
	found := audit{
		Totals: wal.Totals{
			Sources: map[string]wal.SourceTotals{}, Destinations: map[string]wal.DestinationTotals{},
		},
		open: map[string]int64{}, deliveries: map[wal.DeliveryQuery][]event.DeliveryID{},
		requests: map[requestIndex][]event.ID{},
	}
	for r, err := range view.Requests(wal.Span{}) {
		if err != nil {
			return nil, err
		}
		deliveries, deliveriesErr := view.Deliveries(r)
		unrouted, unroutedErr := view.Unrouted(r)
		if err := errors.Join(deliveriesErr, unroutedErr); err != nil {
			return nil, err
		}
		all = append(all, Stored{r, deliveries, unrouted})
		found.addRequest(r, unrouted)
		for _, d := range deliveries {
			found.addDelivery(&d)
		}
	}
	return all, found.compare(store)
}

// audit is what a scan finds.
type audit struct {
	wal.Totals
	open       map[string]int64 // by job
	deliveries map[wal.DeliveryQuery][]event.DeliveryID
	requests   map[requestIndex][]event.ID
}

type requestIndex struct {
	source   string
	state    event.RequestState
	unrouted bool
}

func (a *audit) addRequest(r *event.Request, unrouted bool) {
	t := a.Sources[r.Source]
	*map[event.RequestState]*int64{
		event.Accepted: &t.Accepted, event.Duplicate: &t.Duplicate, event.Handshake: &t.Handshake,
		event.Rejected: &t.Rejected, event.Conflicting: &t.Conflicting,
	}[r.State]++
	if unrouted {
		t.Unrouted++
	}
	if r.State == event.Rejected {
		t.QuarantineBytes += wal.QuarantineCost(r)
	}
	a.Sources[r.Source] = t
	if unrouted || r.State == event.Rejected || r.State == event.Conflicting {
		index := requestIndex{r.Source, r.State, unrouted}
		a.requests[index] = append(a.requests[index], r.ID)
	}
}

func (a *audit) addDelivery(d *event.Delivery) {
	t, q := a.Destinations[d.Destination], wal.DeliveryQuery{Destination: d.Destination, State: d.State}
	switch {
	case d.State == event.Delivered:
		t.Delivered++
	case d.State == event.Filtered:
		t.Filtered++
	case d.State == event.Discarded:
		t.Discarded++
	case d.State == event.Dead:
		t.Dead, t.DeadByCause, q.Cause = t.Dead+1, increment(t.DeadByCause, d.Cause), d.Cause
	case d.Stage == event.Held:
		t.Held, t.HeldByConnection, q.Connection = t.Held+1, increment(t.HeldByConnection, d.Connection), d.Connection
	case d.Stage == event.Queued:
		t.Queued, q.Stage = t.Queued+1, event.Queued
	default:
		t.Waiting, q.Stage = t.Waiting+1, event.Scheduled
	}
	if a.Destinations[d.Destination] = t; d.Unfinished() {
		a.deliveries[q] = append(a.deliveries[q], d.ID)
	}
	if d.State == event.Pending && d.Job != "" {
		a.open[d.Job]++
	}
}

func increment(counts map[string]int64, name string) map[string]int64 {
	if counts == nil {
		counts = map[string]int64{}
	}
	counts[name]++
	return counts
}

func (a *audit) compare(store *wal.Store) error {
	totals, open := store.Totals(), map[string]int64{}
	for job, t := range totals.Jobs {
		if t.Open != 0 {
			open[job] = t.Open
		}
	}
	if totals.Jobs = nil; !reflect.DeepEqual(totals, a.Totals) || !reflect.DeepEqual(open, a.open) {
		return fmt.Errorf("the store counts %+v and jobs %v, and a scan finds %+v and %v",
			totals, open, a.Totals, a.open)
	}
	for q, want := range a.deliveries {
		if got, err := store.DeliveryIDs(q, wal.Span{}, math.MaxInt); err != nil || !slices.Equal(got, want) {
			return errors.Join(err, fmt.Errorf("%+v lists %v, and a scan finds %v", q, got, want))
		}
	}
	for index, want := range a.requests {
		q := wal.RequestQuery{Sources: []string{index.source}, State: index.state, Unrouted: index.unrouted}
		if got, err := store.RequestIDs(q, wal.Span{}, math.MaxInt); err != nil || !slices.Equal(got, want) {
			return errors.Join(err, fmt.Errorf("%+v lists %v, and a scan finds %v", q, got, want))
		}
	}
	return nil
}
