package gateway_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/version"
	"holdfast/internal/webhook"
	"holdfast/scheduler/transport/envelope"
)

const steeredSource = `[sources.src]
provider = "none"
event_id = "header:X-Id"
event_type = "header:X-Type"
[connections.conn]
source = "src"
destination = "app"
transform = '{text: .body.text}'
[destinations.app]
forward_headers = ["x-tenant", "Digest"]
`

// steering is a request that would choose as much of a delivery as it can.
func steering() *webhook.Request {
	return &webhook.Request{Method: "PATCH", Path: "/in/src", Query: "title=x&p=acme", Body: []byte(`{"text":"hi"}`), Headers: headersOf(
		"X-Id", "e1", "X-Type", "paid", "X-Tenant", "t1", "X-Title", "x", "Priority", "urgent", "Idempotency-Key", "theirs",
		"User-Agent", "theirs", "Digest", "sha-256=x", "Accept-Encoding", "br", "Content-Type", "application/json; v=1")}
}

func TestTransformedRequestIsTheOperators(t *testing.T) {
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, steeredSource+urlKey(app.URL+"/topic?tags=a"))
	id := g.AwaitState(g.Post(steering()), event.Delivered).ID
	got := app.Received()[0]
	maps.DeleteFunc(got.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Holdfast-") })
	want := http.Header{
		"X-Id": {"e1"}, "X-Type": {"paid"}, "X-Tenant": {"t1"}, "Idempotency-Key": {id.String()},
		"User-Agent": {version.UserAgent()}, "Content-Type": {"application/json"}, "Content-Length": {"13"},
	}
	if got.Method != "POST" || got.Target != "/topic?tags=a" || !maps.EqualFunc(got.Header, want, slices.Equal) {
		t.Errorf("the destination got %s %s with %v", got.Method, got.Target, got.Header)
	}
}

func TestTransformedMessageIsTheOperators(t *testing.T) {
	url, stream := startStream(t)
	g := gatewaytest.Start(t, steeredSource+urlKey(url))
	g.AwaitState(g.Post(steering()), event.Delivered)
	msg, err := stream.GetMsg(t.Context(), 1)
	check(t, err)
	got, err := envelope.FromHeaders(msg.Header, msg.Data)
	check(t, err)
	if got.Method != "POST" || got.Query != "" || got.Headers.Get("X-Title") != "" || got.Headers.Get("X-Tenant") != "t1" || got.EventID != "e1" {
		t.Errorf("the stream got %+v", got)
	}
}

func TestTransformedBodyIsSignedInTheSendersSpelling(t *testing.T) {
	app := gatewaytest.NewApp(t)
	text := strings.Replace(providerPipeline(app, "standard-webhooks", oldSecret), "source = 'src'", "source = 'src'\ntransform = '{}'", 1)
	g := startAgo(t, 0, text)
	fromSvix := func() *webhook.Request {
		r := g.Event("src", nil)
		r.Headers = slices.DeleteFunc(r.Headers, func(h webhook.Header) bool { return strings.HasPrefix(h.Name, "webhook-") })
		return r
	}
	g.AwaitState(g.Post(fromSvix()), event.Delivered)
	g.Reconfigure(text + "secret = '" + newSecret + "'")
	g.AwaitState(g.Post(fromSvix()), event.Delivered)

	unsigned, signed := app.Received()[0].Header, http.Header{}
	if unsigned.Get("Svix-Id") == "" || unsigned.Get("Svix-Signature")+unsigned.Get("Svix-Timestamp") != "" {
		t.Errorf("without a secret of its own the destination got %v", unsigned)
	}
	for _, name := range []string{"Id", "Timestamp", "Signature"} {
		signed.Set("Webhook-"+name, app.Received()[1].Header.Get("Svix-"+name))
	}
	check(t, sdks["standard-webhooks"](newSecret, signed, []byte("{}")))
}

