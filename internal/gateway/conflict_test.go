package gateway_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
	"holdfast/wal"
)

func paid(sum int) string { return fmt.Sprintf(`{"id":"o1","type":"paid","order":{"sum":%d}}`, sum) }

func startOrders(t *testing.T, more string) (*gatewaytest.Gateway, *gatewaytest.App) {
	app := gatewaytest.NewApp(t)
	return gatewaytest.Start(t, node(orderSource+more, urlKey(app.URL), "")), app
}

// decide runs a job to its end.
func decide(t *testing.T, g *gatewaytest.Gateway, sub wire.Submission) {
	t.Helper()
	job, err := g.Ops.Submit(t.Context(), sub)
	check(t, err)
	g.Run(10*time.Millisecond, "the job", func() bool {
		job, err = g.Ops.Job(t.Context(), job.ID)
		return err != nil || job.State == wire.JobDone
	})
	check(t, err)
}

func hasConflictTrouble(t *testing.T, g *gatewaytest.Gateway) bool {
	t.Helper()
	status, err := g.Ops.Status(t.Context())
	check(t, err)
	return slices.ContainsFunc(status.Troubles, func(tr wire.Trouble) bool { return tr.Type == "request.conflicting" && tr.Subject == "src" })
}

// removeFinished does what a short retention or a lack of space does.
func removeFinished(t *testing.T, g *gatewaytest.Gateway) {
	t.Helper()
	g.Await("delivery", func() bool { return g.Count(event.Pending) == 0 })
	g.Clock.Advance(time.Second)
	_, err := g.Store.Sweep(t.Context(), 0, math.MaxInt64)
	check(t, err)
}

func TestConflictIsHeldBackUntilSomeoneDecides(t *testing.T) {
	g, app := startOrders(t, "")
	first := expectArrivals(t, g, accepted(paid(1)))
	wanted, unwanted := expectArrivals(t, g, conflicting(paid(2))), expectArrivals(t, g, conflicting(paid(3)))

	trace, err := g.Ops.Trace(t.Context(), "o1")
	check(t, err)
	if c := trace.Requests[1].Conflict; len(trace.Requests) != 3 || c.With != first.ID.String() || fmt.Sprint(c.Differences) != "[order.sum]" {
		t.Errorf("the trace has %d requests, and says %+v", len(trace.Requests), c)
	}
	var metrics strings.Builder
	g.Monitor.WriteMetrics(&metrics)
	if !strings.Contains(metrics.String(), `source="src",state="conflicting"} 2`) {
		t.Errorf("the metrics are\n%s", &metrics)
	}
	preview, err := g.Ops.Preview(t.Context(), wire.Submission{Kind: wire.Replay, Filter: wire.Filter{Source: "src"}})
	if check(t, err); preview.LeftOut["conflicting"] != 2 {
		t.Errorf("a replay that does not ask for conflicts leaves out %v", preview.LeftOut)
	}

	removeFinished(t, g)
	check(t, g.Store.Sync())
	g.PowerCut()
	page, err := g.Ops.Requests(t.Context(), wire.List{Filter: wire.Filter{State: wire.Conflicting}})
	if check(t, err); len(page.Items) != 2 || !hasConflictTrouble(t, g) || requestsIn(g).Accepted != 0 {
		t.Fatalf("%d are listed, and the counts are %v", len(page.Items), g.Store.Totals())
	}

	decide(t, g, wire.Submission{Kind: wire.Discard, IDs: []string{unwanted.ID.String()}})
	decide(t, g, wire.Submission{Kind: wire.Replay, Filter: wire.Filter{State: wire.Conflicting}})
	if a, b := storedRequest(t, g, wanted.ID), storedRequest(t, g, unwanted.ID); a.State != event.Accepted || b.State != event.Duplicate || hasConflictTrouble(t, g) {
		t.Errorf("they have become %s and %s", a.State, b.State)
	}
	expectArrivals(t, g, duplicate(paid(1)), duplicate(paid(2)), duplicate(" "+paid(2)), duplicate(paid(3)))
	removeFinished(t, g)
	if got := app.Bodies(); !slices.Equal(got, []string{paid(1), paid(2)}) || len(storedRequests(t, g)) > 0 {
		t.Errorf("the application got %q, and the counts are %v", got, g.Store.Totals())
	}
}

