package gateway_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

// within moves the clock only while the lane is not at work, so that a busy
// machine costs no time. It fails unless done comes true before limit has passed.
func within(t *testing.T, g *gatewaytest.Gateway, limit time.Duration, what string, done func() bool) {
	t.Helper()
	start := g.Clock.Uptime()
	g.Await(what, func() bool {
		for range 3 { // a search, the routing of what it found, and an attempt follow one another
			await.Lull()
			if g.AwaitCommits(); g.Scheduler.Lanes()[0].Busy() {
				return false
			}
		}
		if done() {
			return true
		}
		if g.Clock.Uptime()-start > limit {
			t.Fatalf("no %s after %v; counts %v; lanes %+v", what, limit, g.Store.Totals(), g.Scheduler.Lanes())
		}
		g.Clock.Advance(min(max(limit/200, 50*time.Millisecond), 500*time.Millisecond))
		return false
	})
}

// pass lets time go by.
func pass(t *testing.T, g *gatewaytest.Gateway, d time.Duration) {
	t.Helper()
	end := g.Clock.Uptime() + d
	within(t, g, d, "time to pass", func() bool { return g.Clock.Uptime() >= end })
}

// failUnlessGood answers status to every body that does not say "good".
func failUnlessGood(app *gatewaytest.App, status int) {
	app.Handle(func(w http.ResponseWriter, r gatewaytest.Received) {
		if !strings.Contains(string(r.Body), "good") {
			w.WriteHeader(status)
		}
	})
}

// routings are the ways in which a new delivery reaches its first attempt.
var routings = map[string]string{
	"plain": "", "filter": "filter = '.body'", "transform": "transform = '.body'", "order_by": "order_by = '.body.n'",
}

func TestGoodEventPassesPoison(t *testing.T) {
	slow(t)
	for name, routing := range routings {
		t.Run(name, func(t *testing.T) {
			g, app := start(t, "", routing)
			failUnlessGood(app, http.StatusInternalServerError)
			flood(t, g, 1000, toApp)
			g.Await("the breaker", func() bool { return isDown(g) })
			for i, wait := range []time.Duration{0, 3 * time.Second, 90 * time.Second} {
				pass(t, g, wait)
				good := g.Send("src", fmt.Sprintf(`{"n":"good %d"}`, i))
				within(t, g, 5*time.Second, "good event", func() bool { return g.Delivery(good).State == event.Delivered })
			}
			if dead := g.Count(event.Dead); dead > 0 {
				t.Errorf("%d died", dead)
			}
		})
	}
}

func TestManyGoodEventsPassPoisonLargerThanMemory(t *testing.T) {
	g, app := start(t, "", "")
	failUnlessGood(app, http.StatusBadGateway)
	check(t, g.Scheduler.Pause("app"))
	flood(t, g, 3000, toApp)
	for i := range 50 {
		g.Send("src", fmt.Sprintf(`{"n":"good %d"}`, i))
	}
	g.Clock.Advance(time.Hour)
	g.Restart()
	check(t, g.Scheduler.Resume("app"))
	within(t, g, 30*time.Second, "good events", func() bool { return g.Count(event.Delivered) == 50 })
}

func TestGoodEventsBetweenPoison(t *testing.T) {
	slow(t)
	for name, routing := range routings {
		t.Run(name, func(t *testing.T) {
			g, app := start(t, "", routing)
			failUnlessGood(app, http.StatusInternalServerError)
			check(t, g.Scheduler.Pause("app"))
			for i := range 300 {
				g.Send("src", fmt.Sprintf(`{"n":"%s %d"}`, []string{"bad", "good", "bad"}[i/100], i))
			}
			check(t, g.Scheduler.Resume("app"))
			within(t, g, 90*time.Second, "good events", func() bool { return g.Count(event.Delivered) == 100 })
		})
	}
}

func TestResumeGetsPastPoison(t *testing.T) {
	g, app := start(t, "", "")
	failUnlessGood(app, http.StatusInternalServerError)
	flood(t, g, 100, toApp)
	g.Await("the breaker", func() bool { return isDown(g) })
	good := g.Send("src", "good")
	flood(t, g, 1000, toApp)
	check(t, g.Scheduler.Resume("app"))
	within(t, g, 8*time.Second, "good event", func() bool { return g.Delivery(good).State == event.Delivered })
}

