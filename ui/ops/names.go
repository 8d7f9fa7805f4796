package ops

import (
	"context"
	"math"
	"strings"

	"holdfast/internal/wire"
	"holdfast/scheduler/transport"
	"holdfast/wal"
	"holdfast/wal/query"
)

// Connections and jobs have no index, so one that is gone is looked for among this many of the newest requests.
const (
	listDepth = 50_000 // a page takes bounded work
	jobDepth  = math.MaxInt
)

// checkNames refuses a name that is neither in use nor in the store, since a
// typing mistake must not read as "nothing there".
func (s *Service) checkNames(ctx context.Context, f wire.Filter, depth int) error {
	if err := s.checkEnds(strings.TrimSpace(f.Source), strings.TrimSpace(f.Destination)); err != nil {
		return err
	}
	if err := checkFailure(strings.TrimSpace(f.Status)); err != nil {
		return err
	}
	name, configured := strings.TrimSpace(f.Connection), s.o.Config().Connections
	if name != "" && configured[name] == nil {
		refusal := unknown(wire.CodeInvalid, "connection", name, configured)
		if err := s.unlessStored(ctx, wire.Filter{Connection: name}, depth, refusal); err != nil {
			return err
		}
	}
	id := strings.TrimSpace(f.Job)
	if id == "" {
		return nil
	}
	_, err := s.Job(ctx, id)
	if err != nil && Explain(err).Code == wire.CodeNotFound {
		return s.unlessStored(ctx, wire.Filter{Job: id}, depth,
			wire.Errorf(wire.CodeInvalid, "%s", Explain(err).Message))
	}
	return err
}

func (s *Service) checkEnds(source, destination string) error {
	c := s.o.Config()
	switch {
	case source != "" && c.Sources[source] == nil && s.o.Store.SourceTotals(source) == wal.SourceTotals{}:
		return unknown(wire.CodeInvalid, "source", source, c.Sources)
	case destination != "" && c.Destinations[destination] == nil:
		if _, stored := s.o.Store.Totals().Destinations[destination]; !stored {
			return unknown(wire.CodeInvalid, "destination", destination, c.Destinations)
		}
	}
	return nil
}

// unlessStored returns refusal if it is certain that no delivery matches f.
func (s *Service) unlessStored(ctx context.Context, f wire.Filter, depth int, refusal error) error {
	search := query.Search{Filter: query.Filter{Filter: f}, Rest: wal.Span{NewestFirst: true}}
	for depth > 0 {
		slice, err := search.Next(ctx, s.o.Store, 1)
		if err != nil || len(slice.Rows) > 0 {
			return err
		}
		if slice.Complete {
			return refusal
		}
		depth -= slice.Scanned
	}
	return nil
}

var failures = []transport.Failure{
	transport.Timeout, transport.DNS, transport.Connect, transport.TLS, transport.Reset, transport.BadResponse,
	transport.Unavailable, transport.LeaseExpired, transport.Declined, transport.Refused, transport.TooLarge,
	transport.Unsendable,
}

// checkFailure judges a status that is no number. query.Parse judges the others, and may not import the transports.
func checkFailure(status string) error {
	if status == "" || '0' <= status[0] && status[0] <= '9' {
		return nil
	}
	var names []string
	for _, failure := range failures {
		if strings.EqualFold(status, string(failure)) {
			return nil
		}
		names = append(names, string(failure))
	}
	return wire.Errorf(wire.CodeInvalid, "status: %.64q is not a status; write a number such as 422, "+
		"a class such as 5xx, or one of: %s. A cause such as \"HTTP 422\" has its own filter, cause",
		status, strings.Join(names, ", "))
}