func TestConflictRaisesAnAlert(t *testing.T) {
	app, pager := gatewaytest.NewApp(t), gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, node(orderSource, urlKey(app.URL), "")+
		"[destinations.pager]\n"+urlKey(pager.URL)+"[connections.alerts]\nsource = 'holdfast'\ndestination = 'pager'")
	expectArrivals(t, g, accepted(paid(1)), conflicting(paid(2)))
	g.Run(time.Second, "the alert", func() bool { return strings.Contains(fmt.Sprint(pager.Bodies()), "request.conflicting") })
}

func TestConcurrentCopiesMakeOneEventEach(t *testing.T) {
	g, app := startOrders(t, "dedupe_ignore = ['try']")
	var sending sync.WaitGroup
	for i := range 150 {
		// No two have the same bytes.
		body := fmt.Sprintf(`{"id":"o1","try":%d,%s}%*s`, i, []string{`"type":"created"`, `"type":"paid","n":1`, `"type":"paid","n":2`}[i%3], i, "")
		raw := gatewaytest.Wire(g.Event("src", []byte(body)))
		sending.Go(func() {
			if status, _, err := gatewaytest.Exchange(g.IngestURL(), raw); status != 200 {
				t.Errorf("answered %d, %v", status, err)
			}
		})
	}
	sending.Wait()
	g.Await("delivery", func() bool { return g.Count(event.Pending) == 0 })
	if len(app.Received()) != 2 || requestsIn(g).Conflicting != 1 || requestsIn(g).Duplicate != 147 {
		t.Errorf("the counts are %v", g.Store.Totals())
	}
}

func TestIdentityOutlastsTheOriginal(t *testing.T) {
	g := gatewaytest.Start(t, node(stripeSource, urlKey(gatewaytest.NewApp(t).URL), ""))
	event := func(version string, pending, sum int) string {
		return fmt.Sprintf(`{"id":"evt","api_version":%q,"data":%d,"pending_webhooks":%d,"type":"paid"}`, version, sum, pending)
	}
	first := expectArrivals(t, g, accepted(event("old", 10, 1)))
	if removeFinished(t, g); len(storedRequests(t, g)) > 0 {
		t.Fatal("the original is still there")
	}
	r := expectArrivals(t, g, duplicate(event("old", 10, 1)), duplicate(event("old", 9, 1)), accepted(event("new", 1, 1)), conflicting(event("old", 1, 2)))
	if r.Original != first.ID || r.Differences != nil {
		t.Errorf("it conflicts with %s in %v", r.Original, r.Differences)
	}
}

func TestConflictsDoNotProlongTheWindow(t *testing.T) {
	g, _ := startOrders(t, "dedupe_window = '1h'")
	expectArrivals(t, g, accepted(paid(1)))
	g.Clock.Advance(40 * time.Minute)
	expectArrivals(t, g, conflicting(paid(2)))
	g.Clock.Advance(40 * time.Minute)
	expectArrivals(t, g, duplicate(paid(2)), accepted(paid(3)))
}

func TestIgnoredFieldsApplyToEarlierRequests(t *testing.T) {
	g, app := startOrders(t, "")
	event := func(at, sum int) string { return fmt.Sprintf(`{"id":1,"at":%d,"sum":%d}`, at, sum) }
	expectArrivals(t, g, accepted(event(1, 1)), conflicting(event(2, 1)), conflicting(event(3, 2)))
	g.Reconfigure(node(orderSource+"dedupe_ignore = ['at']", urlKey(app.URL), ""))
	expectArrivals(t, g, duplicate(event(4, 1)), duplicate(event(5, 2)), conflicting(event(6, 3)))
}

func TestHundredsOfRequestsUnderOneID(t *testing.T) {
	slow(t)
	g, _ := startOrders(t, "")
	const each = 100
	typed := func(i int) string { return fmt.Sprintf(`{"id":"o1","type":"t%d"}`, i) }
	expectArrivals(t, g, accepted(paid(-1)))
	for i := range each {
		expectArrivals(t, g, accepted(typed(i)), conflicting(paid(i)))
	}
	g.Restart()
	for i := range each {
		expectArrivals(t, g, duplicate(typed(i)), duplicate(" "+typed(i)), duplicate(" "+paid(i)))
	}
	expectArrivals(t, g, duplicate(" "+paid(-1)))
	if ids, err := g.Store.ByEventID("o1"); len(ids) != 1+2*each {
		t.Errorf("the event ID finds %d requests, %v", len(ids), err)
	}
}

