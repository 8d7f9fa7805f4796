package gateway_test

import (
	"strings"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
	"holdfast/wal"
)

const endless = "filter = '0 | until(false; .)'\njq_timeout = '1h'\n"

func connection(name, settings string) string {
	return "\n[connections." + name + "]\nsource = 'src'\ndestination = 'app'\n" + settings + "\n"
}

func on(connection string) event.Route {
	return event.Route{Connection: connection, Destination: "app"}
}

func TestSlowExpressionDiesAtItsLimit(t *testing.T) {
	slow(t)
	g, _ := start(t, "", "filter = '.body.amount > 100'\njq_timeout = '200ms'")
	body := []byte(`{"amount":` + strings.Repeat("7", 3_000_000) + `}`)
	costly := g.Post(g.Event("src", body))
	g.AwaitState(g.Send("src", `{"amount":101}`), event.Delivered)
	const why = "ran for longer than the time limit of 200ms"
	if d := g.AwaitState(costly, event.Dead); d.Cause != "filter failed" || d.Detail != why {
		t.Errorf("it died of %q: %q", d.Cause, d.Detail)
	}
	tried, err := g.Ops.Try(t.Context(), wire.Try{Connection: "conn", RequestID: costly.Request.String()})
	if err != nil || tried.Message != why {
		t.Errorf("try says %q, %v", tried.Message, err)
	}
}

func TestStuckConnectionHoldsUpNoOtherOfItsDestination(t *testing.T) {
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, pipeline(app, "", endless)+connection("plain", "")+connection("shaped", "transform = '.body.n'"))
	flood(t, g, 5000, toApp) // more than a lane keeps in memory
	for round := range 2 {
		check(t, g.Scheduler.Pause("app"))
		flood(t, g, 10, toApp, on("plain"), on("shaped"))
		if round == 1 {
			g.Restart()
		}
		check(t, g.Scheduler.Resume("app"))
		g.Await("the others", func() bool { return g.Count(event.Delivered) == 20*(round+1) })
	}
}

// The first event keeps the router busy while the lane reads past the rest, queued and then retried.
func TestConnectionCatchesUpInOrderWithWhatTheLaneReadPast(t *testing.T) {
	slow(t)
	const n, slowFirst = 3000, `if .body.slow then last(range(3000000)) else 0 end`
	app := gatewaytest.NewApp(t)
	rules := "filter = '" + slowFirst + " | true'\njq_timeout = '1m'\n" + oneKey +
		"\ntransform = 'if (.body.n // 0) % 100 == 0 then .body else error(\"no\") end'"
	g := gatewaytest.Start(t, pipeline(app, "", rules)+connection("other", "filter = 'false'"))
	g.Send("src", `{"slow":true}`)
	flood(t, g, n, toApp, on("other"))
	wantArrivalOrder(t, g, app, 1+n/100)
	g.Await("the rest", func() bool { return g.Count(event.Pending) == 0 })

	g.Reconfigure(pipeline(app, "", "filter = '"+slowFirst+" | false'\njq_timeout = '1m'"))
	g.Send("src", `{"slow":true}`)
	dead, err := g.Store.DeliveryIDs(wal.DeliveryQuery{Destination: "app", Cause: "transform failed"}, wal.Span{}, n)
	check(t, err)
	revive(t, g, dead...)
	g.Await("the retries", func() bool { return g.Count(event.Pending) == 0 })
	if len(dead) != n-n/100 || g.Count(event.Dead) != 0 || len(app.Received()) != 1+n/100 {
		t.Errorf("%d were dead, %d still are, and %d were sent", len(dead), g.Count(event.Dead), len(app.Received()))
	}
}
