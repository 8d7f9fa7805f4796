package replay

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
	"holdfast/wal/query"
)

// selection turns a submission into tasks. A preview and a job share it, so they count alike.
type selection struct {
	Submission
	store  *wal.Store
	config *config.Config
	health map[string]Health
	filter query.Filter
	ids    []givenID
	digest string // the same for submissions that ask the same, whatever their rate

	routing     string          // see routingDigest
	sameRouting map[string]bool // whether each earlier job had it

	confirmed *receipt // that AsOf names, if it is remembered
	checksum  checksum // if it is needed in place of that

	count     Count
	inFlight  map[string]int // by destination
	histories *wal.Histories
	request   event.ID         // of the latest task
	taken     map[taskKey]bool // of that request

	keep func(*event.Request, choice) error
}

// choice is a task, with what a count needs to know of it.
type choice struct {
	event.Task
	risky     bool      // the destination may have processed the event
	inFlight  bool      // perhaps; of a discard
	changedAt time.Time // of the delivery that was chosen
}

// taskKey tells a request's tasks apart. It is replayed once on a connection, whichever delivery was chosen.
type taskKey struct {
	connection string
	id         event.DeliveryID
}

func (r *Runner) newSelection(sub Submission) (*selection, error) {
	rate, err := sub.rate()
	if err != nil {
		return nil, err
	}
	s := &selection{
		Submission: sub, store: r.o.Store, config: r.o.Config(), health: r.o.Health(),
		count:       Count{Kind: sub.Kind, Rate: rate, AsOf: r.o.Clock.Now()},
		sameRouting: map[string]bool{}, inFlight: map[string]int{},
		histories: r.o.Store.Histories(event.ID{Seq: math.MaxUint64 - 1}),
	}
	if sub.Kind == Replay {
		s.routing = routingDigest(s.config, s.store.HashKey())
	}
	if !sub.AsOf.IsZero() {
		s.count.AsOf = sub.AsOf.In(s.count.AsOf.Location())
	}
	if s.filter, err = query.Parse(wire.Filter(sub.Filter), s.count.AsOf); err != nil {
		return nil, err
	}
	s.filter.FollowRenames(s.config)
	if len(sub.IDs) > 0 {
		s.ids, err = sub.parseIDs()
	} else {
		s.filter.State, err = sub.filterState(s.filter.State)
	}
	asked := fmt.Appendf(nil, "%s %q %v %t %t", s.Kind, s.filter.String(), s.ids, s.Duplicates, s.Again)
	s.digest = fmt.Sprintf("%x", sha256.Sum256(asked))
	if !sub.AsOf.IsZero() {
		if s.confirmed = r.receipts.find(s.digest, sub.AsOf, sub.Counted); s.confirmed == nil {
			s.filter.NotAfter(sub.AsOf)
		}
	}
	return s, err
}

// run gives keep each task among the requests below end. A zero end is the end of the log.
func (s *selection) run(ctx context.Context, end event.ID, keep func(*event.Request, choice) error) error {
	s.keep = keep
	if len(s.ids) > 0 {
		return s.runIDs(ctx)
	}
	search := query.Search{
		Filter: s.filter, Deliveries: s.filter.AsksOutcome(), Rest: wal.Span{High: event.DeliveryID{Request: end}},
	}
	if s.Kind == Replay && !search.Deliveries {
		// Here they say where to send, whether or not the request went there before.
		search.Filter.Destination, search.Filter.Connection = "", ""
	}
	for row, err := range search.All(ctx, s.store) {
		if err == nil && search.Deliveries {
			err = s.chooseDelivery(row)
		} else if err == nil {
			err = s.chooseRequest(row.Request)
		}
		if err != nil {
			return err
		}
	}
	return s.checkCount()
}

func (s *selection) runIDs(ctx context.Context) error {
	for _, id := range s.ids {
		err := cmp.Or(ctx.Err(), s.chooseID(id))
		if errors.Is(err, wal.ErrNotFound) {
			return wire.Errorf(wire.CodeNotFound, "%s is not stored; nothing was changed", id)
		}
		if err != nil {
			return err
		}
	}
	if s.count.Selected > 0 {
		return s.checkCount()
	}
	subject := fmt.Sprintf("any of the %d IDs", len(s.ids))
	if len(s.ids) == 1 {
		subject = s.ids[0].String()
	}
	return wire.Errorf(wire.CodeNothingToDo, "cannot %s %s: %s", s.Kind, subject, strings.Join(s.reasons(), "; "))
}

func (s *selection) reasons() []string { return slices.Sorted(maps.Keys(s.count.LeftOut)) }

// leaveOut counts something that matched and is not selected. It returns nil, for its callers to return.
func (s *selection) leaveOut(reason event.Skip) error {
	s.count.LeftOut = add(s.count.LeftOut, string(reason), 1)
	return nil
}

// take selects c, unless the count that is being confirmed did not have it.
func (s *selection) take(request *event.Request, c choice) error {
	if skip := s.checkCounted(&c); skip != "" {
		return s.leaveOut(skip)
	}
	if s.request != request.ID {
		s.request, s.taken = request.ID, map[taskKey]bool{}
		s.count.Requests++
	}
	key := taskKey{connection: c.Connection}
	if c.Op != event.OpReplay {
		key.id = c.ID
	}
	if s.taken[key] {
		return nil // it is done once, so nothing is left out
	}
	s.taken[key] = true
	s.count.Selected++
	if s.Counted != "" && s.confirmed == nil {
		s.checksum += c.mark()
	}
	if c.inFlight && s.inFlight[c.Destination] < s.health[c.Destination].InFlight {
		s.inFlight[c.Destination]++
		s.count.InFlight++
	}
	if c.Op == event.OpVerify {
		s.count.ToVerify++
	}
	if c.Destination != "" {
		s.count.Destinations.Tasks = add(s.count.Destinations.Tasks, c.Destination, 1)
	}
	if c.risky {
		s.count.MaybeProcessed++
	}
	return s.keep(request, c)
}
