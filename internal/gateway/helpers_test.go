package gateway_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
	"holdfast/wal"
)

var check = gatewaytest.Check

// pipeline is a GitHub source "src" joined to a destination "app", with further settings for the last two.
func pipeline(app *gatewaytest.App, destination, connection string) string {
	return fmt.Sprintf(`
[sources.src]
provider = "github"
secret = "source-secret"

[destinations.app]
url = "%s/hooks"
%s

[connections.conn]
source = "src"
destination = "app"
%s
`, app.URL, destination, connection)
}

// upTo returns a configuration without the given table and those after it.
func upTo(text, table string) string {
	before, _, _ := strings.Cut(text, table)
	return before
}

func start(t *testing.T, destination, connection string) (*gatewaytest.Gateway, *gatewaytest.App) {
	t.Helper()
	app := gatewaytest.NewApp(t)
	return gatewaytest.Start(t, pipeline(app, destination, connection)), app
}

// flood stores n events on the given routes, quicker than sockets would.
func flood(t *testing.T, g *gatewaytest.Gateway, n int, routes ...event.Route) {
	t.Helper()
	const senders = 50
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for i := sender; i < n; i += senders {
				r := &event.Request{
					Request: webhook.Request{Method: "POST", Body: fmt.Appendf(nil, `{"n":%d}`, i)},
					State:   event.Accepted, Source: "src", ReceivedAt: g.Clock.Now(), Routes: routes,
				}
				if err := g.Store.Append(r, wal.Admission{}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	sending.Wait()
}

var toApp = event.Route{Connection: "conn", Destination: "app"}

// revive retries deliveries in one step, without a job to pace them.
func revive(t *testing.T, g *gatewaytest.Gateway, ids ...event.DeliveryID) {
	t.Helper()
	var tasks []event.Task
	for _, id := range ids {
		tasks = append(tasks, event.TaskFor(event.OpRetry, new(g.Delivery(id))))
	}
	check(t, g.Store.StepJob(wal.JobStep{
		Tasks: tasks, Routing: noObstacles{},
		Record: func(skips []event.Skip) []wal.Write {
			if slices.Max(skips) != "" {
				t.Errorf("the retries were skipped: %q", skips)
			}
			return nil
		},
	}))
}

type noObstacles struct{ event.Routing }

func (noObstacles) Obstacle(*event.Delivery) event.Skip { return "" }

// attemptsBegun is no less than the attempts that the first lane has started, whether or not app has heard of them.
func attemptsBegun(g *gatewaytest.Gateway, app *gatewaytest.App) int {
	return g.Scheduler.Lanes()[0].InFlight + len(app.Received())
}
