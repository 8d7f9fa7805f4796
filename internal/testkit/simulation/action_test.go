package simulation_test

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
	"holdfast/ui/ops"
)

func pick[T any](w *world, from ...T) T { return from[w.random.IntN(len(from))] }

// act does one random thing. Senders run on while the next things happen.
func (w *world) act() {
	switch n := w.random.IntN(100); {
	case n < 34:
		w.arrive()
	case n < 40:
		if len(w.events) > 0 {
			w.send(pick(w, w.events...))
		}
	case n < 41:
		w.poisonRun()
	case n < 54:
		w.senders.Wait()
	case n < 57:
		w.auditStatus()
	case n < 70:
		w.advance(pick(w, 10*time.Millisecond, 150*time.Millisecond, time.Second, 40*time.Second))
	case n < 77:
		name, mood := pick(w, destinations...), pick(w, moods...)
		w.locked(func() { w.moods[name] = mood })
	case n < 81:
		w.setPaused(pick(w, destinations...), w.random.IntN(3) == 0)
	case n < 87:
		w.rearrange()
		gatewaytest.Check(w.t, w.g.Reload())
	case n < 93:
		w.submit()
	case n < 96:
		w.steerJob()
	case n < 98:
		w.leap()
	case n < 99:
		w.audit()
	default:
		w.calm(func(*snapshot) bool { return true })
	}
}

// newEvent completes e and signs it. It shares the ID of twin, if there is one, and at times its type too.
func (w *world) newEvent(e, twin *sentEvent) *sentEvent {
	e.N, e.kind, e.reached = len(w.events), "created", map[string]bool{}
	body, err := json.Marshal(e)
	gatewaytest.Check(w.t, err)
	e.id, e.body = "id-"+strconv.Itoa(e.N), body
	if twin != nil {
		e.source, e.id, e.kind = twin.source, twin.id, pick(w, twin.kind, "changed-"+strconv.Itoa(e.N))
	}
	r := w.g.Event(w.layout().name(e.source), body)
	r.Headers = slices.DeleteFunc(r.Headers, func(h webhook.Header) bool { return strings.HasPrefix(h.Name, "Holdfast-") }) // no test event
	r.Headers.Set("X-GitHub-Delivery", e.id)
	r.Headers.Set("X-GitHub-Event", e.kind)
	r.Headers.Set(eventHeader, strconv.Itoa(e.N))
	e.wire = gatewaytest.Wire(r)
	w.locked(func() { w.events, w.firstSent = append(w.events, e), append(w.firstSent, w.elapsed) })
	return e
}

// arrive sends a new event: at times under another's ID, behind a forgery with its ID, or as several copies at once.
func (w *world) arrive() {
	var twin *sentEvent
	if len(w.events) > 0 && w.random.IntN(6) == 0 {
		twin = w.events[max(len(w.events)-1-w.random.IntN(5), 0)]
	}
	e := w.newEvent(&sentEvent{Key: w.random.IntN(3), Keep: w.random.IntN(6) > 0, Broken: w.random.IntN(8) == 0, source: pick(w, "a", "a", "b")}, twin)
	if w.random.IntN(8) == 0 {
		status, _, err := gatewaytest.Exchange(w.g.IngestURL(), bytes.Replace(e.wire, []byte(`"key"`), []byte(`"KEY"`), 1))
		if status != http.StatusUnauthorized {
			w.t.Errorf("a forgery was answered %d, %v", status, err)
		}
	}
	for range pick(w, 1, 1, 1, 3) {
		w.send(e)
	}
}

func (w *world) send(e *sentEvent) {
	url, firstLayout, since := w.g.IngestURL(), len(w.layouts)-1, w.elapsed
	w.senders.Go(func() {
		status, id, err := gatewaytest.Exchange(url, e.wire)
		w.witness(func() {
			if status == http.StatusServiceUnavailable { // on a busy machine a write can seem stuck
				return
			}
			if status != http.StatusOK || err != nil {
				w.t.Errorf("event %d was answered %d, %v", e.N, status, err)
				return
			}
			w.total["acknowledged"]++
			e.acknowledged = true
			r := w.bind(id, e, "acknowledged")
			r.since = since
			for _, c := range connections {
				if c.source == e.source && !slices.ContainsFunc(w.layouts[firstLayout:], func(l layout) bool { return l.target(c.name) == "" }) {
					r.routes = append(r.routes, c.name)
				}
			}
		})
	})
}