func TestGoodEventPassesPoisonThatHangs(t *testing.T) {
	g, app := start(t, "timeout = '10m'", "")
	app.Answer(http.StatusBadGateway)
	flood(t, g, 100, toApp)
	g.Await("the breaker", func() bool { return isDown(g) && g.Scheduler.Lanes()[0].InFlight == 0 })
	app.Handle(func(_ http.ResponseWriter, r gatewaytest.Received) {
		if string(r.Body) != "good" {
			<-app.Ended
		}
	})
	for range 3 {
		for range 30 { // time for the bad ones to take what room they may
			g.Clock.Advance(time.Second)
			g.AwaitCommits()
		}
		good := g.Send("src", "good")
		g.Clock.Advance(2 * time.Second)
		g.AwaitState(good, event.Delivered)
	}
}

// failAtFirst answers 500 to each delivery's attempts up to the given number.
func failAtFirst(app *gatewaytest.App, failures int) {
	app.Handle(func(w http.ResponseWriter, r gatewaytest.Received) {
		if n, _ := strconv.Atoi(r.Header.Get("Holdfast-Attempt")); n <= failures {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
}

func TestEventsThatFailAtFirstArrive(t *testing.T) {
	for name, routing := range routings {
		for _, failures := range []int{1, 2} {
			t.Run(fmt.Sprint(name, "/", failures), func(t *testing.T) {
				g, app := start(t, "", routing)
				failAtFirst(app, failures)
				flood(t, g, 100, toApp)
				within(t, g, 30*time.Second, "delivery of all", func() bool { return g.Count(event.Delivered) == 100 })
			})
		}
	}
}

func TestRetryJobEndsThoughEachEventFailsOnce(t *testing.T) {
	g, app := start(t, "", "")
	app.Answer(http.StatusBadRequest)
	flood(t, g, 100, toApp)
	g.Await("the dead letters", func() bool { return g.Count(event.Dead) == 100 })
	failAtFirst(app, 2)
	job, err := g.Ops.Submit(t.Context(), wire.Submission{Kind: wire.Retry, Filter: wire.Filter{State: wire.Dead}, Rate: new(float64)})
	check(t, err)
	within(t, g, time.Minute, "end of the job", func() bool {
		job, err = g.Ops.Job(t.Context(), job.ID)
		check(t, err)
		return job.State != wire.JobRunning
	})
	if job.Delivered != 100 {
		t.Fatalf("the job is %+v", job)
	}
}

func TestDestinationThatIsDownGetsATrickle(t *testing.T) {
	slow(t)
	for _, status := range []int{500, 503, 404} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			g, app := start(t, "", "")
			app.Answer(status)
			flood(t, g, 1000, toApp)
			g.Await("the breaker", func() bool { return isDown(g) })
			for range 60 {
				flood(t, g, 5, toApp)
				pass(t, g, time.Second)
			}
			busy := len(app.Received())
			pass(t, g, 70*time.Second)
			before := len(app.Received())
			pass(t, g, 2*time.Minute)
			mostBusy, most := 20+30+7, 5
			if status == http.StatusInternalServerError { // which may be the events' fault, so each is tried in time
				mostBusy, most = mostBusy+30, most+120
			}
			if quiet := len(app.Received()) - before; busy > mostBusy || quiet < 3 || quiet > most {
				t.Errorf("%d attempts in a minute of arrivals, and %d in two quiet minutes", busy, quiet)
			}
		})
	}
}

func TestResumeProbesAtOnce(t *testing.T) {
	g, app := start(t, "", "")
	app.Answer(http.StatusBadGateway)
	flood(t, g, 10, toApp)
	pass(t, g, 100*time.Second)
	app.Answer(http.StatusOK)
	check(t, g.Scheduler.Resume("app"))
	g.Await("a probe", func() bool { return g.Count(event.Delivered) > 0 })
}

