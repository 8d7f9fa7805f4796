package replay

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
	"holdfast/wal/query"
)

// selection turns a submission into units. A preview and a job share it, so they count alike.
type selection struct {
	wire.Submission
	runner *Runner
	config *config.Config
	health map[string]Health
	filter query.Filter
	ids    []givenID // sorted, so that a request's units are together

	routing     string
	sameRouting map[string]bool // by job

	confirmed *count // that AsOf names, if it is remembered
	tally     tally
	inFlight  map[string]int // by destination

	preview    wire.Preview
	namedLimit int64
	// Of the latest request.
	current  event.ID
	taken    map[unitKey]bool
	siblings siblings

	keep func(unit) error
}

// unitKey tells a request's units apart. It is replayed once on a connection, whichever delivery was chosen.
type unitKey struct {
	connection string
	id         event.DeliveryID
}

type givenID struct {
	event.DeliveryID
	isDelivery bool
}

func (id givenID) String() string {
	if id.isDelivery {
		return id.DeliveryID.String()
	}
	return id.Request.String()
}

func invalid(format string, args ...any) error { return wire.Errorf(wire.CodeInvalid, format, args...) }

func (r *Runner) newSelection(sub wire.Submission) (s *selection, err error) {
	s = &selection{Submission: sub, runner: r, config: r.o.Config(), health: r.o.Health(), sameRouting: map[string]bool{}}
	s.inFlight = map[string]int{}
	s.preview = wire.Preview{Kind: sub.Kind, Destinations: map[string]int64{}, LeftOut: map[string]int64{}, AsOf: r.o.Clock.Now()}
	switch sub.Kind {
	case wire.Retry:
		s.preview.Rate = wire.DefaultRate
	case wire.Replay:
		s.preview.Rate, s.routing = wire.DefaultRate, r.routingOf(s.config)
	case wire.Discard: // sends nothing, so it need not be gentle
	default:
		return nil, invalid("kind: %.64q is not retry, replay or discard", sub.Kind)
	}
	if sub.Rate != nil {
		if s.preview.Rate = *sub.Rate; *sub.Rate != 0 && !(*sub.Rate >= 0.001 && *sub.Rate <= 1e9) {
			return nil, invalid("rate: %g is out of range; give 0.001 to 1000000000 a second, or 0 for no limit", *sub.Rate)
		}
	}
	if sub.Kind != wire.Replay && (sub.Duplicates || sub.Again) {
		return nil, invalid("duplicates and again apply to a replay alone")
	}
	if !sub.AsOf.IsZero() {
		s.preview.AsOf = sub.AsOf.In(s.preview.AsOf.Location())
	}
	if s.filter, err = query.Parse(sub.Filter, s.preview.AsOf); err != nil {
		return nil, err
	}
	s.filter.FollowRenames(s.config)
	if len(sub.IDs) > 0 {
		err = s.parseIDs()
	} else {
		err = s.settleState()
	}
	if !sub.AsOf.IsZero() {
		if s.confirmed = r.counts.find(s.digest(), sub.AsOf, sub.Counted); s.confirmed == nil {
			s.filter.NotAfter(sub.AsOf)
		}
	}
	return s, err
}

func (s *selection) parseIDs() error {
	if len(s.IDs) > wire.MaxIDs {
		return wire.Errorf(wire.CodeTooLarge, "%d IDs are more than the %d that one job takes; a filter has no limit", len(s.IDs), wire.MaxIDs)
	}
	if s.Filter != s.Filter.OfDeliveries() {
		return invalid("give IDs or a filter; only destination, connection, status, cause, job and a delivery's state go with IDs")
	}
	for _, text := range s.IDs {
		id, isDelivery, err := query.ParseID(text)
		if err != nil {
			return err
		}
		s.ids = append(s.ids, givenID{id, isDelivery})
	}
	slices.SortFunc(s.ids, func(a, b givenID) int { return cmp.Or(a.Compare(b.DeliveryID), cmp.Compare(a.String(), b.String())) })
	s.ids = slices.Compact(s.ids)
	return nil
}

func (s *selection) settleState() error {
	if s.Filter == (wire.Filter{}) {
		return invalid("say what to %s: IDs, or a filter such as state=dead", s.Kind)
	}
	state, allowed := &s.filter.State, []string{wire.Dead, wire.Pending}
	switch s.Kind {
	case wire.Replay:
		if *state == wire.Handshake {
			return invalid("state: a handshake is never delivered, so it cannot be replayed")
		}
		return nil
	case wire.Discard:
		allowed = append(allowed, wire.Held, wire.Unrouted, wire.Conflicting)
	}
	if *state = cmp.Or(*state, wire.Dead); !slices.Contains(allowed, *state) {
		return invalid("state: a %s by filter takes %s, and not %s", s.Kind, strings.Join(allowed, " or "), *state)
	}
	return nil
}