func TestSenderOverridesNothingThatTheOperatorWrote(t *testing.T) {
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, strings.Replace(providerPipeline(app, "none"), app.URL, app.URL+"/?room_id=1", 1)+"headers = { X-Room = '1' }")
	g.AwaitState(g.Post(&webhook.Request{
		Method: "PUT", Path: "/in/src", Query: "Room_ID=2&room.id=2&room_id[]=2&a=1;room_id=2&page=3",
		Headers: headersOf("X_Room", "2", "x-room", "2", "Idempotency-Key", "theirs"),
	}), event.Delivered)
	got := app.Received()[0]
	if got.Method != "PUT" || got.Target != "/?room_id=1&page=3" || got.Header.Get("Idempotency-Key") != "theirs" ||
		fmt.Sprint(got.Header["X-Room"], got.Header["X_room"]) != "[1] []" {
		t.Errorf("the destination got %+v", got)
	}
}

func TestEveryDeliveryHasAUserAgent(t *testing.T) {
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, "alerts.heartbeat = '1m'\nconnections.alerts = { source = 'holdfast', destination = 'app' }\n"+providerPipeline(app, "none"))
	for _, headers := range []webhook.Headers{nil, headersOf("User-Agent", ""), headersOf("user-agent", "theirs")} {
		g.AwaitState(g.Post(&webhook.Request{Method: "POST", Path: "/in/src", Headers: headers}), event.Delivered)
	}
	g.Run(time.Second, "a heartbeat", func() bool { return slices.Contains(headerOfEach(app, "Holdfast-Source"), "holdfast") })
	for _, r := range app.Received() {
		if agents := r.Header["User-Agent"]; len(agents) != 1 || agents[0] != "theirs" && !strings.HasPrefix(agents[0], "holdfast/") {
			t.Errorf("a delivery from %s has the User-Agent %q", r.Header.Get("Holdfast-Source"), agents)
		}
	}
	if !slices.Contains(headerOfEach(app, "User-Agent"), "theirs") {
		t.Error("the sender's own was replaced")
	}
}

func macOf(secret, text string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func TestSignURLIsSignedAsWritten(t *testing.T) {
	for _, c := range []struct{ own, signURL, inbound, want string }{
		{"/in", "https://App.example.com:443", "", "https://App.example.com:443"},
		{"/in", "https://app.example.com/sq", "a=1", "https://app.example.com/sq?a=1"},
		{"/in?key=k", "https://app.example.com/sq?shop=1", "key=x&shop=1&a=1", "https://app.example.com/sq?shop=1&a=1"},
	} {
		app := gatewaytest.NewApp(t)
		text := strings.Replace(providerPipeline(app, "square", oldSecret), app.URL, app.URL+c.own, 1)
		g := gatewaytest.Start(t, "public_url = 'https://hooks.example.com'\n"+text+"sign_url = '"+c.signURL+"'")
		hook, err := g.Config().Sources["src"].Verifier.Sample("/in/src?"+c.inbound, nil, "", g.Clock.Now())
		check(t, err)
		g.AwaitState(g.Post(hook), event.Delivered)
		if got := app.Received()[0]; got.Header.Get("X-Square-Hmacsha256-Signature") != base64.StdEncoding.EncodeToString(macOf(oldSecret, c.want+string(got.Body))) {
			t.Errorf("%+v is signed for another URL", c)
		}
	}
}

func linearBody(n int, at time.Time) string {
	return fmt.Sprintf(`{"type":"Issue", "data":{"n":%d,"webhookTimestamp":1},"webhookTimestamp": %d ,"a":1.0}`, n, at.UnixMilli())
}

func fromLinear(id, body string) *webhook.Request {
	return &webhook.Request{Method: "POST", Path: "/in/src", Body: []byte(body), Headers: headersOf(
		"Linear-Delivery", id, "Linear-Signature", hex.EncodeToString(macOf(oldSecret, body)), "Content-Type", "application/json")}
}

func TestLinearsRetriesAreTakenOnce(t *testing.T) {
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, providerPipeline(app, "linear", oldSecret))
	began := g.Clock.Now()
	want := func(state event.RequestState, id, body string) {
		t.Helper()
		_, stored, err := gatewaytest.Exchange(g.IngestURL(), gatewaytest.Wire(fromLinear(id, body)))
		check(t, err)
		if r, err := g.Store.Request(stored); err != nil || r.State != state {
			t.Fatalf("after %s, %s is %+v (%v), want %s", g.Clock.Now().Sub(began), id, r, err, state)
		}
	}
	want(event.Accepted, "seen", linearBody(0, began))
	for n, wait := range []time.Duration{time.Minute + 5*time.Second, time.Hour, 6 * time.Hour} {
		g.Clock.Advance(wait)
		want(event.Accepted, fmt.Sprint("missed", n), linearBody(1+n, began))
		for _, body := range []string{linearBody(0, began), linearBody(0, g.Clock.Now())} {
			want(event.Duplicate, "seen", body)
			want(event.Duplicate, "forged", body)
		}
	}
	want(event.Rejected, "early", linearBody(8, g.Clock.Now().Add(2*time.Minute)))
	want(event.Rejected, "late", linearBody(8, g.Clock.Now().Add(-9*time.Hour)))

	// Nothing older passes than deduplication would remember, or than the operator allows.
	for _, setting := range []string{"dedupe_window = '1h'", "dedupe_window = '0s'", "tolerance = '5m'"} {
		g.Reconfigure(strings.Replace(providerPipeline(app, "linear", oldSecret), "[connections", setting+"\n[connections", 1))
		want(event.Rejected, "forgotten", linearBody(9, g.Clock.Now().Add(-time.Hour)))
	}
}

