package gateway_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/provider"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
)

func TestRelayDeliversWhatWentStaleWhileItWasOff(t *testing.T) {
	edge, app := startEdge(t, node(stripeSource, pullHome, "")), gatewaytest.NewApp(t)
	events := numberedEvents(edge.Gateway, 1000)
	postAll(t, edge.IngestURL, events)
	inner := gatewaytest.Start(t, "")
	const off = 5 * 24 * time.Hour // beyond max_age too
	edge.Clock.Advance(off)
	inner.Clock.Advance(off)
	var syncs atomic.Int32
	inner.Disk.Intercept(func(op disktest.Op) error {
		if op.SyncsLog() {
			syncs.Add(1)
		}
		return nil
	})

	inner.Reconfigure(node(stripeSource+edge.pullKey(), urlKey(app.URL), ""))
	edge.Await("the edge to let go", func() bool { return edge.Count(event.Delivered) == len(events) })
	if n := int(syncs.Load()); n > len(events)/2 {
		t.Errorf("%d fsyncs for %d events", n, len(events))
	}
	inner.Await("delivery", func() bool { return inner.Count(event.Delivered) == len(events) })
	expectEachOnce(t, "the application", app.Bodies(), events)

	verifier, got := inner.Config().Sources["src"].Verifier, app.Received()[0]
	if verifier.Verify(events[0], inner.Clock.Now()).Reason != provider.TimestampStale {
		t.Error("the original signature is not stale")
	}
	resigned := &webhook.Request{Body: got.Body, Headers: webhook.Headers{{Name: "Stripe-Signature", Value: got.Header.Get("Stripe-Signature")}}}
	if verdict := verifier.Verify(resigned, inner.Clock.Now()); verdict.Outcome != provider.Event {
		t.Errorf("the application would find %s", verdict.Reason)
	}
	if status, _, _ := gatewaytest.Exchange(inner.IngestURL(), gatewaytest.Wire(events[0])); status != 404 {
		t.Errorf("a pull source answered a request with %d", status)
	}
}

func TestRelayLosesAndRepeatsNothingThroughFailures(t *testing.T) {
	slow(t)
	for name, fail := range map[string]func(edge *publicEdge, inner *gatewaytest.Gateway){
		"the inner node loses power": func(edge *publicEdge, inner *gatewaytest.Gateway) {
			edge.link.Down.Store(true) // or it would say its last words
			inner.PowerCut()
			edge.link.Down.Store(false)
		},
		"the edge loses power": func(edge *publicEdge, _ *gatewaytest.Gateway) {
			edge.link.Down.Store(true)
			edge.PowerCut()
			edge.follow()
			edge.link.Down.Store(false)
		},
		"the link stalls": func(edge *publicEdge, inner *gatewaytest.Gateway) {
			edge.link.Stalled.Store(true)
			runAll(time.Second, "the stall to be noticed", func() bool { return strings.Contains(pullStatus(t, inner).Error, "silent") }, inner, edge.Gateway)
			edge.link.Stalled.Store(false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			edge, app := startEdge(t, node(anonymousSource, pullHome, "")), gatewaytest.NewApp(t)
			inner := gatewaytest.Start(t, node(anonymousSource+edge.pullKey(), urlKey(app.URL), ""))
			events := numberedEvents(edge.Gateway, 900)
			for round := range slices.Chunk(events, 300) {
				// The failure comes with one batch stored inside and not yet acknowledged.
				holding, release := holdNextSync(inner)
				postAll(t, edge.IngestURL, round)
				runAll(100*time.Millisecond, "a batch", holding, inner, edge.Gateway)
				edge.link.Stalled.Store(true)
				accepted := requestsIn(inner).Accepted
				release()
				inner.Await("the batch to be stored", func() bool { return requestsIn(inner).Accepted > accepted })
				fail(edge, inner)
				edge.link.Stalled.Store(false)
				runAll(time.Second, "the edge to empty", func() bool { return edge.Count(event.Pending) == 0 }, inner, edge.Gateway)
				inner.Await("delivery", func() bool { return inner.Count(event.Pending) == 0 })
			}
			var accepted []string
			for _, r := range storedRequests(t, inner) {
				if r.State == event.Accepted {
					accepted = append(accepted, string(r.Body))
				}
			}
			expectEachOnce(t, "the inner log", accepted, events)
			expectEachOnce(t, "the application", slices.Compact(slices.Sorted(slices.Values(app.Bodies()))), events)
			if edge.Count(event.Delivered) != len(events) || requestsIn(inner).Duplicate == 0 {
				t.Errorf("want all delivered and some handed over twice; edge %v, inner %v", edge.Store.Totals(), inner.Store.Totals())
			}
		})
	}
}

// holdNextSync stalls the fsync of g's log.
func holdNextSync(g *gatewaytest.Gateway) (holding func() bool, release func()) {
	_ = g.Store.Sync() // so that no earlier write is waiting for one
	var held atomic.Bool
	released := make(chan struct{})
	g.Disk.Intercept(func(op disktest.Op) error {
		if op.SyncsLog() {
			held.Store(true)
			<-released
		}
		return nil
	})
	return held.Load, sync.OnceFunc(func() { close(released) })
}

