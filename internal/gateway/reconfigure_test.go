package gateway_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

// changes are the ways in which a new configuration takes effect.
var changes = map[string]func(g *gatewaytest.Gateway, text string){
	"reload":  (*gatewaytest.Gateway).Reconfigure,
	"restart": func(g *gatewaytest.Gateway, text string) { g.Write(text); g.Restart() },
	"reload, then a power cut": func(g *gatewaytest.Gateway, text string) {
		g.Reconfigure(text)
		g.PowerCut()
	},
}

func sendNumbered(g *gatewaytest.Gateway, source string, from, to int) (bodies []string) {
	for n := from; n < to; n++ {
		bodies = append(bodies, fmt.Sprintf(`{"n":%d}`, n))
		g.Send(source, bodies[len(bodies)-1])
	}
	return bodies
}

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }

func TestBacklogKeepsItsRulesWhenItsConnectionIsPointedElsewhere(t *testing.T) {
	const newRules = "filter = '.body.n % 2 == 0'\ntransform = '{new: .body.n}'"
	for name, change := range changes {
		for oldRules, passing := range map[string]int{"": 40, "filter = '.body.n < 30'": 30} {
			t.Run(name+"/"+oldRules, func(t *testing.T) {
				old, other := gatewaytest.NewApp(t), gatewaytest.NewApp(t)
				g := gatewaytest.Start(t, pipeline(old, "", oldRules))
				check(t, g.Scheduler.Pause("app"))
				bodies := sendNumbered(g, "src", 0, 40)
				change(g, strings.Replace(pipeline(old, "", newRules), `destination = "app"`, `destination = "other"`, 1)+
					fmt.Sprintf("[destinations.other]\nurl = %q\n", other.URL))
				sendNumbered(g, "src", 40, 42)
				check(t, g.Scheduler.Resume("app"))
				g.Await("the backlog", func() bool { return g.Count(event.Pending) == 0 })
				if got := sorted(old.Bodies()); !slices.Equal(got, sorted(bodies[:passing])) {
					t.Errorf("the old destination got %v", got)
				}
				if got := slices.Compact(other.Bodies()); !slices.Equal(got, []string{`{"new":40}`}) {
					t.Errorf("the new destination got %v", got)
				}
			})
		}
	}
}

func TestBacklogKeepsItsRulesWhenItsConnectionGetsAnotherSource(t *testing.T) {
	g, app := start(t, "", "")
	check(t, g.Scheduler.Pause("app"))
	bodies := sendNumbered(g, "src", 0, 5)
	g.Reconfigure(strings.Replace(pipeline(app, "", "filter = '.body.livemode'"), `source = "src"`, `source = "pay"`, 1) +
		"[sources.pay]\nprovider = 'stripe'\nsecret = 'whsec_other'")
	checkGitHubSignature(app, "source-secret", 400)
	check(t, g.Scheduler.Resume("app"))
	g.Await("the backlog", func() bool { return g.Count(event.Pending) == 0 })
	if g.Count(event.Delivered) != len(bodies) {
		t.Fatalf("the counts are %v", g.Store.Totals())
	}
}

// renamed is pipeline with its source under another name, and with further settings for it.
func renamed(text, name, settings string) string {
	text = strings.Replace(text, "[sources.src]", "[sources."+name+"]\n"+settings, 1)
	return strings.Replace(text, `source = "src"`, `source = "`+name+`"`, 1)
}

func TestBacklogFollowsARenamedSource(t *testing.T) {
	for name, change := range changes {
		for _, settings := range []string{`path = "/in/src"`, ""} {
			t.Run(name+"/"+settings, func(t *testing.T) {
				g, app := start(t, "", oneKey)
				checkGitHubSignature(app, "source-secret", 400)
				check(t, g.Scheduler.Pause("app"))
				bodies := sendNumbered(g, "src", 0, 5)
				change(g, renamed(pipeline(app, "", oneKey), "second", settings))
				bodies = append(bodies, sendNumbered(g, "second", 5, 10)...)
				change(g, renamed(pipeline(app, "", oneKey), "third", settings))
				bodies = append(bodies, sendNumbered(g, "third", 10, 15)...)
				check(t, g.Scheduler.Resume("app"))
				g.Await("the backlog", func() bool { return g.Count(event.Delivered) == 15 })
				if !slices.Equal(app.Bodies(), bodies) {
					t.Fatalf("the destination got %v", app.Bodies())
				}
			})
		}
	}
}

