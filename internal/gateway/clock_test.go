package gateway_test

import (
	"errors"
	"math"
	"net/http"
	"slices"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
	"holdfast/wal"
)

const (
	oneDay  = 24 * time.Hour
	oneYear = 365 * oneDay
)

// steps are the ways in which the wall clock can be set.
var steps = map[string]func(*gatewaytest.Gateway, time.Duration){
	"running": func(g *gatewaytest.Gateway, d time.Duration) { g.Clock.Step(d) },
	"stopped": func(g *gatewaytest.Gateway, d time.Duration) { g.RestartAfter(func() { g.Clock.Step(d) }) },
	"without power": func(g *gatewaytest.Gateway, d time.Duration) {
		disk := g.Disk.PowerCut(nil)
		g.Kill()
		g.Clock.Step(d)
		g.BootFrom(disk)
	},
}

// survivesRetention sweeps, and reports whether a request is still there.
func survivesRetention(t *testing.T, g *gatewaytest.Gateway, id event.DeliveryID) bool {
	t.Helper()
	_, err := g.Store.Sweep(t.Context(), g.Config().Storage.Retention, math.MaxInt64)
	check(t, err)
	_, err = g.Store.SweepEventKeys(func(string, time.Time) time.Duration { return g.Config().Sources["src"].DedupeWindow })
	check(t, err)
	_, err = g.Store.Request(id.Request)
	return !errors.Is(err, wal.ErrNotFound)
}

func listedTrouble(t *testing.T, g *gatewaytest.Gateway, troubleType string) (wire.Trouble, bool) {
	t.Helper()
	status, err := g.Ops.Status(t.Context())
	check(t, err)
	i := slices.IndexFunc(status.Troubles, func(trouble wire.Trouble) bool { return trouble.Type == troubleType })
	if i < 0 {
		return wire.Trouble{}, false
	}
	return status.Troubles[i], true
}

func receivedAround(t *testing.T, g *gatewaytest.Gateway, at time.Time) (ids []string) {
	t.Helper()
	page, err := g.Ops.Requests(t.Context(), wire.List{Filter: wire.Filter{
		Source: "src", Since: at.Add(-time.Second).Format(time.RFC3339), Until: at.Add(time.Second).Format(time.RFC3339),
	}})
	check(t, err)
	for _, r := range page.Items {
		ids = append(ids, r.ID)
	}
	return ids
}

func TestStepsRemoveNothingAndLeaveNoTrace(t *testing.T) {
	slow(t)
	for name, step := range steps {
		for _, by := range []time.Duration{oneYear, -oneYear, 40 * oneDay, -57 * oneYear} {
			t.Run(name+" "+by.String(), func(t *testing.T) {
				g, _ := start(t, "", "")
				hook, arrivals := g.Event("src", nil), map[event.DeliveryID]time.Time{}
				first := g.AwaitState(g.Post(hook), event.Delivered).ID
				arrivals[first] = g.Clock.Now()
				g.Monitor.RemovedEarly(1)
				g.Monitor.Look(t.Context())
				for _, d := range []time.Duration{by, -by, by, -by, by, -by} {
					g.Clock.Advance(10 * time.Second)
					step(g, d)
					g.Monitor.Look(t.Context())
					if !survivesRetention(t, g, first) {
						t.Fatalf("a step of %v removed the history", d)
					}
					if _, listed := listedTrouble(t, g, "history.removed"); !listed {
						t.Fatalf("a step of %v ended a trouble", d)
					}
					g.Clock.Advance(10 * time.Second)
					arrivals[g.AwaitState(g.Send("src", ""), event.Delivered).ID] = g.Clock.Now()
					g.Clock.Advance(10 * time.Second)
					if r, err := g.Store.Request(g.Post(hook).Request); err != nil || r.State != event.Duplicate {
						t.Fatalf("after a step of %v, a repeat is %+v, %v", d, r, err)
					}
				}
				for id, at := range arrivals {
					if found := receivedAround(t, g, at); !slices.Equal(found, []string{id.Request.String()}) {
						t.Errorf("at %v there is %v, want %s", at, found, id.Request)
					}
				}
				if off := g.Store.Wall(first.Request.Time()).Sub(arrivals[first]); off.Abs() > time.Minute { // a power cut takes the idle seconds before it
					t.Errorf("the first arrival is placed %v off", off)
				}

				g.Clock.Advance(g.Config().Storage.Retention - time.Hour)
				for id := range arrivals {
					if !survivesRetention(t, g, id) {
						t.Errorf("what arrived at %v went early", arrivals[id])
					}
				}
				if _, listed := listedTrouble(t, g, "history.removed"); listed {
					t.Error("the trouble does not lapse")
				}
				g.Clock.Advance(2 * time.Hour)
				for id := range arrivals {
					if survivesRetention(t, g, id) {
						t.Errorf("what arrived at %v outstays its retention", arrivals[id])
					}
				}
			})
		}
	}
}

