package replay_test

import (
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/wire"
	"holdfast/replay"
)

func TestReplayUsesTodaysRoutingAndRetryDoesNot(t *testing.T) {
	w := newWorld(t)
	w.app.status.Store(400)
	var ids []string
	for n := range 2 {
		r := w.arrive(n, false, event.Route{Connection: "a", Destination: "a"})
		ids = append(ids, event.DeliveryID{Request: r.ID}.String())
	}
	await.Until(t, "both to die", func() bool { return w.dead("a") == 2 })
	w.app.status.Store(200)
	w.configure(twoWays + `transform = '{m: .body.n}'`)
	w.do(ask{Kind: replay.Retry, IDs: ids[:1]})
	w.do(ask{Kind: replay.Replay, IDs: ids[1:]})
	w.app.want(t, `/a {"n":0}`, 2)
	w.app.want(t, `/a {"m":1}`, 1)
	w.app.want(t, "/", 4)
	old := w.delivery(ids[1])
	fresh := w.delivery(old.ReplacedBy.String())
	if old.State != event.Discarded || fresh.Replaces != old.ID || fresh.State != event.Delivered {
		t.Errorf("%+v became %+v", old, fresh)
	}
}

func TestReplayingOneDestinationSendsNothingToAnother(t *testing.T) {
	w := newWorld(t)
	w.bury(0, 20, "a", "b")
	w.do(ask{Kind: replay.Replay, Filter: filter{State: "dead", Destination: "a"}})
	w.app.want(t, "/a", 20)

	w.configure(strings.Replace(twoWays, `destination = "b"`, `destination = "a"`, 1))
	j := w.do(ask{Kind: replay.Replay, Filter: filter{State: "dead", Destination: "b"}})
	if j.Selected != 0 || len(j.LeftOut) != 1 {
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
	toA := filter{Source: "src", Destination: "a"}
	if j := w.do(ask{Kind: replay.Replay, Filter: toA}); j.Delivered != 1 || j.LeftOut["a duplicate"] != 2 {
		t.Errorf("%+v", j)
	}
	if j := w.do(ask{Kind: replay.Replay, IDs: []string{forced.ID.String()}}); j.Requests != 1 || j.Delivered != 2 {
		t.Errorf("one request on two connections: %+v", j)
	}
	if j := w.do(ask{Kind: replay.Replay, Filter: toA, Duplicates: true}); j.Delivered != 1 {
		t.Errorf("%+v", j)
	}
	w.app.want(t, "/a", 3)
}

func TestReplayRunTwiceSendsOnce(t *testing.T) {
	w := newWorld(t)
	w.arrive(1, false)
	s := ask{Kind: replay.Replay, Filter: filter{Destination: "a"}}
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
	unrouted := func() int64 { return w.store.SourceTotals("src").Unrouted }
	replayAll := ask{Kind: replay.Replay, Filter: filter{State: "unrouted"}}
	unconnected, _, _ := strings.Cut(twoWays, "[connections")
	w.configure(unconnected)
	if j := w.do(replayAll); j.Selected != 0 || unrouted() != 2 {
		t.Errorf("without a connection: %+v", j)
	}
	if j := w.do(ask{Kind: replay.Discard, IDs: []string{unwanted.ID.String()}}); j.Discarded != 1 {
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
	w.do(ask{Kind: replay.Discard, IDs: ids})
	w.do(ask{Kind: replay.Retry, IDs: append(ids, ids[0])})
	w.do(ask{Kind: replay.Retry, IDs: ids})
	if d := w.delivery(ids[0]); d.State != event.Delivered || d.Last.Number != 2 {
		t.Errorf("%+v", d)
	}
	_, _, err := w.Submit(t.Context(), ask{Kind: replay.Discard, IDs: ids})
	wantRefusal(t, err, wire.CodeNothingToDo, "already delivered")
}

func TestRefusals(t *testing.T) {
	w := newWorld(t)
	ids := w.bury(0, 1, "a")
	for text, s := range map[string]ask{
		"kind":            {Kind: "resend", IDs: ids},
		"say what":        {Kind: replay.Replay},
		"not delivered":   {Kind: replay.Retry, Filter: filter{State: "delivered"}},
		"IDs or a filter": {Kind: replay.Retry, IDs: ids, Filter: filter{Source: "src"}},
		"rate":            {Kind: replay.Retry, IDs: ids, Rate: new(-1.0)},
	} {
		_, _, err := w.Submit(t.Context(), s)
		wantRefusal(t, err, wire.CodeInvalid, text)
	}
	for text, s := range map[string]ask{ // these are package query's
		"white space": {Kind: replay.Discard, Filter: filter{Source: " "}},
		"neither":     {Kind: replay.Retry, IDs: []string{"evt_0"}},
	} {
		if _, _, err := w.Submit(t.Context(), s); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
	_, _, err := w.Submit(t.Context(), ask{Kind: replay.Retry, IDs: append(ids, strings.TrimSuffix(ids[0], "0")+"9")})
	wantRefusal(t, err, wire.CodeNotFound, "nothing was changed")
	for j, err := range w.Jobs("") {
		t.Errorf("a refusal left %+v, %v", j, err)
	}
	if w.dead("a") != 1 {
		t.Error("a refusal changed the dead letter")
	}
}