// routingOf fingerprints all that decides what a replay sends, and where.
func (r *Runner) routingOf(c *config.Config) string {
	h := sha256.New()
	h.Write(r.o.Store.HashKey()) // a URL may be a credential
	for _, name := range slices.Sorted(maps.Keys(c.Connections)) {
		connection := c.Connections[name]
		fmt.Fprintf(h, "%q %q %q %#v %v\n", name, connection.Source, connection.Destination, connection.Rule.Spec(), c.Destinations[connection.Destination].URL.URL)
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:16])
}

// run selects from the requests below end. A zero end is the end of the log.
func (s *selection) run(ctx context.Context, end event.ID) error {
	if len(s.ids) > 0 {
		return s.runIDs(ctx)
	}
	return s.runFilter(ctx, end)
}

func (s *selection) runFilter(ctx context.Context, end event.ID) error {
	search := query.Search{Filter: s.filter, Deliveries: s.filter.AsksOutcome(), Rest: wal.Span{High: event.DeliveryID{Request: end}}}
	if s.Kind == wire.Replay && !search.Deliveries {
		// Here they say where to send, whether or not the request went there before.
		search.Filter.Destination, search.Filter.Connection = "", ""
	}
	for row, err := range search.All(ctx, s.runner.o.Store) {
		if err == nil && search.Deliveries {
			err = s.delivery(row.Request, row.Delivery)
		} else if err == nil {
			err = s.request(row.Request)
		}
		if err := s.note(err); err != nil {
			return err
		}
	}
	return s.checkCount()
}

func (s *selection) runIDs(ctx context.Context) error {
	for _, id := range s.ids {
		err := cmp.Or(ctx.Err(), s.note(s.byID(id)))
		if errors.Is(err, wal.ErrNotFound) {
			return wire.Errorf(wire.CodeNotFound, "%s is not stored; nothing was changed", id)
		}
		if err != nil {
			return err
		}
	}
	if s.preview.Selected > 0 {
		return s.checkCount()
	}
	subject := fmt.Sprintf("any of the %d IDs", len(s.ids))
	if len(s.ids) == 1 {
		subject = s.ids[0].String()
	}
	return wire.Errorf(wire.CodeNothingToDo, "cannot %s %s: %s", s.Kind, subject, s.reasons())
}

func (s *selection) byID(id givenID) error {
	store := s.runner.o.Store
	request, err := store.Request(id.Request)
	if err != nil {
		return err
	}
	if !id.isDelivery && s.filter.AsksOutcome() {
		return s.matchingDeliveries(request)
	} else if !id.isDelivery {
		return s.request(request)
	}
	d, err := store.DeliveryOf(request, id.DeliveryID)
	if err != nil {
		return err
	}
	if !s.filter.MatchesDelivery(&d) {
		return skipUnmatched
	}
	return s.delivery(request, &d)
}

// matchingDeliveries selects of one request what the filter alone would.
func (s *selection) matchingDeliveries(request *event.Request) error {
	deliveries, err := s.runner.o.Store.Deliveries(request)
	if err != nil {
		return err
	}
	deliveries = slices.DeleteFunc(deliveries, func(d event.Delivery) bool { return !s.filter.MatchesDelivery(&d) })
	if len(deliveries) == 0 {
		return skipUnmatched
	}
	for i := range deliveries {
		if err := s.note(s.delivery(request, &deliveries[i])); err != nil {
			return err
		}
	}
	return nil
}

// note counts a skipped, and passes on any other error.
func (s *selection) note(err error) error {
	if reason, ok := errors.AsType[skipped](err); ok {
		s.preview.LeftOut[string(reason)]++
		return nil
	}
	return err
}

func (s *selection) add(request *event.Request, u unit) error {
	if err := s.admit(&u); err != nil {
		return err
	}
	if s.current != u.ID.Request {
		s.current, s.taken = u.ID.Request, map[unitKey]bool{}
		s.preview.Requests++
	}
	key := unitKey{connection: u.Connection}
	if u.Op != opReplay {
		key.id = u.ID
	}
	if s.taken[key] {
		return nil // it is done once, so nothing is left out
	}
	s.taken[key] = true
	s.preview.Selected++
	s.tally += tally(u.mark())
	if u.InFlight && s.inFlight[u.Destination] < s.health[u.Destination].InFlight {
		s.inFlight[u.Destination]++
		s.preview.InFlight++
	}
	if u.Op == opRecover {
		s.preview.ToVerify++
	}
	if u.Destination != "" {
		s.preview.Destinations[u.Destination]++
	}
	if u.Risky {
		s.preview.MaybeProcessed++
	}
	s.name(request, &u)
	return s.keep(u)
}

// name adds u, which has just been counted, to the requests that a preview names.
func (s *selection) name(r *event.Request, u *unit) {
	if s.preview.Requests > s.namedLimit {
		return
	}
	if len(s.taken) == 1 {
		s.preview.Named = append(s.preview.Named, wire.Named{
			ID: r.ID.String(), Source: r.Source, EventID: r.EventID, EventType: r.EventType, ReceivedAt: r.ReceivedAt,
		})
	}
	if last := &s.preview.Named[len(s.preview.Named)-1]; u.Destination != "" {
		last.Destinations = append(last.Destinations, u.Destination)
	}
}