func (w *world) advance(d time.Duration) {
	w.locked(func() { w.elapsed += d })
	w.g.Clock.Advance(d)
}

// leap lets about the retention pass, or steps the wall clock. The audit before it sees every request that may then be removed.
func (w *world) leap() {
	w.senders.Wait()
	if w.audit() == nil {
		return
	}
	d := pick(w, retention/3, retention+time.Minute)
	if w.random.IntN(3) == 0 {
		w.advance(d)
		return
	}
	d = pick(w, d, -d, 365*24*time.Hour, -365*24*time.Hour)
	w.g.Clock.Step(d)
	// A step is no time at all, unless the power fails before it is stored: then it looks like a stop.
	if _ = w.g.Store.Sync(); w.audit() == nil {
		w.locked(func() { w.unseenSteps, w.elapsed = w.unseenSteps+1, w.elapsed+stopLike(w.unseenSteps, d) })
	}
}

// stopLike is how much of a step that looks like a stop may count as time: none of the first two.
func stopLike(earlier int, step time.Duration) time.Duration {
	if earlier < 2 {
		return 0
	}
	return step.Abs()
}

func (w *world) setPaused(name string, paused bool) {
	if w.layout().gone[name] {
		return
	}
	if !paused {
		w.locked(func() { delete(w.pausedAt, name) })
		gatewaytest.Check(w.t, w.g.Scheduler.Resume(name))
		return
	}
	gatewaytest.Check(w.t, w.g.Scheduler.Pause(name))
	w.witness(func() { w.pausedAt[name] = len(w.events) })
}

func (w *world) checkPauses() {
	for _, l := range w.g.Scheduler.Lanes() {
		if _, paused := w.pausedAt[l.Destination]; paused && l.PausedAt.IsZero() {
			w.t.Errorf("the pause of %s did not survive", l.Destination)
		}
	}
}

// submit starts a job, on the dead letters or on a few requests in whatever state.
func (w *world) submit() {
	rate := pick(w, 0, 0, 2.0)
	sub := wire.Submission{Kind: pick(w, wire.Retry, wire.Retry, wire.Replay, wire.Discard), Rate: &rate}
	byFilter, draws := w.random.IntN(2) == 0, []int{w.random.IntN(40), w.random.IntN(10), w.random.IntN(3)}
	w.locked(func() {
		if byFilter || len(w.requests) == 0 {
			sub.Filter.State = wire.Dead
			return
		}
		known := slices.SortedFunc(maps.Keys(w.requests), event.ID.Compare)
		for _, back := range draws {
			id := known[max(len(known)-1-back, 0)]
			sub.IDs = append(sub.IDs, id.String())
			if last := w.requests[id].last; len(last) > 0 {
				sub.IDs = append(sub.IDs, last[back%len(last)].ID.String())
			}
			for n := range len(w.requests[id].last) + 16 { // with replays that no audit has seen yet
				w.delivery(event.DeliveryID{Request: id, N: uint32(n)}).touched = true
			}
		}
	})
	w.start(sub)
}

func (w *world) start(sub wire.Submission) {
	w.locked(func() {
		w.discarding = w.discarding || sub.Kind != wire.Retry
		w.selecting = sub.Kind == wire.Retry && len(sub.IDs) == 0
	})
	j, err := w.g.Ops.Submit(context.Background(), sub)
	w.locked(func() {
		for _, d := range w.deliveries {
			d.touched = d.touched || d.failed && w.selecting
		}
		w.selecting = false
	})
	if err == nil {
		w.witness(func() {
			w.total["jobs"]++
			w.jobs = append(w.jobs, j.ID)
		})
	}
	w.refusedAtMost(err)
}

func (w *world) steerJob() {
	if len(w.jobs) > 0 {
		_, err := pick(w, w.g.Ops.PauseJob, w.g.Ops.ResumeJob, w.g.Ops.CancelJob)(context.Background(), pick(w, w.jobs...))
		w.refusedAtMost(err)
	}
}

func (w *world) refusedAtMost(err error) {
	if err != nil && !slices.Contains([]wire.Code{wire.CodeNothingToDo, wire.CodeNotFound, wire.CodeConflict}, ops.Explain(err).Code) {
		w.t.Errorf("an operation failed: %v", err)
	}
}
