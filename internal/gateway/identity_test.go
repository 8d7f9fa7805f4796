package gateway_test

import (
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
)

const (
	identitySecret = "c2VjcmV0LWZvci10ZXN0cw"
	orderSource    = "provider = 'none'\nevent_id = 'body:id'\nevent_type = 'body:type'\n"
)

// arrival is one request, with headers as name and value in turn, and what should become of it.
type arrival struct {
	want    event.RequestState
	body    string
	headers []string
}

func accepted(body string, headers ...string) arrival { return arrival{event.Accepted, body, headers} }
func duplicate(body string, headers ...string) arrival {
	return arrival{event.Duplicate, body, headers}
}
func conflicting(body string, headers ...string) arrival {
	return arrival{event.Conflicting, body, headers}
}

// request signs a for the source "src". An event ID that travels in a header is always the same.
func (a arrival) request(g *gatewaytest.Gateway) *webhook.Request {
	r := g.Event("src", []byte(a.body))
	for i, h := range r.Headers {
		if strings.HasPrefix(h.Value, "holdfast_test_") {
			r.Headers[i].Value = "one-id"
		}
	}
	sign := func(key []byte, text string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text + string(r.Body)))
		return mac.Sum(nil)
	}
	switch g.Config().Sources["src"].Provider { // these sign the ID
	case "standard-webhooks":
		key, _ := base64.RawStdEncoding.DecodeString(identitySecret)
		r.Headers.Set("webhook-signature", "v1,"+base64.StdEncoding.EncodeToString(sign(key, "one-id."+r.Headers.Get("webhook-timestamp")+".")))
	case "twitch":
		r.Headers.Set("Twitch-Eventsub-Message-Signature", fmt.Sprintf("sha256=%x", sign([]byte(identitySecret), "one-id"+r.Headers.Get("Twitch-Eventsub-Message-Timestamp"))))
	}
	for header := range slices.Chunk(a.headers, 2) {
		r.Headers.Set(header[0], header[1])
	}
	return r
}

func storedRequest(t *testing.T, g *gatewaytest.Gateway, id event.ID) *event.Request {
	t.Helper()
	r, err := g.Store.Request(id)
	check(t, err)
	return r
}