func TestRelayAcknowledgesOnlyAfterItsFsync(t *testing.T) {
	edge := startEdge(t, node(stripeSource, pullHome, ""))
	inner := gatewaytest.Start(t, "[sources.src]\n"+stripeSource+edge.pullKey())
	holding, release := holdNextSync(inner)
	defer release()
	id := edge.Send("src", "")
	inner.Await("the fsync", holding)
	edge.Run(time.Second, "the lease to end", func() bool { return edge.Delivery(id).Last.Number > 0 })
	if d := edge.Delivery(id); d.State != event.Pending {
		t.Fatalf("the edge has %+v", d)
	}
	release()
	edge.Run(100*time.Millisecond, "delivery", func() bool { return edge.Delivery(id).State == event.Delivered })
}

func TestRelayRefusesWhatDoesNotPass(t *testing.T) {
	for want, sources := range map[string][2]string{
		"signature_mismatch": {stripeSource, "provider = 'stripe'\nsecret = 'whsec_other'\n"},
		"max_body is 10":     {stripeSource, stripeSource + "max_body = '10B'\n"},
		// The holder of a token must not pass for Stripe.
		"signature_missing": {"provider = 'token'\nsecret = 'of-a-sensor'\n", stripeSource},
	} {
		t.Run(want, func(t *testing.T) {
			edge := startEdge(t, node(sources[0], pullHome, ""))
			inner := gatewaytest.Start(t, "[sources.src]\n"+sources[1]+edge.pullKey())
			d := edge.AwaitState(edge.Send("src", ""), event.Dead)
			attempts, err := edge.Store.Attempts(&d, 1, 1)
			check(t, err)
			if !strings.Contains(attempts[0].Error, want) || requestsIn(inner).Accepted > 0 {
				t.Errorf("the edge has %+v, the inner node %v", attempts, inner.Store.Totals())
			}
		})
	}
}

func TestRelayDeclinesAndWaitsWhileItCannotStore(t *testing.T) {
	edge := startEdge(t, node(stripeSource, pullHome, ""))
	inner := gatewaytest.Start(t, "[sources.src]\n"+stripeSource+edge.pullKey())
	edge.AwaitState(edge.Send("src", ""), event.Delivered) // and so the next poll is open
	inner.Store.StopIntake(errors.New("no room"))
	declined := edge.Send("src", "")
	inner.Run(100*time.Millisecond, "the answer", func() bool { return edge.Delivery(declined).Last.Number > 0 })
	waiting := edge.Send("src", "")
	if d := edge.Delivery(declined); d.State != event.Pending || !strings.Contains(pullStatus(t, inner).Error, "no room") {
		t.Fatalf("the edge has %+v, the inner node %+v", d, pullStatus(t, inner))
	}

	inner.Store.StopIntake(nil)
	runAll(100*time.Millisecond, "delivery", func() bool { return edge.Count(event.Delivered) == 3 }, inner, edge.Gateway)
	if n := edge.Delivery(waiting).Last.Number; n != 1 {
		t.Errorf("a delivery that only waited took %d attempts", n)
	}
}

func TestRelayFollowsReloadsAndShowsItsLink(t *testing.T) {
	edge := startEdge(t, node(stripeSource, pullHome, ""))
	source := "[sources.src]\n" + stripeSource
	inner := gatewaytest.Start(t, source+strings.Replace(edge.pullKey(), pullToken, pullToken+"-mistyped", 1))
	id := edge.Send("src", "")
	inner.Await("the refusal", func() bool { return strings.Contains(pullStatus(t, inner).Error, "refused the token") })
	if s := pullStatus(t, inner); !s.LastContact.IsZero() || s.FailingSince.IsZero() || strings.Contains(fmt.Sprint(s), pullToken) {
		t.Errorf("with a wrong token: %+v", s)
	}

	inner.Reconfigure(source + edge.pullKey())
	edge.AwaitState(id, event.Delivered)
	if s := pullStatus(t, inner); s.Error != "" || !s.LastContact.Equal(inner.Clock.Now()) {
		t.Errorf("with the right token: %+v", s)
	}

	inner.Reconfigure(source)
	if status, err := inner.Ops.Status(t.Context()); err != nil || status.Sources[1].Pull != nil {
		t.Errorf("without pull: %+v, %v", status.Sources, err)
	}
}

func TestRelayStopsWithoutLeavingAnswersOwed(t *testing.T) {
	for _, stopping := range []string{"edge", "inner", "destination"} {
		t.Run(stopping, func(t *testing.T) {
			edge := startEdge(t, node(stripeSource, pullHome, ""))
			inner := gatewaytest.Start(t, "[sources.src]\n"+stripeSource+edge.pullKey())
			holding, release := holdNextSync(inner)
			defer release()
			id := edge.Send("src", "")
			inner.Await("the fsync", holding)
			// Neither clock moves, so only the acknowledgement can end the lease.
			switch stopping {
			case "destination":
				edge.Reconfigure("public_url = 'https://edge.test'\n" + node(stripeSource, pullHome+"timeout = '1m'", ""))
				release()
			case "edge":
				stopAround(t, edge.Gateway, release)
				edge.Restart()
			case "inner":
				stopAround(t, inner, release)
			}
			if d := edge.AwaitState(id, event.Delivered); d.Last.Number != 1 {
				t.Errorf("it took %d attempts", d.Last.Number)
			}
		})
	}
}

// stopAround stops g, and calls meanwhile once the stop can get no further.
func stopAround(t *testing.T, g *gatewaytest.Gateway, meanwhile func()) {
	stopped := make(chan error, 1)
	go func() { stopped <- g.Stop(t.Context()) }()
	await.Idle(t)
	meanwhile()
	check(t, await.Receive(t, "the stop", stopped))
}
