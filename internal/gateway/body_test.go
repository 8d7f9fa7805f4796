package gateway_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
)

const formType = "application/x-www-form-urlencoded"

// shop is an unsigned source with two connections: "all" takes everything, and "paid" has the given settings.
func shop(all, paid *gatewaytest.App, eventType, settings string) string {
	return fmt.Sprintf(`
[sources.shop]
provider = "none"
event_id = "body:id"
event_type = %q

[destinations.all]
url = %q
[destinations.paid]
url = %q

[connections.all]
source = "shop"
destination = "all"
[connections.paid]
source = "shop"
destination = "paid"
%s
`, eventType, all.URL, paid.URL, settings)
}

// toShop takes headers as name and value in turn.
func toShop(body string, headers ...string) *webhook.Request {
	r := &webhook.Request{Method: "POST", Path: "/in/shop", Body: []byte(body)}
	for i := 0; i < len(headers); i += 2 {
		r.Headers.Set(headers[i], headers[i+1])
	}
	return r
}

func gzipOf(text string) string { return string(fasthttp.AppendGzipBytes(nil, []byte(text))) }

// onPaid returns the delivery on the second connection.
func onPaid(first event.DeliveryID) event.DeliveryID { return first.Next() }

func TestEveryReaderAgreesOnABody(t *testing.T) {
	const hook = `{"id":"e1","type":"paid","name":"Zoë"}`
	for name, r := range map[string]*webhook.Request{
		"BOM":            toShop("\ufeff" + hook),
		"gzip":           toShop(gzipOf(hook), "Content-Encoding", "gzip"),
		"charset":        toShop(strings.Replace(hook, "ë", "\xeb", 1), "Content-Type", "application/json; charset=iso-8859-1"),
		"escapes":        toShop(`{"id":"e\u0031","type":"p\u0061id","name":"Zo\u00eb"}`),
		"repeated keys":  toShop(`{"id":"e0","type":"created",` + hook[1:]),
		"JSON as a form": toShop(hook, "Content-Type", formType),
		"form":           toShop("id=e1&type=paid&name=Zo%EB", "Content-Type", formType+"; charset=windows-1252"),
		"multipart": toShop("--B\r\nContent-Disposition: form-data; name=payload\r\n\r\n"+hook+"\r\n--B--\r\n",
			"Content-Type", "multipart/form-data; boundary=B"),
	} {
		t.Run(name, func(t *testing.T) {
			all, paid := gatewaytest.NewApp(t), gatewaytest.NewApp(t)
			g := gatewaytest.Start(t, shop(all, paid, "body:type", "events = ['paid']\ntransform = '.body | [.id, .type, .name]'"))
			id := g.Post(r)
			g.AwaitState(id, event.Delivered)
			g.AwaitState(onPaid(id), event.Delivered)
			if got := paid.Bodies()[0]; got != `["e1","paid","Zoë"]` {
				t.Errorf("jq saw %s", got)
			}
			if got := all.Received()[0]; all.Bodies()[0] != string(r.Body) || got.Header.Get("Content-Encoding") != r.Headers.Get("Content-Encoding") {
				t.Errorf("forwarded %q with %v", all.Bodies()[0], got.Header)
			}
			found, err := g.Ops.Requests(t.Context(), wire.List{Filter: wire.Filter{Contains: "Zoë"}})
			check(t, err)
			if len(found.Items) != 1 || found.Items[0].EventID != "e1" || found.Items[0].EventType != "paid" {
				t.Errorf("the search found %+v", found.Items)
			}
			if state, _ := requestState(t, g, g.Post(r)); state != event.Duplicate {
				t.Errorf("its repeat is %s", state)
			}
		})
	}
}

