package wal

import (
	"context"
	"errors"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
)

func TestDecisionsStopAtTheFirstThatFails(t *testing.T) {
	g := newRig(t, Options{})
	var decisions []Decision
	for _, name := range []string{"ended", "first", "unreadable", "later"} {
		decisions = append(decisions, Decision{ID: event.DeliveryID{Request: g.add(name, nil).ID}, OrderKey: "k"})
	}
	g.ok(g.do(Filter{ID: decisions[0].ID}))
	g.ok(g.engine.Run(func() {
		g.tx.indexAllFresh()
		g.tx.set(deliveryKey(decisions[2].ID), []byte{0xff})
	}))
	done := make(chan int, 1)
	g.Decide(decisions, func(stored int, err error) {
		if !errors.Is(err, ErrDamaged) {
			t.Errorf("it stopped with %v", err)
		}
		done <- stored
	})
	stored := await.Receive(t, "the decisions", done)
	first, firstErr := g.Delivery(decisions[1].ID)
	later, laterErr := g.Delivery(decisions[3].ID)
	if g.ok(errors.Join(firstErr, laterErr)); stored != 2 || first.OrderKey != "k" || later.Routed {
		t.Errorf("%d were stored; the first has key %q; the later one is routed: %t", stored, first.OrderKey, later.Routed)
	}
}

func TestLostAttemptKeepsNoLaterOneFromBeingStored(t *testing.T) {
	g := newRig(t, Options{})
	id := event.DeliveryID{Request: g.add("evt", nil).ID}
	record := func(decision event.DeliveryState) {
		outcome := event.Outcome{Attempt: event.Attempt{Decision: decision}, Due: g.Now()}
		g.ok(g.do(&RecordAttempt{ID: id, Outcome: outcome}))
	}
	for range keptResponses + 1 {
		record(event.Pending)
	}
	g.ok(g.engine.Run(func() { g.tx.delete(attemptKey(id, 2)) }))
	record(event.Delivered)
	if d, err := g.Delivery(id); err != nil || d.State != event.Delivered || d.Last.Number != keptResponses+2 {
		t.Errorf("it is %s after attempt %d, %v", d.State, d.Last.Number, err)
	}
}

func TestNothingIsHeldForAConfigurationThatIsReplaced(t *testing.T) {
	g := newRig(t, Options{})
	id := event.DeliveryID{Request: g.add("evt", nil).ID}
	anywhere, all := func(string) bool { return true }, func(event.Delivery) bool { return true }
	expect := func(want event.Stage) {
		t.Helper()
		if d, err := g.Delivery(id); err != nil || d.Stage != want {
			t.Errorf("it is %s, want %s; %v", d.Stage, want, err)
		}
	}
	replaced, cancel := context.WithCancel(t.Context())
	cancel()
	if err := g.HoldWhere(replaced, anywhere, all); !errors.Is(err, context.Canceled) {
		t.Errorf("it returned %v", err)
	}
	expect(event.Queued)
	g.ok(g.HoldWhere(t.Context(), anywhere, all))
	expect(event.Held)
	g.ok(g.ReleaseHeld(func(event.Route) bool { return true }, all))
	expect(event.Queued)
}