// expectArrivals posts each in turn, and returns the last as it was stored.
func expectArrivals(t *testing.T, g *gatewaytest.Gateway, arrivals ...arrival) (r *event.Request) {
	t.Helper()
	for i, a := range arrivals {
		if r = storedRequest(t, g, g.Post(a.request(g)).Request); r.State != a.want {
			t.Fatalf("request %d, %.100q %v, is %s %v, want %s", i, a.body, a.headers, r.State, r.Differences, a.want)
		}
	}
	return r
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func TestIdentityOfEachProvider(t *testing.T) {
	named := func(provider, more string) string {
		return fmt.Sprintf("provider = '%s'\nsecret = '%s'\n%s", provider, identitySecret, more)
	}
	// plain is for a provider that makes no copies. The body has a %d for its content.
	plain := func(body string) []arrival {
		return []arrival{accepted(fmt.Sprintf(body, 1)), duplicate(" " + fmt.Sprintf(body, 1)), conflicting(fmt.Sprintf(body, 2))}
	}
	stripe := func(more string) string { return `{"id":"evt_1","type":"charge.succeeded",` + more + `}` }
	mailgun := func(event, more string) string {
		return `{"event-data":{"id":"Ase7","timestamp":1521243339.87,"event":"` + event + `"` + more + `}}`
	}
	const form, hook = "application/x-www-form-urlencoded", "X-GitHub-Hook-ID"
	for name, c := range map[string]struct {
		source   string
		arrivals []arrival
	}{
		"an order's events": {orderSource, []arrival{
			accepted(`{"id":"o1","type":"created"}`), accepted(`{"id":"o1","type":"paid","sum":5}`), accepted(`{"id":"o1","type":"refunded"}`),
			duplicate(`{ "sum": 5.0, "type": "paid", "id": "o1" }`),
			duplicate(gzipped(`{"type":"paid","id":"o1","sum":5}`), "Content-Type", "application/json", "Content-Encoding", "gzip"),
			conflicting(`{"id":"o1","type":"paid","sum":6}`),
		}},
		"a form": {orderSource + "dedupe_ignore = ['try']", []arrival{
			accepted(`id=o1&type=paid&try=1`), duplicate(`type=paid&id=o1&try=2`), conflicting(`id=o1&type=paid&sum=1`),
		}},
		"ignored fields": {orderSource + "dedupe_ignore = ['sent.at', 'items.*.try']", []arrival{
			accepted(`{"id":1,"sent":{"at":1},"items":[{"try":1,"n":1}]}`),
			duplicate(`{"id":1,"sent":{"at":2},"items":[{"try":1,"n":1}]}`),
			duplicate(`{"id":1,"sent":{},"items":[{"try":2,"n":1}]}`),
			conflicting(`{"id":1,"sent":{"at":1},"items":[{"try":1,"n":2}]}`),
		}},
		"every field ignored": {orderSource + "dedupe_ignore = ['*']", []arrival{
			accepted(`{"id":1,"type":"a","n":1}`), duplicate(`{"id":1,"type":"a","n":2}`), accepted(`{"id":1,"type":"b","n":1}`),
		}},
		"a type in a header": {named("hmac", "header = 'X-Sig'\nevent_id = 'body:id'\nevent_type = 'header:X-Type'"), []arrival{
			accepted(`{"id":1}`, "X-Type", "created"), accepted(`{"id":1,"n":1}`, "X-Type", "paid"),
			conflicting(`{"id":1}`, "X-Type", "refunded"),
			conflicting(`{"id":1,"n":2}`, "X-Type", "paid"), conflicting(`{"id":1,"n":2}`, "X-Type", "voided"),
		}},
		"token": {named("token", "event_id = 'header:X-Id'"), plain(`{"n":%d}`)},
		"basic": {"provider = 'basic'\nsecret = 'a:b'\nevent_id = 'header:X-Id'", plain(`{"n":%d}`)},
		"stripe": {named("stripe", ""), []arrival{
			accepted(stripe(`"api_version":"2024","pending_webhooks":2,"data":1`)),
			duplicate(stripe(`"api_version":"2024","pending_webhooks":1,"data":1`)),
			accepted(stripe(`"api_version":"2025","pending_webhooks":2,"data":2`)),
			accepted(stripe(`"api_version":"2025","account":"acct_1","data":2`)),
			conflicting(stripe(`"api_version":"2024","pending_webhooks":2,"data":{"pending_webhooks":1}`)),
		}},
		"github": {named("github", ""), []arrival{
			accepted(`{"installation":{"id":1}}`, hook, "1"), accepted(`{"installation":{"id":2},"n":1}`, hook, "2"),
			accepted(`{"installation":{"id":3}}`, hook, "1"),
			duplicate(`{"installation":{"id":1}}`, hook, "3"),
			duplicate(`{"installation":{"id":1}}`, hook, "1", "X-GitHub-Event", "delete"),
			duplicate(`{"installation":{"id":1}}`, hook, "1", "Content-Encoding", "gzip"),
			duplicate(`payload=`+url.QueryEscape(`{"installation": {"id": 1}}`), hook, "4", "Content-Type", form),
			conflicting(`{"installation":{"id":1},"n":1}`, hook, "1"),
		}},
		"gitlab": {named("gitlab", ""), []arrival{
			accepted(`{"commits":[{"author":{"email":"a@example.com"}}]}`),
			duplicate(`{"commits":[{"author":{"email":"[REDACTED]"}}]}`), duplicate(`{"oversize":true}`),
			conflicting(`{"commits":[{"author":{"email":"b@example.com"}}]}`),
		}},
		"gitea":     {named("gitea", ""), plain(`{"n":%d}`)},
		"bitbucket": {named("bitbucket", ""), append(plain(`{"n":%d}`), accepted(`{"n":3}`, "X-Hook-UUID", "other"))},
		"shopify":   {named("shopify", ""), []arrival{accepted(`{"n":1}`), accepted(`{"n":2}`), duplicate(`{"n": 1}`)}},
		"telegram": {named("telegram", ""), []arrival{
			accepted(`{"update_id":1,"message":{"text":"a"}}`), accepted(`{"update_id":1,"message":{"text":"b"}}`),
		}},
		"slack": {named("slack", ""), append(plain(`{"event_id":"Ev1","api_app_id":"A1","n":%d}`),
			accepted(`{"event_id":"Ev1","api_app_id":"A2"}`), accepted(`{"event_id":"Ev1","api_app_id":"A2","team_id":"T2"}`))},
		"standard-webhooks": {named("standard-webhooks", ""), append(plain(`{"type":"a","n":%d}`), accepted(`{"type":"b"}`))},
		"twilio":            {named("twilio", ""), []arrival{accepted(`A=1&B=2`), duplicate(`B=2&A=1`), conflicting(`A=1&B=3`)}},
		"paddle": {named("paddle", ""), append(plain(`{"event_id":"e","notification_id":"n1","n":%d}`),
			duplicate(`{"event_id":"e","notification_id":"n2","n":1}`))},
		"linear": {named("linear", ""), append(plain(`{"type":"Issue","webhookId":"w1","n":%d}`), accepted(`{"type":"Issue","webhookId":"w2"}`))},
		"mailgun": {named("mailgun", ""), []arrival{
			accepted(mailgun("opened", "")), accepted(mailgun("clicked", "")), accepted(mailgun("unsubscribed", "")),
			accepted(mailgun("failed", `,"severity":"temporary"`)), accepted(mailgun("failed", `,"severity":"permanent"`)),
			conflicting(mailgun("opened", `,"recipient":"bob"`)),
			accepted(`{"event-data":{"id":"Ase7","timestamp":1621243339,"event":"opened"}}`),
		}},
		"square":    {named("square", ""), append(plain(`{"event_id":"e","n":%d}`), accepted(`{"event_id":"e"}`, "Square-Version", "2027-01-01"))},
		"typeform":  {named("typeform", ""), plain(`{"event_id":"e","n":%d}`)},
		"pagerduty": {named("pagerduty", ""), append(plain(`{"event":{"id":"e","n":%d}}`), accepted(`{"event":{"id":"e"}}`, "X-Webhook-Subscription", "P2"))},
		"twitch":    {named("twitch", ""), append(plain(`{"subscription":{"id":"s1"},"n":%d}`), accepted(`{"subscription":{"id":"s2"}}`))},
		"hubspot, with an ID": {named("hubspot", "event_id = 'body:0.eventId'"), append(plain(`[{"eventId":1,"attemptNumber":0,"n":%d}]`),
			duplicate(`[{"eventId":1,"attemptNumber":1,"n":1}]`))},
		"sentry, with an ID": {named("sentry", "event_id = 'body:id'"), append(plain(`{"id":1,"action":"created","n":%d}`),
			accepted(`{"id":1,"action":"resolved"}`))},
		"woocommerce, with an ID": {named("woocommerce", "event_id = 'body:id'"), append(plain(`{"id":1,"n":%d}`),
			accepted(`{"id":1}`, "X-WC-Webhook-Source", "https://other.example.com/"))},
	} {
		t.Run(name, func(t *testing.T) {
			app := gatewaytest.NewApp(t)
			g := gatewaytest.Start(t, "public_url = 'https://hooks.test'\n"+node(c.source, urlKey(app.URL), ""))
			expectArrivals(t, g, c.arrivals...)

			// The provider signs each again a little later, after a power cut.
			g.Await("delivery", func() bool { return g.Count(event.Pending) == 0 })
			check(t, g.Store.Sync())
			g.PowerCut()
			g.Clock.Advance(2e9)
			events := 0
			for _, a := range c.arrivals {
				if expectArrivals(t, g, duplicate(a.body, a.headers...)); a.want == event.Accepted {
					events++
				}
			}
			if got := len(app.Received()); got != events || g.Count(event.Delivered) != events || g.Count(event.Pending) > 0 {
				t.Errorf("the application got %d of %d events", got, events)
			}
		})
	}
}

func TestMailgunTokenStaysADuplicateWhateverItCarries(t *testing.T) {
	g := gatewaytest.Start(t, "[sources.src]\nprovider = 'mailgun'\nsecret = 'key'")
	r := g.Event("src", []byte(`{"event-data":{"id":"a","event":"opened"}}`))
	g.Post(r)
	for _, change := range [][2]string{{"opened", "clicked"}, {`"a"`, `"b"`}} {
		r.Body = bytes.Replace(r.Body, []byte(change[0]), []byte(change[1]), 1)
		if got := storedRequest(t, g, g.Post(r).Request); got.State != event.Duplicate {
			t.Errorf("%s is %s", r.Body, got.State)
		}
	}
	expectArrivals(t, g, accepted(`{"event-data":{"id":"b","event":"clicked"}}`))
}

func TestQueryStandsInForAnEmptyBody(t *testing.T) {
	g := gatewaytest.Start(t, "[sources.src]\nprovider = 'token'\nsecret = ['first-token', 'second-token']\nevent_id = 'header:X-Id'")
	for i, want := range []event.RequestState{event.Accepted, event.Duplicate, event.Conflicting} {
		query := []string{"user=1&token=first-token", "token=second-token&user=1", "user=2&token=first-token"}[i]
		r := &webhook.Request{Method: "DELETE", Path: "/in/src", Query: query, Headers: webhook.Headers{{Name: "X-Id", Value: "1"}}}
		if got := storedRequest(t, g, g.Post(r).Request); got.State != want {
			t.Errorf("?%s is %s", query, got.State)
		}
	}
}
