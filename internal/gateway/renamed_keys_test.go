package gateway_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
)

// namedSource is a source that keeps its path, secret and connection under any name.
func namedSource(app *gatewaytest.App, name, which, settings string) string {
	return fmt.Sprintf(`
sources.%[1]s = {provider = 'token', secret = 'secret-of-%[2]s', path = '/in/%[2]s', event_id = 'body:id', event_type = 'body:type'%[4]s}
destinations.%[2]s = {url = '%[3]s'}
connections.%[2]s = {source = '%[1]s', destination = '%[2]s'}
`, name, which, app.URL, settings)
}

func wantArrival(t *testing.T, g *gatewaytest.Gateway, source, body string, want event.RequestState) event.DeliveryID {
	t.Helper()
	id := g.Send(source, body)
	r, err := g.Store.Request(id.Request)
	if check(t, err); r.State != want {
		t.Errorf("%s to %s is %s, want %s", body, source, r.State, want)
	}
	g.Clock.Advance(time.Second)
	return id
}

func TestDedupeKeysStayWithTheSourceWhenItsNameIsReused(t *testing.T) {
	for name, renamed := range map[string]string{"reused": "legacy", "swapped": "b"} {
		t.Run(name, func(t *testing.T) {
			app := gatewaytest.NewApp(t)
			g := gatewaytest.Start(t, namedSource(app, "a", "one", "")+namedSource(app, "b", "two", ""))
			wantArrival(t, g, "a", `{"id":1}`, event.Accepted)
			wantArrival(t, g, "b", `{"id":2}`, event.Accepted)
			g.Reconfigure(namedSource(app, renamed, "one", "") + namedSource(app, "a", "two", ""))
			g.Clock.Advance(time.Second)
			for _, first := range []event.RequestState{event.Accepted, event.Duplicate} {
				wantArrival(t, g, "a", `{"id":1}`, first)
				wantArrival(t, g, "a", `{"id":2}`, event.Duplicate)
				wantArrival(t, g, renamed, `{"id":1}`, event.Duplicate)
				wantArrival(t, g, renamed, `{"id":2}`, first)
				g.Restart()
			}
		})
	}
}

func TestDedupeKeysAreSweptByTheirOwnersWindow(t *testing.T) {
	app := gatewaytest.NewApp(t)
	const retention, long, short = "storage.retention = '1h'\n", ", dedupe_window = '30d'", ", dedupe_window = '1h'"
	g := gatewaytest.Start(t, retention+namedSource(app, "a", "one", long))
	g.AwaitState(wantArrival(t, g, "a", `{"id":1}`, event.Accepted), event.Delivered)
	text := retention + namedSource(app, "legacy", "one", long) + namedSource(app, "a", "two", short)
	g.Reconfigure(text)
	g.Clock.Advance(time.Second)
	g.AwaitState(wantArrival(t, g, "a", `{"id":1}`, event.Accepted), event.Delivered)
	g.AwaitState(wantArrival(t, g, "a", `{"id":2}`, event.Accepted), event.Delivered)

	g.Clock.Advance(3 * time.Hour)
	_, err := g.Store.Sweep(t.Context(), time.Hour, math.MaxInt64)
	check(t, err)
	g.Run(time.Minute, "the new source's key to go", func() bool {
		ids, err := g.Store.ByEventID("2")
		return err == nil && len(ids) == 0
	})
	wantArrival(t, g, "legacy", `{"id":1}`, event.Duplicate)
}