func TestLinearsBodyChangesOnlyInItsTimestampAndOnlyWhenLate(t *testing.T) {
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, providerPipeline(app, "linear", oldSecret))
	original := linearBody(1, g.Clock.Now().Add(-time.Second))
	id := g.AwaitState(g.Post(fromLinear("a", original)), event.Delivered).ID
	g.Clock.Advance(24 * time.Hour)
	revive(t, g, id)
	g.AwaitAttempt(id, 2)
	for i, want := range []string{original, linearBody(1, g.Clock.Now())} {
		if got := app.Received()[i]; string(got.Body) != want || got.Header.Get("Linear-Signature") != hex.EncodeToString(macOf(oldSecret, want)) {
			t.Errorf("attempt %d has the body %s and the headers %v", i+1, got.Body, got.Header)
		}
	}
	if stored, err := g.Store.Load(id.Request, nil); err != nil || string(stored.Body) != original {
		t.Errorf("the store holds %+v, %v", stored, err)
	}
}

func TestRotationReachesSignaturesThatGoWithTheBody(t *testing.T) {
	for _, provider := range []string{"linear", "mailgun"} {
		for _, secret := range []string{oldSecret, newSecret} {
			// The application is a second gateway, which holds one of the secrets.
			app := gatewaytest.Start(t, fmt.Sprintf("sources.app = { provider = %q, secret = %q, path = '/' }", provider, secret))
			front := &gatewaytest.App{URL: app.IngestURL()}
			g := gatewaytest.Start(t, providerPipeline(front, provider, oldSecret))
			check(t, g.Scheduler.Pause("app"))
			g.Send("src", "")
			g.Reconfigure(providerPipeline(front, provider, newSecret, oldSecret))
			g.Send("src", "")
			check(t, g.Scheduler.Resume("app"))
			g.Run(5*time.Millisecond, "the backlog", func() bool { return g.Count(event.Pending) == 0 })
			if n := g.Count(event.Delivered); n != 2 {
				t.Errorf("%s: %d of 2 were delivered", provider, n)
			}
		}
	}
}