func TestHistoryFollowsARenamedSource(t *testing.T) {
	g, app := start(t, "", "")
	hook := g.Event("src", nil)
	delivered := g.AwaitState(g.Post(hook), event.Delivered).ID
	app.Answer(400)
	dead := g.AwaitState(g.Send("src", ""), event.Dead).ID
	g.Clock.Advance(time.Hour)
	g.Reconfigure(strings.Replace(renamed(pipeline(app, "", ""), "other", `path = "/in/src"`), "source-secret", "rotated", 1))
	g.Clock.Advance(time.Hour)
	checkGitHubSignature(app, "rotated", 400)

	repeat := g.Event("other", hook.Body)
	repeat.Headers.Set("X-GitHub-Delivery", hook.Headers.Get("X-GitHub-Delivery"))
	if state, _ := requestState(t, g, g.Post(repeat)); state != event.Duplicate {
		t.Errorf("the provider's repeat is %s", state)
	}
	replayOne(t, g, delivered.Request.String())
	_, err := g.Ops.Submit(t.Context(), wire.Submission{Kind: wire.Retry, IDs: []string{dead.String()}})
	check(t, err)
	g.AwaitState(dead, event.Delivered)
}

func TestSourcesMaySwapTheirNames(t *testing.T) {
	app := gatewaytest.NewApp(t)
	text := func(first, second string) string {
		return renamed(pipeline(app, "", ""), first, `path = "/first"`) +
			"[sources." + second + "]\nprovider = 'github'\nsecret = 'second-secret'\npath = '/second'"
	}
	g := gatewaytest.Start(t, text("a", "b"))
	checkGitHubSignature(app, "source-secret", 400)
	check(t, g.Scheduler.Pause("app"))
	g.Send("a", "")
	g.Clock.Advance(time.Second)
	g.Reconfigure(text("b", "a"))
	g.Clock.Advance(time.Second)
	g.Send("b", "")
	check(t, g.Scheduler.Resume("app"))
	g.Await("both", func() bool { return g.Count(event.Delivered) == 2 })
}