func TestATypeThatCannotBeReadIsDead(t *testing.T) {
	all, paid := gatewaytest.NewApp(t), gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, shop(all, paid, "body:type", "events = ['paid']"))
	const hook = `{"type":"paid"}`
	cases := map[string]*webhook.Request{
		"the body is not valid JSON (at byte 16)":           toShop(`{"type":"paid",}`),
		"the body is empty":                                 toShop(""),
		"the body is not valid gzip":                        toShop(hook, "Content-Encoding", "gzip"),
		`the body's Content-Encoding, "lzma", is not known`: toShop(hook, "Content-Encoding", "lzma"),
		`the body's charset, "klingon", is not known`:       toShop(hook, "Content-Type", "application/json; charset=klingon"),
		"the body is over 32 MiB once decoded":              toShop(strings.Repeat(gzipOf(strings.Repeat(" ", 1<<20)), 33), "Content-Encoding", "gzip"),
		`the body has no string or number at "type"`:        toShop(`{"kind":"paid"}`),
	}
	for why, r := range cases {
		id := g.Post(r)
		if d := g.Delivery(onPaid(id)); d.State != event.Dead || d.Cause != "events failed" || d.Detail != "the event's type cannot be read: "+why {
			t.Errorf("%s: %s, %s: %s", why, d.State, d.Cause, d.Detail)
		}
		g.AwaitState(id, event.Delivered)
		if bodies := all.Bodies(); bodies[len(bodies)-1] != string(r.Body) {
			t.Errorf("%s: the connection without events got other bytes", why)
		}
		tried, err := g.Ops.Try(t.Context(), wire.Try{Connection: "paid", RequestID: id.Request.String()})
		if check(t, err); tried.State != wire.Dead || !strings.HasSuffix(tried.Message, why) {
			t.Errorf("%s: try says %+v", why, tried)
		}
	}
	if d := g.Delivery(onPaid(g.Post(toShop(`{"type":"created"}`)))); d.State != event.Filtered {
		t.Errorf("another type is %s", d.State)
	}
	var metrics bytes.Buffer
	g.Monitor.WriteMetrics(&metrics)
	if want := fmt.Sprintf(`holdfast_deliveries_total{destination="paid",state="dead"} %d`, len(cases)); !strings.Contains(metrics.String(), want) {
		t.Errorf("no %s in\n%s", want, &metrics)
	}
	g.PowerCut()
	if dead := g.Count(event.Dead); dead != len(cases) || len(paid.Bodies()) > 0 {
		t.Errorf("after a power cut %d are dead, and %q were sent", dead, paid.Bodies())
	}
}

func TestRetryAndReplayReadTheTypeAfresh(t *testing.T) {
	for _, kind := range []wire.Kind{wire.Retry, wire.Replay} {
		t.Run(string(kind), func(t *testing.T) {
			all, paid := gatewaytest.NewApp(t), gatewaytest.NewApp(t)
			const settings = "events = ['paid']\ntransform = '.event_type'"
			g := gatewaytest.Start(t, shop(all, paid, "header:X-Type", settings))
			created := onPaid(g.Post(toShop(`{"type":"created"}`)))
			if d := g.Delivery(onPaid(g.Post(toShop(`{"type":"paid"}`)))); !strings.HasSuffix(d.Detail, "has no X-Type header") {
				t.Errorf("%s: %s", d.State, d.Detail)
			}
			sendAgain := func() {
				job, err := g.Ops.Submit(t.Context(), wire.Submission{Kind: kind, Filter: wire.Filter{State: wire.Dead}, Rate: new(float64)})
				check(t, err)
				g.Run(time.Millisecond, "the job", func() bool {
					job, err = g.Ops.Job(t.Context(), job.ID)
					check(t, err)
					return job.State.Finished()
				})
			}
			if sendAgain(); g.Count(event.Dead) != 2 || len(paid.Bodies()) > 0 {
				t.Fatalf("before the fix, %d are dead and %q were sent", g.Count(event.Dead), paid.Bodies())
			}
			g.Reconfigure(shop(all, paid, "body:type", settings))
			sendAgain()
			if got := paid.Bodies(); len(got) != 1 || got[0] != "paid" {
				t.Errorf("after the fix, %q were sent", got)
			}
			if d := g.Delivery(created); kind == wire.Retry && d.State != event.Filtered {
				t.Errorf("the type that events leaves out is %s", d.State)
			}
		})
	}
}

func TestReplayTakesWhatAWrongEventTypeFiltered(t *testing.T) {
	all, paid := gatewaytest.NewApp(t), gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, shop(all, paid, "body:object", "events = ['paid']"))
	id := onPaid(g.Post(toShop(`{"object":"event","type":"paid"}`)))
	g.AwaitState(id, event.Filtered)
	g.Reconfigure(shop(all, paid, "body:type", "events = ['paid']"))
	replayAndWait(t, g, wire.Submission{IDs: []string{id.String()}})
	if len(paid.Bodies()) != 1 {
		t.Errorf("%q were sent", paid.Bodies())
	}
}

func TestAFalseEncodingMakesNoNewEventOfASignedOne(t *testing.T) {
	g, _ := startShop(t, "provider = 'typeform'\nsecret = 'source-secret'")
	hook := g.Event("shop", nil)
	disguised := func(name, value string) *webhook.Request {
		r := *hook
		r.Headers = slices.Clone(r.Headers)
		r.Headers.Set(name, value)
		return &r
	}
	for i, c := range []struct {
		r    *webhook.Request
		want event.RequestState
	}{
		{disguised("Content-Encoding", "gzip"), event.Accepted},
		{hook, event.Accepted}, // the unreadable one has not taken its ID
		{disguised("Content-Encoding", "gzip"), event.Duplicate},
		{disguised("Content-Type", "application/json; charset=utf-16"), event.Duplicate},
	} {
		if state, _ := requestState(t, g, g.Post(c.r)); state != c.want {
			t.Errorf("request %d is %s, want %s", i+1, state, c.want)
		}
	}
}
