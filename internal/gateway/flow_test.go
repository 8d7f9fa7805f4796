package gateway_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/gatewaytest"
)

func isDown(g *gatewaytest.Gateway) bool { return !g.Scheduler.Lanes()[0].DownSince.IsZero() }

func TestRateIsKept(t *testing.T) {
	g, app := start(t, "rate = 10", "")
	flood(t, g, 50, toApp)
	g.Run(10*time.Millisecond, "the backlog", func() bool {
		if sent, allowed := len(app.Received()), 1+int((g.Clock.Uptime()+25*time.Millisecond)/(100*time.Millisecond)); sent > allowed {
			t.Fatalf("%d attempts after %v", sent, g.Clock.Uptime())
		}
		return g.Count(event.Delivered) == 50
	})
}

func TestBreakerSparesTheBacklogAndReleasesItSlowly(t *testing.T) {
	g, app := start(t, "concurrency = 1\nretry = {schedule = ['6h'], max_attempts = 2}", "")
	app.Answer(http.StatusBadGateway)
	flood(t, g, 20, toApp)
	g.Await("the breaker", func() bool { return isDown(g) })
	pass(t, g, 2*time.Minute)
	early := len(app.Received())
	for probes := range 10 {
		gap := g.Scheduler.Lanes()[0].NextProbe.Sub(g.Clock.Now())
		if gap > 30*time.Second {
			t.Fatalf("the next probe is %v away", gap)
		}
		g.Clock.Advance(gap)
		g.Await("a probe", func() bool { return len(app.Received()) == early+1+probes && g.Scheduler.Lanes()[0].InFlight == 0 })
		g.AwaitCommits()
	}
	bodies := app.Bodies()
	if late := bodies[early:]; len(slices.Compact(slices.Clone(late))) != len(late) || g.Count(event.Pending) != 20 {
		t.Fatalf("%d deliveries are left, after probing with %v", g.Count(event.Pending), bodies)
	}

	app.Answer(http.StatusOK)
	g.Clock.Advance(30 * time.Second)
	g.Await("the breaker to close", func() bool { return !isDown(g) && g.Count(event.Delivered) >= 2 })
	g.AwaitCommits()
	if n := len(app.Received()) - len(bodies); n > 3 {
		t.Fatalf("%d attempts went out at once", n)
	}
	closed := g.Clock.Uptime()
	g.Run(100*time.Millisecond, "the backlog", func() bool { return g.Count(event.Delivered) == 20 })
	if took := g.Clock.Uptime() - closed; took > time.Hour {
		t.Fatalf("the backlog waited out its backoff, for %v", took)
	}
}