func TestBadDeployKillsNothing(t *testing.T) {
	slow(t)
	for status, routing := range map[int]string{401: "", 403: "transform = '.body'", 404: "", 405: "order_by = '.body.n % 7'"} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			g, app := start(t, "", routing)
			app.Answer(status)
			flood(t, g, 500, toApp)
			g.Await("the breaker", func() bool { return isDown(g) })
			pass(t, g, 5*time.Second)
			g.Restart()
			pass(t, g, 5*time.Second)
			app.Answer(http.StatusOK)
			within(t, g, 30*time.Second, "end of the backlog", func() bool { return g.Count(event.Pending) == 0 })
			if n := g.Count(event.Delivered); n != 500 {
				t.Fatalf("%d of 500 were delivered", n)
			}
		})
	}
}

func TestBadDeployKeepsAKeyInOrder(t *testing.T) {
	g, app := start(t, "", oneKey)
	app.Answer(http.StatusNotFound)
	flood(t, g, 20, toApp)
	g.Await("the breaker", func() bool { return isDown(g) && g.Count(event.Dead) == 0 })
	refused := len(app.Received())
	app.Answer(http.StatusOK)
	within(t, g, 10*time.Second, "delivery of all", func() bool { return g.Count(event.Delivered) == 20 })
	if ids := headerOfEach(app, "Holdfast-Request-Id")[refused:]; !slices.IsSorted(ids) {
		t.Fatalf("they arrived as %v", ids)
	}
}

func TestRefusalsOfSingleEventsAreFinal(t *testing.T) {
	t.Run("between successes", func(t *testing.T) {
		g, app := start(t, "", "")
		failUnlessGood(app, http.StatusNotFound)
		for range 10 {
			g.AwaitState(g.Send("src", "unknown"), event.Dead)
			g.AwaitState(g.Send("src", "good"), event.Delivered)
		}
		if isDown(g) || g.Count(event.Dead) != 10 || len(app.Received()) != 20 {
			t.Fatalf("%d attempts; counts %v", len(app.Received()), g.Store.Totals())
		}
	})
	t.Run("a run of another status", func(t *testing.T) {
		g, app := start(t, "", "")
		app.Answer(http.StatusUnprocessableEntity)
		flood(t, g, 30, toApp)
		g.Await("their deaths", func() bool { return g.Count(event.Dead) == 30 })
	})
	t.Run("without a breaker", func(t *testing.T) {
		g, app := start(t, "breaker = false", "")
		app.Answer(http.StatusNotFound)
		flood(t, g, 30, toApp)
		g.Await("their deaths", func() bool { return g.Count(event.Dead) == 30 })
	})
	t.Run("a run that a success shows up", func(t *testing.T) {
		g, app := start(t, "", "")
		failUnlessGood(app, http.StatusNotFound)
		flood(t, g, 12, toApp)
		pass(t, g, 10*time.Second)
		g.Send("src", "good")
		within(t, g, 30*time.Second, "their deaths", func() bool { return g.Count(event.Dead) == 12 && g.Count(event.Delivered) == 1 })
	})
}

func TestNothingOverlapsAnAttemptThatTimedOut(t *testing.T) {
	slow(t)
	g, app := start(t, "timeout = '1s'", "")
	app.Handle(func(http.ResponseWriter, gatewaytest.Received) { <-app.Ended })
	check(t, g.Scheduler.Pause("app")) // so that all start before the first timeouts open the breaker
	flood(t, g, 8, toApp)
	check(t, g.Scheduler.Resume("app"))
	g.Await("the timeouts", func() bool { return g.Store.DestinationTotals("app").Waiting == 8 })
	app.Answer(http.StatusOK)
	g.Reconfigure(pipeline(app, "", "")) // so that a busy machine cannot time out again
	pass(t, g, 10*time.Second)           // neither a probe…
	good := g.Send("src", "")
	pass(t, g, 30*time.Second) // …nor the end of the outage brings them forward
	if n := g.Count(event.Delivered); n != 1 || g.Delivery(good).State != event.Delivered {
		t.Fatalf("%d were delivered within 40 s", n)
	}
	within(t, g, 40*time.Second, "retries", func() bool { return g.Count(event.Delivered) == 9 })
}
