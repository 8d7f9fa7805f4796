package simulation_test

import (
	"context"
	"slices"
	"strconv"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

// audit compares the store with the model. It returns nil if the power failed meanwhile.
func (w *world) audit() (seen *snapshot) {
	var due []event.ID // bound before the scan, and so in it
	w.locked(func() {
		for id, r := range w.requests {
			if !r.removed {
				due = append(due, id)
			}
		}
	})
	s := &snapshot{requests: map[event.ID]stored{}}
	finished := w.auditJobs(s)
	gatewaytest.Check(w.t, s.scan(w.g.Store))
	w.witness(func() {
		seen = s
		for _, id := range due {
			if _, there := s.requests[id]; !there {
				w.auditRemoval(id, w.requests[id])
			}
		}
		for _, r := range s.requests {
			if r.Source == config.AlertSource {
				continue
			}
			if r.State != event.Rejected {
				w.auditRequest(r)
			} else if len(r.deliveries) > 0 || w.requests[r.ID] != nil {
				w.t.Errorf("%s is rejected, and was acknowledged or has deliveries", r.ID)
			}
		}
		for _, r := range s.requests {
			if r.State == event.Duplicate || r.State == event.Conflicting {
				w.auditRepeat(r, w.requests[r.ID], w.requests[r.Original])
			}
		}
		for _, d := range s.pending {
			if slices.Contains(finished, d.Job) {
				w.t.Errorf("%s has finished, and %s is still open in it", d.Job, d.ID)
			}
		}
		w.jobs = slices.DeleteFunc(w.jobs, func(id string) bool { return slices.Contains(finished, id) })
		w.discarding = slices.ContainsFunc(s.jobs, func(j wire.Job) bool { return j.Kind != wire.Retry && j.Remaining > 0 })
	})
	return seen
}

func (w *world) auditJobs(s *snapshot) (finished []string) {
	page, err := w.g.Ops.Jobs(context.Background(), wire.Paging{Limit: wire.MaxLimit})
	gatewaytest.Check(w.t, err)
	for _, j := range page.Items {
		var skips int64
		for _, n := range j.Skips {
			skips += n
		}
		if min(j.Delivered, j.Failed, j.Open, j.Remaining) < 0 || skips != j.Skipped || j.Selected != j.Ended()+j.Open+j.Remaining ||
			j.State.Finished() && j.Selected != j.Ended() {
			w.t.Errorf("a job's totals do not add up: %+v", j)
		}
		if j.State.Finished() {
			finished = append(finished, j.ID)
		} else {
			s.jobs = append(s.jobs, j)
		}
	}
	for _, id := range w.jobs {
		if !slices.ContainsFunc(page.Items, func(j wire.Job) bool { return j.ID == id }) {
			w.t.Errorf("%s was acknowledged and is lost", id)
		}
	}
	return finished
}

// auditRepeat allows a duplicate only of the same event, and a conflict only with another of the same ID and type.
func (m *model) auditRepeat(s stored, r, original *request) {
	switch {
	case r == nil || original == nil:
		m.t.Errorf("%s repeats %s, which was never stored", s.ID, s.Original)
	case s.State == event.Duplicate && !r.decided:
		if original.sentEvent != r.sentEvent || original.state == event.Duplicate && !original.decided {
			m.t.Errorf("event %d was dropped, as %s, for a duplicate of event %d", r.N, s.ID, original.N)
		}
	case original.sentEvent == r.sentEvent || original.id != r.id || original.kind != r.kind:
		m.t.Errorf("event %d was held back, as %s, for a conflict with event %d", r.N, s.ID, original.N)
	}
}

// auditRemoval allows only retention to have taken a request.
func (m *model) auditRemoval(id event.ID, r *request) {
	r.removed = true
	m.total["removed by retention"]++
	if r.state == 0 || m.elapsed-r.since < retention {
		m.t.Errorf("%s (event %d) was %s and is lost", id, r.N, r.bound)
	}
	if r.waiting && !m.discarding {
		m.t.Errorf("%s was removed while it waited for a person", id)
	}
	for _, d := range r.last {
		if !m.delivery(d.ID).succeeded && r.passes(d.Connection, d.Destination) && d.State != event.Discarded && !m.discarding {
			m.t.Errorf("%s was removed while %s", d.ID, d.State)
		}
	}
}

func (m *model) auditRequest(s stored) {
	n, err := strconv.Atoi(s.Headers.Get(eventHeader))
	if err != nil || n >= len(m.events) || m.events[n].id != s.EventID {
		m.t.Errorf("no provider sent %+v", *s.Request)
		return
	}
	e := m.events[n]
	r := m.bind(s.ID, e, "seen on disk")
	if s.Conflicted && s.State != event.Conflicting && !r.decided {
		if r.decided, r.state = true, s.State; !m.discarding {
			m.t.Errorf("%s has become %s, and nobody decided so", s.ID, s.State)
		}
	}
	if r.removed || r.state != 0 && r.state != s.State || len(s.deliveries) < len(r.last) {
		m.t.Errorf("%s has gone back on what the disk had synced", s.ID)
	}
	if r.state == 0 {
		m.total[s.State.String()]++
		m.auditArrival(s, r)
	}
	r.state, r.last, r.waiting = s.State, s.deliveries, s.unrouted || s.State == event.Conflicting
	for _, d := range s.deliveries {
		known := m.delivery(d.ID)
		justified := true
		switch d.State {
		case event.Pending:
			// No destination sees a transform fail, so the model cannot tell which of those a retry has selected.
			justified = !known.ended || known.touched || d.Cause == "transform failed"
		case event.Delivered:
			justified = known.succeeded
		case event.Filtered:
			justified = !e.passes(d.Connection, d.Destination)
		case event.Dead:
			justified = known.failed || e.Broken && d.Cause == "transform failed"
			known.failed = true
		case event.Discarded:
			justified = known.ended || m.discarding
		}
		if !justified {
			m.t.Errorf("%s is %s without a reason: %+v", d.ID, d.State, d)
		}
		if d.State != event.Pending && !known.ended {
			m.total[d.State.String()]++
			known.ended, known.over = true, true
		}
	}
}

// auditArrival checks the verdict on a request that is seen for the first time.
func (m *model) auditArrival(s stored, r *request) {
	if s.State != event.Accepted {
		if len(s.Routes) > 0 {
			m.t.Errorf("%s is a duplicate and has routes", s.ID)
		}
		return
	}
	for _, name := range r.routes {
		if !slices.ContainsFunc(s.Routes, func(route event.Route) bool { return route.Connection == name }) {
			m.t.Errorf("%s has no delivery on %s", s.ID, name)
		}
	}
	for _, other := range m.accepted[r.N] {
		// A copy that was arriving during a rename cannot know the claims under the new name.
		overtaken := other.source != s.Source && other.source > s.Source == (other.id.Compare(s.ID) < 0)
		if !overtaken && max(m.elapsed-other.from, other.to-r.since) < dedupeWindow {
			m.t.Errorf("event %d was accepted twice within its window, as %s and %s", r.N, other.id, s.ID)
		}
	}
	m.accepted[r.N] = append(m.accepted[r.N], acceptance{s.ID, s.Source, r.since, m.elapsed})
}

// sendable returns the pending deliveries that nothing entitles to wait for ever.
func (w *world) sendable(s *snapshot) (waiting []event.Delivery) {
	paused := map[string]bool{}
	for _, l := range w.g.Scheduler.Lanes() {
		paused[l.Destination] = !l.PausedAt.IsZero()
	}
	for _, d := range s.pending {
		entitled := d.Stage == event.Blocked || paused[d.Destination] ||
			d.Stage == event.Held && (w.layout().target(d.Connection) == "" || w.layout().gone[d.Destination])
		if !entitled {
			waiting = append(waiting, d)
		}
	}
	return waiting
}