func TestLargeConflictIsDeliveredWhole(t *testing.T) {
	slow(t)
	g, app := startOrders(t, "")
	large := func(last string) string { return `{"id":1,"text":"` + strings.Repeat("x", 3<<20) + last + `"}` }
	r := expectArrivals(t, g, accepted(large("a")), duplicate(" "+large("a")), conflicting(large("b")))
	g.Await("delivery", func() bool { return g.Count(event.Pending) == 0 })
	decide(t, g, wire.Submission{Kind: wire.Replay, IDs: []string{r.ID.String()}})
	if !slices.Equal(app.Bodies(), []string{large("a"), large("b")}) {
		t.Errorf("the application got %.40q", app.Bodies())
	}
}

func TestClaimsOfFormat1StillCount(t *testing.T) {
	g, _ := startOrders(t, "")
	// A claim without marks, as that format made them.
	old := func(id, body string) {
		r := &event.Request{Request: webhook.Request{Method: "POST", Body: []byte(body)}, State: event.Accepted, Source: "src", EventID: id}
		check(t, g.Store.Append(r, wal.Admission{DedupeKeys: []string{id}}))
	}
	old("gone", `{"id":"gone"}`)
	removeFinished(t, g)
	old("o1", paid(1))
	expectArrivals(t, g, duplicate(`{"id":"gone"}`), duplicate(paid(1)), accepted(`{"id":"o1","type":"refunded"}`), conflicting(paid(2)))
}

func TestRelayKeepsEventsApart(t *testing.T) {
	edge, app := startEdge(t, node(orderSource, pullHome, "")), gatewaytest.NewApp(t)
	bodies := []string{`{"id":"o1","type":"created"}`, paid(1), `{"id":"o1","type":"refunded"}`, paid(2)}
	r := expectArrivals(t, edge.Gateway, accepted(bodies[0]), accepted(bodies[1]), accepted(bodies[2]), conflicting(bodies[3]))
	inner := gatewaytest.Start(t, node(orderSource+edge.pullKey(), urlKey(app.URL), "order_by = '.body.id'"))
	inner.Await("delivery", func() bool { return inner.Count(event.Delivered) == 3 })
	decide(t, edge.Gateway, wire.Submission{Kind: wire.Replay, IDs: []string{r.ID.String()}})
	inner.Await("the released conflict", func() bool { return inner.Count(event.Delivered) == 4 })
	if got := app.Bodies(); !slices.Equal(got, bodies) {
		t.Errorf("the application got %q", got)
	}
}

func TestStreamMergesOnlyTheSameEvent(t *testing.T) {
	url, stream := startStream(t)
	edge := func(more string) *gatewaytest.Gateway {
		return gatewaytest.Start(t, node(orderSource+"dedupe_ignore = ['try']\n"+more, urlKey(url), ""))
	}
	a, b, off, brief := edge(""), edge(""), edge("dedupe_window = 0"), edge("dedupe_window = '1s'")
	total := 0
	expect := func(what string, g *gatewaytest.Gateway, added int, arrivals ...arrival) {
		t.Helper()
		expectArrivals(t, g, arrivals...)
		g.Await("publishing", func() bool { return g.Count(event.Pending) == 0 })
		if got := streamBodies(t, g, stream); len(got) != total+added {
			t.Fatalf("after %s the stream holds %q", what, got)
		}
		total += added
	}
	expect("an order's events", a, 3, accepted(`{"id":"o1","type":"created","try":1}`), accepted(paid(1)), accepted(`{"id":"o1","type":"refunded"}`))
	expect("a retry at another node", b, 0, accepted(`{"id":"o1","type":"created","try":2}`))
	expect("other content at another node", b, 1, accepted(paid(2)))
	r := expectArrivals(t, a, conflicting(paid(3)))
	decide(t, a, wire.Submission{Kind: wire.Replay, IDs: []string{r.ID.String()}})
	expect("a released conflict", a, 1)
	expect("repeats with no window", off, 2, accepted(paid(1)), accepted(paid(1)))
	expect("an event", brief, 1, accepted(paid(4)))
	brief.Clock.Advance(2 * time.Second)
	expect("its repeat after the window", brief, 1, accepted(paid(4)))
}

func TestConcurrentConflictsAreEachKeptOnce(t *testing.T) {
	g, _ := startOrders(t, "")
	expectArrivals(t, g, accepted(paid(-1)))
	var events []*webhook.Request
	for i := range 300 {
		events = append(events, g.Event("src", []byte(paid(i/2)+strings.Repeat(" ", i%2))))
	}
	postAll(t, g.IngestURL, events)
	if requestsIn(g).Conflicting != 150 || requestsIn(g).Duplicate != 150 {
		t.Errorf("the counts are %v", g.Store.Totals())
	}
}
