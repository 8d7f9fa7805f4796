package gateway_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
	"holdfast/wal"
)

const doorToken = "hush+hush/0123456789"

func headersOf(pairs ...string) (headers webhook.Headers) {
	for pair := range slices.Chunk(pairs, 2) {
		headers = append(headers, webhook.Header{Name: pair[0], Value: pair[1]})
	}
	return headers
}

// behindProxies returns a request whose token has been repeated in every way, and the headers that may be left of it.
func behindProxies(token string) (r *webhook.Request, left webhook.Headers) {
	query := "a=1&door=" + url.QueryEscape(token)
	target := "/in/src?" + query
	r = &webhook.Request{Method: "POST", Path: "/in/src", Query: query + "&was=" + url.QueryEscape(target), Headers: headersOf(
		"X-Original-Uri", target+"&b=2",
		"Referer", "https://hooks.example.com/in/src?%64oor="+token,
		"X-Kept", "a?b=c%20d",
		"X-Query", query,
		"X-Escaped", url.QueryEscape(url.QueryEscape(target)),
		"X-Lower-Case", strings.NewReplacer("h", "%68", "/", "%2f").Replace(token),
		"X-Json", `{"token":"`+strings.ReplaceAll(token, "/", `\/`)+`"}`,
	)}
	for _, before := range []string{"", "a", "ab"} {
		r.Headers = append(r.Headers, headersOf(
			"X-Base64", base64.StdEncoding.EncodeToString([]byte(before+token)),
			"X-Base64", base64.RawURLEncoding.EncodeToString([]byte(before+target+"&b=2")))...)
	}
	return r, headersOf("X-Original-Uri", "/in/src?a=1&b=2", "Referer", "https://hooks.example.com/in/src", "X-Kept", "a?b=c%20d")
}

func doorPipeline(app *gatewaytest.App, source, token string) string {
	return fmt.Sprintf(`sources.%[1]s = { provider = "token", query = "door", secret = %[2]q, path = "/in/src" }
destinations.app = { url = %[3]q, forward_headers = ["X-Original-Uri"] }
connections.conn = { source = %[1]q, destination = "app" }`, source, token, app.URL)
}

// asStored reads a request as the store's writer does, which hides nothing.
func asStored(t *testing.T, g *gatewaytest.Gateway, id event.ID) (r *event.Request) {
	check(t, g.Store.Inspect(func(raw wal.Snapshot) (err error) {
		r, err = raw.Request(id)
		return err
	}))
	r.Headers.Delete("Host")
	r.Headers.Delete("Content-Length")
	return r
}

func TestRepeatsOfATokenAreNeverStored(t *testing.T) {
	g := gatewaytest.Start(t, doorPipeline(gatewaytest.NewApp(t), "src", doorToken))
	for _, c := range []struct {
		method, token string
		status        int
	}{{"POST", doorToken, 200}, {"POST", "wrong+hush/9876543210", 401}, {"TRACE", doorToken, 405}} {
		sent, left := behindProxies(c.token)
		sent.Method = c.method
		status, id, err := gatewaytest.Exchange(g.IngestURL(), gatewaytest.Wire(sent))
		check(t, err)
		if r := asStored(t, g, id); status != c.status || r.Query != "a=1" || !slices.Equal(r.Headers, left) {
			t.Errorf("answered %d, want %d; stored %q and %q", status, c.status, r.Query, r.Headers)
		}
	}
}

func TestShortTokenIsKnownByItsName(t *testing.T) {
	g := gatewaytest.Start(t, doorPipeline(gatewaytest.NewApp(t), "src", "app"))
	id := g.Post(&webhook.Request{Method: "POST", Path: "/in/src", Query: "door=app", Headers: headersOf(
		"Content-Type", "application/json", "X-Original-Uri", "/in/src?door=app", "X-Next", "%2Fin%2Fsrc%3Fdoor%3Dapp")})
	if r := asStored(t, g, id.Request); !slices.Equal(r.Headers, headersOf("Content-Type", "application/json", "X-Original-Uri", "/in/src")) {
		t.Errorf("stored %q", r.Headers)
	}
}

func TestRepeatsThatAnEarlierVersionStoredGoNowhere(t *testing.T) {
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, doorPipeline(app, "src", doorToken))
	check(t, g.Scheduler.Pause("app"))
	sent, left := behindProxies(doorToken)
	sent.Query = "a=1"
	old := &event.Request{Request: *sent, State: event.Accepted, Source: "src", ReceivedAt: g.Clock.Now(), CredentialRemoved: true, Routes: []event.Route{toApp}}
	check(t, g.Store.Append(old, wal.Admission{}))
	g.Restart()
	check(t, g.Scheduler.Resume("app"))
	g.AwaitState(event.DeliveryID{Request: old.ID}, event.Delivered)
	got := app.Received()[0].Header
	for _, h := range sent.Headers {
		if got.Get(h.Name) != left.Get(h.Name) {
			t.Errorf("the destination got %s: %s", h.Name, got.Get(h.Name))
		}
	}

	for _, name := range []string{"src", "renamed"} {
		g.Reconfigure(doorPipeline(app, name, doorToken))
		export, err := g.Ops.Export(t.Context(), wire.Export{Credentials: true})
		check(t, err)
		var out bytes.Buffer
		check(t, export(t.Context(), &out))
		if text := out.String(); strings.Contains(text, "0123456789") || strings.Contains(text, "X-Base64") || !strings.Contains(text, "X-Kept") {
			t.Errorf("as %s the export holds %s", name, text)
		}
	}
}

func TestPathOfADestinationShowsOnlyKnownWords(t *testing.T) {
	for path, c := range map[string]struct{ shown, answer, kept string }{
		"/webhooks/stripe":       {"/webhooks/stripe", "Cannot POST /webhooks/stripe", "Cannot POST /webhooks/stripe"},
		"/services/T0/B0/a1b2c3": {"/services/…", "no /services/T0/B0/a1b2c3, no a1b2c3", "no [masked], no [masked]"},
		"/orders":                {"/…", `{"topic":"orders","error":"too many orders at /orders"}`, `{"topic":"[masked]","error":"too many orders at /[masked]"}`},
	} {
		app := gatewaytest.NewApp(t)
		app.Handle(func(w http.ResponseWriter, _ gatewaytest.Received) { fmt.Fprint(w, c.answer) })
		// The sender calls the path that the application had before Holdfast stood in front of it.
		g := gatewaytest.Start(t, fmt.Sprintf(`sources.src = { provider = "none", path = %q }
destinations.app.url = %q
connections.conn = { source = "src", destination = "app" }`, path, app.URL+path))
		id := g.AwaitState(g.Send("src", ""), event.Delivered).ID
		status, err := g.Ops.Status(t.Context())
		check(t, err)
		delivery, err := g.Ops.Delivery(t.Context(), id.String())
		check(t, err)
		request, err := g.Ops.Request(t.Context(), id.Request.String())
		check(t, err)
		if shown, kept := status.Destinations[0].URL, string(delivery.Attempts[0].Body); shown != app.URL+c.shown || kept != c.kept || request.Path != path {
			t.Errorf("%s shows as %s, its answer as %s, and the request's own path as %s", path, shown, kept, request.Path)
		}
	}
}