func TestStepsKillNothing(t *testing.T) {
	for name, step := range steps {
		t.Run(name, func(t *testing.T) {
			g, app := start(t, "retry = {schedule = ['1h'], max_attempts = 3, max_age = '1d'}", "")
			app.Answer(http.StatusConflict)
			id := g.AwaitAttempt(g.Send("src", ""), 1).ID
			check(t, g.Store.Sync())
			for _, d := range []time.Duration{oneYear, -oneYear, oneYear, -oneYear, -oneYear, oneYear} {
				step(g, d)
				g.Run(time.Second, "any retry that is due", func() bool { return !g.Delivery(id).Due.Before(g.Store.Now()) || g.Count(event.Dead) > 0 })
				check(t, g.Store.Sync())
				if got := g.Delivery(id); got.State != event.Pending || got.Budget.Attempts != 1 {
					t.Fatalf("after a step of %v it is %s, with %d attempts spent: %s", d, got.State, got.Budget.Attempts, got.Detail)
				}
			}
			began := g.Clock.Uptime()
			g.Run(time.Minute, "its attempts to be spent", func() bool { return g.Count(event.Dead) == 1 })
			if d, took := g.Delivery(id), g.Clock.Uptime()-began; d.Budget.Attempts != 3 || took < 90*time.Minute {
				t.Fatalf("it died after %v and %d attempts", took, d.Budget.Attempts)
			}
		})
	}
}

func TestStepDuringAPauseNeitherSpendsNorStretchesMaxAge(t *testing.T) {
	g, app := start(t, "retry = {schedule = ['1h'], max_age = '3h'}", "")
	app.Answer(http.StatusConflict)
	id := g.AwaitAttempt(g.Send("src", ""), 1).ID
	check(t, g.Scheduler.Pause("app"))
	steps["stopped"](g, oneYear)
	check(t, g.Scheduler.Resume("app"))
	if d := g.AwaitAttempt(id, 2); d.State != event.Pending {
		t.Fatalf("it is %s: %s", d.State, d.Detail)
	}
	g.Clock.Advance(4 * time.Hour)
	g.AwaitState(id, event.Dead)
}

func TestRetryThatFellDueInAStopDoesNotWait(t *testing.T) {
	// Each is how far behind the clock is at the start, until it is set a minute later.
	for name, behind := range map[string]time.Duration{"right": 0, "stood still": oneDay, "1970": 57 * oneYear} {
		t.Run(name, func(t *testing.T) {
			g, app := start(t, "retry.schedule = ['6h']", "")
			app.Answer(http.StatusConflict)
			id := g.AwaitAttempt(g.Send("src", ""), 1).ID
			app.Answer(http.StatusOK)
			g.RestartAfter(func() { g.Clock.Step(oneDay - behind) })
			g.Clock.Advance(time.Minute)
			g.Clock.Step(behind)
			set := g.Clock.Uptime()
			g.Run(time.Second, "the retry", func() bool { return g.Delivery(id).State == event.Delivered || g.Clock.Uptime() > set+time.Hour })
			if g.Delivery(id).State != event.Delivered {
				t.Fatal("it still waits")
			}
		})
	}
}

func TestMachineThatIsSwitchedOffEveryDayExpiresItsHistory(t *testing.T) {
	slow(t)
	for name, behind := range map[string]time.Duration{"with a clock": 0, "without": 57 * oneYear} {
		t.Run(name, func(t *testing.T) {
			g, _ := start(t, "", "")
			id := g.AwaitState(g.Send("src", ""), event.Delivered).ID
			g.Clock.Advance(time.Second)
			g.Restart()
			days := 0
			for ; survivesRetention(t, g, id) && days < 100; days++ {
				steps["without power"](g, oneDay-behind)
				g.Clock.Step(behind)
				check(t, g.Store.Sync())
			}
			if want := int(g.Config().Storage.Retention/oneDay) + 2; days != want {
				t.Fatalf("it went after %d days, want %d", days, want)
			}
		})
	}
}
