package replay

import (
	"context"
	"errors"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/wire"
)

// How many requests a preview names.
const (
	namedByID     = 100
	namedByFilter = 5
)

// Preview is what a Submission would do.
type Preview struct {
	Count
	Counted     string   // a checksum of what is selected, where it would go and at what risk
	ExistingJob string   // that Submit would return in place of a new one
	PausedJobs  []string // others, with work left for these destinations
	Named       []Named  // the first of the selected requests
}

// Named is a selected request, as a person would know it.
type Named struct {
	ID, Source, EventID, EventType string
	ReceivedAt                     time.Time
	Destinations                   []string
}

// Preview counts what Submit would select, and changes nothing. It remembers what it counted under its AsOf.
func (r *Runner) Preview(ctx context.Context, sub Submission) (p Preview, err error) {
	s, err := r.newSelection(sub)
	if err != nil {
		return p, err
	}
	if p.ExistingJob, _, err = r.existing(s); err != nil {
		return p, err
	}
	toName := int64(namedByFilter)
	if len(sub.IDs) > 0 {
		toName = namedByID
	}
	counted := &receipt{digest: s.digest, asOf: s.count.AsOf, leads: map[string]string{}}
	err = s.run(ctx, event.ID{}, func(request *event.Request, c choice) error {
		if counted.add(&c); s.count.Requests <= toName {
			p.name(request, c.Destination)
		}
		return nil
	})
	p.Count = s.count
	if _, refused := errors.AsType[*wire.Error](err); refused && p.ExistingJob != "" {
		return p, nil // as Submit would answer with that job
	} else if err != nil {
		return p, err
	}
	if p.Counted = counted.checksum.String(); sub.AsOf.IsZero() {
		p.AsOf = r.receipts.add(counted)
	}
	unfinished, err := r.Unfinished()
	for _, j := range unfinished {
		if j.State == Paused && j.Remaining > 0 && j.ID != p.ExistingJob && j.sharesDestination(&p.Count) {
			p.PausedJobs = append(p.PausedJobs, j.ID)
		}
	}
	return p, err
}

func (p *Preview) name(r *event.Request, destination string) {
	if id := r.ID.String(); len(p.Named) == 0 || p.Named[len(p.Named)-1].ID != id {
		p.Named = append(p.Named, Named{id, r.Source, r.EventID, r.EventType, r.ReceivedAt, nil})
	}
	if last := &p.Named[len(p.Named)-1]; destination != "" {
		last.Destinations = append(last.Destinations, destination)
	}
}

func (c *Count) sharesDestination(other *Count) bool {
	for destination := range c.Destinations.Tasks {
		if other.Destinations.Tasks[destination] > 0 {
			return true
		}
	}
	return false
}

// Obstacles says why a job of this kind could do nothing with one ID. It is empty if it could.
func (r *Runner) Obstacles(ctx context.Context, kind Kind, id string) ([]string, error) {
	s, err := r.newSelection(Submission{Kind: kind, IDs: []string{id}})
	if err != nil {
		return nil, err
	}
	err = s.run(ctx, event.ID{}, func(*event.Request, choice) error { return nil })
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.CodeNothingToDo {
		return s.reasons(), nil
	}
	return nil, err
}