func TestPoisonMessagesNeitherOpenTheBreakerNorBlock(t *testing.T) {
	g, app := start(t, "retry.schedule = ['1s']", "")
	app.Handle(func(w http.ResponseWriter, r gatewaytest.Received) {
		if string(r.Body) == "poison" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	for range 8 {
		g.AwaitAttempt(g.Send("src", "poison"), 1)
		g.Clock.Advance(time.Millisecond)
		g.AwaitState(g.Send("src", "good"), event.Delivered)
	}
	g.Run(time.Second, "many retries", func() bool { return len(app.Received()) > 100 || isDown(g) })
	if isDown(g) {
		t.Fatal("the breaker opened")
	}
}

func TestRetryAfterHoldsTheLaneForFiveMinutesAtMost(t *testing.T) {
	g, app := start(t, "", "")
	app.Answer(http.StatusTooManyRequests, "Retry-After", "3600")
	first := g.AwaitAttempt(g.Send("src", ""), 1)
	g.Await("the hold", func() bool { return !g.Scheduler.Lanes()[0].ThrottledUntil.IsZero() })
	app.Answer(http.StatusOK)
	second := g.Send("src", "")
	g.Run(10*time.Second, "the second delivery", func() bool { return g.Delivery(second).State == event.Delivered })
	g.Run(time.Minute, "the first delivery", func() bool { return g.Delivery(first.ID).State == event.Delivered })
	waited := func(id event.DeliveryID) time.Duration { return g.Delivery(id).Last.Start.Sub(gatewaytest.Epoch) }
	if waited(second) < 5*time.Minute || waited(second) >= time.Hour || waited(first.ID) < time.Hour {
		t.Fatalf("the lane waited %v, and the delivery itself %v", waited(second), waited(first.ID))
	}
}

func TestResumeClearsAHold(t *testing.T) {
	g, app := start(t, "", "")
	app.Answer(http.StatusServiceUnavailable, "Retry-After", "120")
	g.Send("src", "")
	g.Await("the hold", func() bool { return !g.Scheduler.Lanes()[0].ThrottledUntil.IsZero() })
	app.Answer(http.StatusOK)
	id := g.Send("src", "")
	check(t, g.Scheduler.Resume("app"))
	g.AwaitState(id, event.Delivered)
}

func TestPauseOutlivesARestartAndAgesNothing(t *testing.T) {
	g, app := start(t, "retry.max_age = '1h'", "")
	app.Answer(http.StatusConflict)
	id := g.AwaitAttempt(g.Send("src", ""), 1).ID
	check(t, g.Scheduler.Pause("app"))
	g.PowerCut()
	g.Send("src", "")
	g.Clock.Advance(30 * 24 * time.Hour)
	g.Restart()
	if len(app.Received()) != 1 {
		t.Fatal("a paused destination was sent to")
	}
	check(t, g.Scheduler.Resume("app"))
	if d := g.AwaitAttempt(id, 2); d.State != event.Pending {
		t.Fatalf("the delivery is %s: %s", d.State, d.Last.Why)
	}
}

func TestBacklogsLargerThanMemoryDrainOnce(t *testing.T) {
	slow(t)
	const n = 6000
	g, app := start(t, "breaker = false\nretry.schedule = ['10s']", "")
	app.Handle(func(w http.ResponseWriter, r gatewaytest.Received) {
		if r.Header.Get("Holdfast-Attempt") == "1" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	check(t, g.Scheduler.Pause("app"))
	flood(t, g, n, toApp)
	check(t, g.Scheduler.Resume("app"))
	g.Await("the first attempts", func() bool { return len(app.Received()) == n })
	g.Run(100*time.Millisecond, "the retries", func() bool { return g.Count(event.Delivered) == n })
	if len(app.Received()) != 2*n {
		t.Fatalf("%d attempts for %d deliveries", len(app.Received()), n)
	}
}

func TestOrderKeyWaitsAcrossRestartsWhileOthersFlow(t *testing.T) {
	g, app := start(t, "retry.schedule = ['1h']", "order_by = '.body.key'")
	app.Handle(func(w http.ResponseWriter, r gatewaytest.Received) {
		if first := r.Header.Get("Holdfast-Attempt") == "1"; strings.Contains(string(r.Body), "bad") && first {
			w.WriteHeader(http.StatusConflict)
		} else if strings.Contains(string(r.Body), "bad") {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	bodies := []string{
		`{"key":9007199254740993,"n":"bad"}`, `{"key":9007199254740993,"n":2}`, `{"key":9007199254740993,"n":3}`, `{"key":9007199254740992}`,
	}
	g.AwaitAttempt(g.Send("src", bodies[0]), 1)
	g.Send("src", bodies[1])
	g.PowerCut()
	last := g.Send("src", bodies[2])
	g.AwaitState(g.Send("src", bodies[3]), event.Delivered)
	g.Run(time.Minute, "the key's last delivery", func() bool { return g.Delivery(last).State == event.Delivered })
	if got, want := app.Bodies(), []string{bodies[0], bodies[3], bodies[0], bodies[1], bodies[2]}; !slices.Equal(got, want) {
		t.Fatalf("the destination saw %v, want %v", got, want)
	}
}

func TestRetriedDeliveryWaitsForItsKeyInFlight(t *testing.T) {
	g, app := start(t, "", "order_by = '\"one\"'")
	app.Answer(http.StatusBadRequest)
	earlier := g.AwaitState(g.Send("src", ""), event.Dead).ID
	var inFlight, overlaps atomic.Int32
	proceed := make(chan struct{})
	app.Handle(func(http.ResponseWriter, gatewaytest.Received) {
		overlaps.Add(inFlight.Add(1) - 1)
		<-proceed
		inFlight.Add(-1)
	})
	g.Send("src", "")
	g.Await("the later delivery", func() bool { return inFlight.Load() == 1 })
	revive(t, g, earlier)
	await.Idle(t)
	begun := g.Scheduler.Lanes()[0].InFlight
	close(proceed)
	g.Await("both", func() bool { return g.Count(event.Delivered) == 2 })
	if begun > 1 || overlaps.Load() > 0 {
		t.Fatal("two deliveries of one key were in flight together")
	}
}

func TestRoutingDecisionsAreKept(t *testing.T) {
	g, app := start(t, "", `filter = '.body.keep'`+"\n"+`transform = '.body.id // error("no id") | "id \(.)"'`)
	app.Answer(http.StatusBadRequest)
	g.AwaitState(g.Send("src", `{"keep":false}`), event.Filtered)
	if d := g.AwaitState(g.Send("src", `{"keep":true}`), event.Dead); d.Cause != "transform failed" || !strings.Contains(d.Detail, "no id") {
		t.Fatalf("the invalid event is %+v", d)
	}
	id := g.AwaitState(g.Send("src", `{"keep":true,"id":9007199254740993}`), event.Dead).ID

	g.Reconfigure(pipeline(app, "", "transform = '\"changed\"'"))
	app.Answer(http.StatusOK)
	revive(t, g, id)
	g.AwaitState(id, event.Delivered)
	for _, got := range app.Received() {
		if string(got.Body) != "id 9007199254740993" || !strings.HasPrefix(got.Header.Get("Content-Type"), "text/plain") || got.Header.Get("X-Hub-Signature-256") != "" {
			t.Fatalf("the destination got %q with %v", got.Body, got.Header)
		}
	}
}

func TestDeliveriesAreHeldWhileTheirConnectionIsGone(t *testing.T) {
	g, app := start(t, "", "")
	check(t, g.Scheduler.Pause("app"))
	flood(t, g, 600, toApp)
	whole := pipeline(app, "", "")
	g.Reconfigure(upTo(whole, "[connections"))
	check(t, g.Scheduler.Resume("app"))
	g.Await("the hold", func() bool {
		return g.Store.DestinationTotals("app").HeldByConnection["conn"] == 600
	})
	g.Reconfigure(upTo(whole, "[destinations"))
	g.Reconfigure(whole)
	g.Await("the release", func() bool { return g.Count(event.Delivered) == 600 })
	if len(app.Received()) != 600 {
		t.Fatalf("%d attempts", len(app.Received()))
	}
}

func TestClockStepsStrandNothing(t *testing.T) {
	g, app := start(t, "retry.schedule = ['1m']", "")
	app.Answer(http.StatusConflict)
	id := g.AwaitAttempt(g.Send("src", ""), 1).ID
	g.Clock.Step(-50 * 365 * 24 * time.Hour)
	g.Restart()
	g.Run(time.Second, "a retry in the past", func() bool { return g.Delivery(id).Last.Number == 2 })

	check(t, g.Scheduler.Pause("app"))
	flood(t, g, 20, toApp)
	g.Clock.Step(51 * 365 * 24 * time.Hour)
	app.Answer(http.StatusOK)
	check(t, g.Scheduler.Resume("app"))
	g.Run(time.Second, "the backlog", func() bool { return g.Count(event.Delivered) == 21 })
}
