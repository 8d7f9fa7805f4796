package replay_test

import (
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
)

func TestReplayUsesTodaysRoutingAndRetryDoesNot(t *testing.T) {
	w := newWorld(t)
	ids := w.bury(0, 2, "a")
	w.configure(twoWays + `transform = '{m: .body.n}'`)
	w.do(wire.Submission{Kind: wire.Retry, IDs: ids[:1]})
	w.do(wire.Submission{Kind: wire.Replay, IDs: ids[1:]})
	w.app.want(t, `/a {"n":0}`, 1)
	w.app.want(t, `/a {"m":1}`, 1)
	w.app.want(t, "/", 2)
	old := w.delivery(ids[1])
	if fresh := w.delivery(old.ReplacedBy.String()); old.State != event.Discarded || fresh.Replaces != old.ID || fresh.State != event.Delivered {
		t.Errorf("%+v became %+v", old, fresh)
	}
}

func TestReplayingOneDestinationSendsNothingToAnother(t *testing.T) {
	w := newWorld(t)
	w.bury(0, 20, "a", "b")
	w.do(wire.Submission{Kind: wire.Replay, Filter: wire.Filter{State: wire.Dead, Destination: "a"}})
	w.app.want(t, "/a", 20)

	w.configure(strings.Replace(twoWays, `destination = "b"`, `destination = "a"`, 1))
	if j := w.do(wire.Submission{Kind: wire.Replay, Filter: wire.Filter{State: wire.Dead, Destination: "b"}}); j.Selected != 0 || len(j.LeftOut) != 1 {
		t.Errorf("%+v", j)
	}
	w.app.want(t, "/", 20)
	if w.dead("a") != 0 || w.dead("b") != 20 {
		t.Errorf("%d and %d are dead", w.dead("a"), w.dead("b"))
	}
}

func TestDuplicatesGoByIDOrWhenAskedFor(t *testing.T) {
	w := newWorld(t)
	w.arrive(1, false)
	forced := w.arrive(1, false)
	w.arrive(1, false)
	toA := wire.Filter{Source: "src", Destination: "a"}
	if j := w.do(wire.Submission{Kind: wire.Replay, Filter: toA}); j.Delivered != 1 || j.LeftOut["a duplicate"] != 2 {
		t.Errorf("%+v", j)
	}
	if j := w.do(wire.Submission{Kind: wire.Replay, IDs: []string{forced.ID.String()}}); j.Requests != 1 || j.Delivered != 2 {
		t.Errorf("one request on two connections: %+v", j)
	}
	if j := w.do(wire.Submission{Kind: wire.Replay, Filter: toA, Duplicates: true}); j.Delivered != 1 {
		t.Errorf("%+v", j)
	}
	w.app.want(t, "/a", 3)
}

func TestReplayRunTwiceSendsOnce(t *testing.T) {
	w := newWorld(t)
	w.arrive(1, false)
	s := wire.Submission{Kind: wire.Replay, Filter: wire.Filter{Destination: "a"}}
	want := func(when string, n int64) {
		t.Helper()
		if j := w.do(s); j.Delivered != n {
			t.Errorf("%s: %+v", when, j)
		}
	}
	want("at first", 1)
	want("at once again", 0)
	w.configure(twoWays + `transform = '.body'`)
	want("after a change", 1)
	w.clock.Advance(time.Hour)
	want("an hour later", 1)
	s.Again = true
	want("when asked", 1)
}

func TestUnroutedRequestsWaitUntilReplayedOrDiscarded(t *testing.T) {
	w := newWorld(t)
	unwanted := w.arrive(0, true)
	w.arrive(1, true)
	unrouted := func() int64 { return w.store.Count(wal.Bucket{Class: wal.RequestsUnrouted, Name: "src"}) }
	replayAll := wire.Submission{Kind: wire.Replay, Filter: wire.Filter{State: wire.Unrouted}}
	unconnected, _, _ := strings.Cut(twoWays, "[connections")
	w.configure(unconnected)
	if j := w.do(replayAll); j.Selected != 0 || unrouted() != 2 {
		t.Errorf("without a connection: %+v", j)
	}
	if j := w.do(wire.Submission{Kind: wire.Discard, IDs: []string{unwanted.ID.String()}}); j.Discarded != 1 {
		t.Errorf("%+v", j)
	}
	w.configure(twoWays + `events = ["release"]`)
	if j := w.do(replayAll); j.Delivered != 1 || j.Skipped != 1 || unrouted() != 0 {
		t.Errorf("%+v", j)
	}
	w.app.want(t, `/b {"n":1}`, 1)
	w.app.want(t, "/", 1)
}

func TestRetryByIDRevivesWhatHasEnded(t *testing.T) {
	w := newWorld(t)
	ids := w.bury(0, 1, "a")
	w.do(wire.Submission{Kind: wire.Discard, IDs: ids})
	w.do(wire.Submission{Kind: wire.Retry, IDs: append(ids, ids[0])})
	w.do(wire.Submission{Kind: wire.Retry, IDs: ids})
	if d := w.delivery(ids[0]); d.State != event.Delivered || d.Last.Number != 2 {
		t.Errorf("%+v", d)
	}
	_, err := w.Submit(t.Context(), wire.Submission{Kind: wire.Discard, IDs: ids})
	wantCode(t, err, wire.CodeNothingToDo, "already delivered")
}

func TestRefusals(t *testing.T) {
	w := newWorld(t)
	ids := w.bury(0, 1, "a")
	for text, s := range map[string]wire.Submission{
		"kind":            {Kind: "resend", IDs: ids},
		"say what":        {Kind: wire.Replay},
		"white space":     {Kind: wire.Discard, Filter: wire.Filter{Source: " "}},
		"not delivered":   {Kind: wire.Retry, Filter: wire.Filter{State: wire.Delivered}},
		"IDs or a filter": {Kind: wire.Retry, IDs: ids, Filter: wire.Filter{Source: "src"}},
		"rate":            {Kind: wire.Retry, IDs: ids, Rate: new(-1.0)},
		"neither":         {Kind: wire.Retry, IDs: []string{"evt_0"}},
	} {
		_, err := w.Submit(t.Context(), s)
		wantCode(t, err, wire.CodeInvalid, text)
	}
	_, err := w.Submit(t.Context(), wire.Submission{Kind: wire.Retry, IDs: append(ids, strings.TrimSuffix(ids[0], "0")+"9")})
	wantCode(t, err, wire.CodeNotFound, "nothing was changed")
	if jobs, _ := w.Jobs("", 10); len(jobs.Items) != 0 || w.dead("a") != 1 {
		t.Errorf("%+v", jobs)
	}
}
