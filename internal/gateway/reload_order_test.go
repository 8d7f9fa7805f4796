package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
)

const oneKey = `order_by = '"one"'`

func wantArrivalOrder(t *testing.T, g *gatewaytest.Gateway, app *gatewaytest.App, n int) {
	t.Helper()
	g.Await("the backlog", func() bool { return g.Count(event.Delivered) == n })
	ids := headerOfEach(app, "Holdfast-Request-Id")
	for i := 1; i < len(ids); i++ {
		if ids[i] <= ids[i-1] {
			t.Fatalf("attempt %d is for %s, after one for %s", i, ids[i], ids[i-1])
		}
	}
}

func TestOrderHoldsForTheBacklogOfAConnectionPointedElsewhere(t *testing.T) {
	slow(t)
	app := gatewaytest.NewApp(t)
	const slowAtFirst = `order_by = '[range(if .body.n < 50 then 30000 else 0 end)] | "one"'` + "\njq_timeout = '1m'"
	text := strings.Replace(pipeline(app, "concurrency = 256", slowAtFirst), `destination = "app"`, `destination = "other"`, 1)
	g := gatewaytest.Start(t, pipeline(app, "concurrency = 256", slowAtFirst))
	g.Reconfigure(text + fmt.Sprintf("[destinations.other]\nurl = %q\n", app.URL))
	check(t, g.Scheduler.Pause("app"))
	flood(t, g, 300, toApp)
	check(t, g.Scheduler.Resume("app"))
	wantArrivalOrder(t, g, app, 300)
}

func TestOrderHoldsWhenAConnectionReturnsWhileItsBacklogIsBeingHeld(t *testing.T) {
	for range 5 {
		app := gatewaytest.NewApp(t)
		whole := pipeline(app, "concurrency = 256", oneKey)
		g := gatewaytest.Start(t, upTo(whole, "[connections"))
		check(t, g.Scheduler.Pause("app"))
		flood(t, g, 300, toApp)
		g.Write(whole)
		check(t, g.Scheduler.Resume("app"))
		check(t, g.Reload())
		wantArrivalOrder(t, g, app, 300)
	}
}

func TestDeliveriesAreHeldWhileTheirDestinationIsGone(t *testing.T) {
	g, app := start(t, "", "")
	check(t, g.Scheduler.Pause("app"))
	flood(t, g, 600, toApp)
	whole := pipeline(app, "", "")
	g.Reconfigure(upTo(whole, "[destinations"))
	flood(t, g, 10, toApp) // as requests that were in flight during the reload
	g.Await("the hold", func() bool {
		return g.Store.DestinationTotals("app").HeldByConnection["conn"] == 610
	})
	g.Reconfigure(whole)
	check(t, g.Scheduler.Resume("app"))
	g.Await("the release", func() bool { return g.Count(event.Delivered) == 610 })
}
