package simulation_test

import (
	"context"
	"slices"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

// Status is well only if every acknowledged event is delivered, on its way, or left out by
// the user's own rule. The audit allows a duplicate only of the same event and a filtered
// delivery only by its rule, and calm shows that what is pending is on its way. This file
// checks the rest: whatever needs a person is among the troubles, and their fixes end them.

// need is something that waits for a person.
type need struct {
	trouble, subject string
	id               event.DeliveryID
	attempts         int
}

func (s *snapshot) needs(l layout) (needs []need) {
	for _, r := range s.requests {
		whole, source := event.DeliveryID{Request: r.ID}, l.name(r.Source[:1]) // as it is called now
		switch {
		case r.Source == config.AlertSource:
		case r.unrouted:
			needs = append(needs, need{"request.unrouted", source, whole, 0})
		case r.State == event.Conflicting:
			needs = append(needs, need{"request.conflicting", source, whole, 0})
		}
		for _, d := range r.deliveries {
			if d.State == event.Dead && d.Job == "" { // a job may be failing it again and again, without an attempt
				needs = append(needs, need{"delivery.dead", d.Destination, d.ID, d.Last.Number})
			} else if d.Stage == event.Held {
				needs = append(needs, need{"delivery.held", d.Destination, d.ID, d.Last.Number})
			}
		}
	}
	return needs
}

func (w *world) troubles() []wire.Trouble {
	status, err := w.g.Ops.Status(context.Background())
	gatewaytest.Check(w.t, err)
	return status.Troubles
}

// auditStatus wants a trouble for each need that is there both before and after the status is taken.
func (w *world) auditStatus() {
	before := w.audit()
	troubles := w.troubles()
	after := w.audit()
	if before == nil || after == nil {
		return
	}
	lasting := after.needs(w.layout())
	for _, n := range before.needs(w.layout()) {
		told := slices.ContainsFunc(troubles, func(t wire.Trouble) bool { return t.Type == n.trouble && t.Subject == n.subject })
		if !told && slices.Contains(lasting, n) {
			w.t.Errorf("status does not tell of %+v: %+v", n, troubles)
		}
		w.locked(func() { w.total["needs told of"]++ })
	}
}

// mend does what the troubles advise until all is well, and then nothing may be left waiting.
// An event that no transform can read dies again, and is discarded.
func (w *world) mend() {
	tried := map[string]int{}
	w.calm(func(s *snapshot) bool {
		if len(s.jobs) > 0 {
			w.resumeJobs(s)
			return false
		}
		troubles := w.troubles()
		for _, t := range troubles {
			if tried[t.Name()]++; len(t.Fix) > 0 && (t.Fix[0] == "retry" || t.Fix[0] == "replay") {
				w.follow(t.Fix, tried[t.Name()] > 2)
			}
		}
		// What is over, or will be shown to be by the next delivery, has no fix.
		open := slices.ContainsFunc(troubles, func(t wire.Trouble) bool {
			return !t.Dismissible && t.Type != "destination.failing" && t.Type != wire.SourceRejecting
		})
		if !open && len(s.pending) == 0 && len(s.needs(w.layout())) > 0 {
			w.auditStatus()
		}
		return !open && len(s.pending) == 0 && len(s.needs(w.layout())) == 0
	})
}

// follow submits the job that a trouble's fix spells out.
func (w *world) follow(fix []string, giveUp bool) {
	sub := wire.Submission{Kind: wire.Kind(fix[0]), Rate: new(float64)}
	if giveUp {
		sub.Kind = wire.Discard
	}
	fields := map[string]*string{"--state": &sub.Filter.State, "--source": &sub.Filter.Source, "--destination": &sub.Filter.Destination}
	for flag := range slices.Chunk(fix[1:], 2) {
		*fields[flag[0]] = flag[1]
	}
	if sub.Filter.State != wire.Rejected { // those are forgeries
		w.start(sub)
	}
}

func (w *world) resumeJobs(s *snapshot) {
	for _, j := range s.jobs {
		_, _ = w.g.Ops.ResumeJob(context.Background(), j.ID) // refused unless it is paused
	}
}