func TestHeldDeliveriesGiveTheirReasonAndAWayOut(t *testing.T) {
	for name, c := range map[string]struct {
		edit       []string // pairs of old and new text
		reason     string
		replayable bool
	}{
		"connection renamed": {[]string{"connections.conn", "connections.other"}, "connection conn has left", true},
		"destination renamed": {
			[]string{"destinations.app", "destinations.other", `destination = "app"`, `destination = "other"`}, "destination app has left", true,
		},
		"both renamed": {
			[]string{"connections.conn", "connections.other", "destinations.app", "destinations.other", `destination = "app"`, `destination = "other"`},
			"connection conn and destination app have left", true,
		},
		"source and connection renamed": {
			[]string{"connections.conn", "connections.other", "[sources.src]", "[sources.new]\npath = '/in/src'", `source = "src"`, `source = "new"`},
			"connection conn has left", true,
		},
		"source replaced by a stranger": {
			[]string{"sources.src", "sources.new", "source-secret", "another", `source = "src"`, `source = "new"`}, "source src has left", false,
		},
	} {
		hold := func(t *testing.T) (*gatewaytest.Gateway, *gatewaytest.App, wire.Trouble) {
			g, app := start(t, "", oneKey)
			check(t, g.Scheduler.Pause("app"))
			id := g.Send("src", `{}`)
			sendNumbered(g, "src", 1, 4)
			g.Reconfigure(strings.NewReplacer(c.edit...).Replace(pipeline(app, "", oneKey)))
			_ = g.Scheduler.Resume("app") // refused if it has left
			var status wire.Status
			g.Await("the hold", func() bool {
				status, _ = g.Ops.Status(t.Context())
				return status.Held == 4
			})
			i := slices.IndexFunc(status.Troubles, func(t wire.Trouble) bool { return t.Type == "delivery.held" })
			if i < 0 || !strings.Contains(status.Troubles[i].Text, c.reason) || (status.Troubles[i].Fix != nil) != c.replayable {
				t.Fatalf("the troubles are %+v", status.Troubles)
			}
			if d, err := g.Ops.Delivery(t.Context(), id.String()); err != nil || d.Hold == nil || !strings.Contains(d.Hold.Reason, c.reason) {
				t.Fatalf("the delivery is %+v, %v", d, err)
			}
			return g, app, status.Troubles[i]
		}
		t.Run(name+"/put back", func(t *testing.T) {
			g, app, _ := hold(t)
			g.Reconfigure(pipeline(app, "", oneKey))
			check(t, g.Scheduler.Resume("app"))
			wantArrivalOrder(t, g, app, 4)
		})
		if c.replayable {
			t.Run(name+"/replay", func(t *testing.T) {
				g, _, trouble := hold(t)
				if got := strings.Join(trouble.Fix, " "); got != "replay --state held --destination app" {
					t.Fatalf("the fix is %q", got)
				}
				job := replayAndWait(t, g, wire.Submission{Filter: wire.Filter{State: wire.Held, Destination: "app"}})
				if job.Delivered != 4 || g.Count(event.Pending) != 0 {
					t.Fatalf("the job is %+v, and the counts are %v", job, g.Store.Totals())
				}
			})
		}
	}
}

func TestReplayOfHeldDeliveriesKeepsTheirOrder(t *testing.T) {
	for range 5 {
		g, app := start(t, "", oneKey)
		check(t, g.Scheduler.Pause("app"))
		bodies := sendNumbered(g, "src", 0, 20)
		g.Await("their keys", func() bool { return g.Store.DestinationTotals("app").Waiting == 20 })
		g.Reconfigure(strings.NewReplacer("destinations.app", "destinations.other", `destination = "app"`, `destination = "other"`).Replace(pipeline(app, "", oneKey)))
		bodies = append(bodies, sendNumbered(g, "src", 20, 30)...)
		replayAndWait(t, g, wire.Submission{Filter: wire.Filter{State: wire.Held}})
		g.Await("the rest", func() bool { return g.Count(event.Delivered) == 30 })
		if !slices.Equal(app.Bodies(), bodies) {
			t.Fatalf("the destination got %v", app.Bodies())
		}
	}
}

func TestDeadLettersThatCannotBeRetriedAreOfferedAReplay(t *testing.T) {
	for _, edit := range [][]string{
		{"connections.conn", "connections.other"},
		{"destinations.app", "destinations.other", `destination = "app"`, `destination = "other"`},
		{"connections.conn", "connections.other", "destinations.app", "destinations.other", `destination = "app"`, `destination = "other"`},
	} {
		g, app := start(t, "", "")
		app.Answer(422)
		g.AwaitState(g.Send("src", ""), event.Dead)
		app.Answer(200)
		g.Reconfigure(strings.NewReplacer(edit...).Replace(pipeline(app, "", "")))
		status, err := g.Ops.Status(t.Context())
		check(t, err)
		i := slices.IndexFunc(status.Troubles, func(t wire.Trouble) bool { return t.Type == wire.DeliveryDead })
		if i < 0 || strings.Join(status.Troubles[i].Fix, " ") != "replay --state dead --destination app" {
			t.Fatalf("the troubles are %+v", status.Troubles)
		}
		if job := replayAndWait(t, g, wire.Submission{Filter: wire.Filter{State: wire.Dead, Destination: "app"}}); job.Delivered != 1 || g.Count(event.Dead) != 0 {
			t.Fatalf("after %v the job is %+v", edit, job)
		}
	}
}
