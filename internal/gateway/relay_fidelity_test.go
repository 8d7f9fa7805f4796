package gateway_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
)

func pullStatus(t *testing.T, g *gatewaytest.Gateway) wire.PullStatus {
	t.Helper()
	status, err := g.Ops.Status(t.Context())
	check(t, err)
	return *status.Sources[slices.IndexFunc(status.Sources, func(s wire.SourceStatus) bool { return s.Name == "src" })].Pull
}

// overEachRelay gives test an edge with the given settings, and the key with which another node pulls from it.
func overEachRelay(t *testing.T, source, connection string, test func(t *testing.T, edge *gatewaytest.Gateway, pullKey string)) {
	t.Run("pull", func(t *testing.T) {
		edge := startEdge(t, node(source, pullHome, connection))
		test(t, edge.Gateway, edge.pullKey())
	})
	t.Run("jetstream", func(t *testing.T) {
		url, _ := startStream(t)
		test(t, gatewaytest.Start(t, "public_url = 'https://edge.test'\n"+node(source, urlKey(url), connection)), "pull.url = '"+url+"'\n")
	})
}

func TestRelayHandsOverTheOriginalRequest(t *testing.T) {
	for name, settings := range map[string]string{
		"stripe": "secret = 'whsec_a'", "github": "secret = 'a'", "slack": "secret = 'a'", "mailgun": "secret = 'a'",
		"twilio": "secret = 'a'", "hubspot": "secret = 'a'", "square": "secret = 'a'", // these sign the URL
		"telegram": "secret = 'a'", "gitlab": "secret = 'a'", "basic": "secret = 'a:b'", "token": "secret = 'a'\nquery = 'key'",
		"hmac": "secret = 'a'\nheader = 'Authorization'", "none": "",
	} {
		source := fmt.Sprintf("provider = '%s'\n%s\n", name, settings)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			overEachRelay(t, source, "", func(t *testing.T, edge *gatewaytest.Gateway, pullKey string) {
				edge.Send("src", "")
				inner := gatewaytest.Start(t, "public_url = 'https://inner.test'\n")
				inner.Clock.Advance(48 * time.Hour)
				inner.Reconfigure("public_url = 'https://inner.test'\n[sources.src]\n" + source + pullKey)
				inner.Await("the request", func() bool { return len(storedRequests(t, inner)) > 0 })

				want, got := storedRequests(t, edge)[0], storedRequests(t, inner)[0]
				want.Headers.Delete("Host")
				want.Headers.Delete("Content-Length")
				if got.State != event.Accepted || !reflect.DeepEqual(got.Request, want.Request) || got.EventID != want.EventID ||
					got.CredentialRemoved != want.CredentialRemoved || !got.ArrivedAt().Equal(want.ReceivedAt) {
					t.Errorf("got  %+v\nwant %+v", *got, *want)
				}
			})
		})
	}
}

func TestRelayTakesNoSendersWordForTheEdges(t *testing.T) {
	overEachRelay(t, "provider = 'none'", "", func(t *testing.T, edge *gatewaytest.Gateway, pullKey string) {
		inner := gatewaytest.Start(t, "[sources.src]\nprovider = 'token'\nsecret = 'unknown-to-the-sender'\n"+pullKey)
		edge.Post(&webhook.Request{Method: "POST", Path: "/in/src", Body: []byte("{}"), Headers: webhook.Headers{
			{Name: "Holdfast-Credential-Removed", Value: "true"}, {Name: "holdfast-received-at", Value: "2001-01-01T00:00:00Z"},
			{Name: "Holdfast-Escaped", Value: "Holdfast-Credential-Removed=true"}, {Name: "Holdfast-Public-Url", Value: "https://other.test"},
			{Name: "Idempotency-Key", Value: "the-provider's"},
		}})
		inner.Await("the request", func() bool { return len(storedRequests(t, inner)) > 0 })
		got := storedRequests(t, inner)[0]
		if got.State != event.Rejected || got.CredentialRemoved || !got.ArrivedAt().Equal(gatewaytest.Epoch) || got.PublicURL != "https://edge.test" ||
			!slices.Equal(got.Headers, webhook.Headers{{Name: "Idempotency-Key", Value: "the-provider's"}}) {
			t.Errorf("got %+v", *got)
		}
	})
}

func TestRelayKeepsTheOrderOfEachKey(t *testing.T) {
	const byKey = "order_by = '.body.key'"
	overEachRelay(t, anonymousSource, byKey, func(t *testing.T, edge *gatewaytest.Gateway, pullKey string) {
		var sent []string
		for n := range 200 {
			sent = append(sent, fmt.Sprintf(`{"key":%d,"n":%d}`, n%5, n))
			edge.Send("src", sent[n])
		}
		app := gatewaytest.NewApp(t)
		inner := gatewaytest.Start(t, node(anonymousSource+pullKey, urlKey(app.URL), byKey))
		inner.Await("delivery", func() bool { return inner.Count(event.Delivered) == len(sent) })
		got := app.Bodies()
		for _, bodies := range [][]string{sent, got} {
			slices.SortStableFunc(bodies, func(a, b string) int { return strings.Compare(a[:8], b[:8]) })
		}
		if !slices.Equal(got, sent) {
			t.Errorf("by key, the application got %v", got)
		}
	})
}

func TestRelayPassesOnAReplay(t *testing.T) {
	overEachRelay(t, stripeSource, "", func(t *testing.T, edge *gatewaytest.Gateway, pullKey string) {
		inner := gatewaytest.Start(t, "[sources.src]\n"+stripeSource+pullKey)
		id := edge.Send("src", "")
		edge.AwaitState(id, event.Delivered)
		_, err := edge.Ops.Submit(t.Context(), wire.Submission{Kind: wire.Replay, IDs: []string{id.Request.String()}})
		check(t, err)
		edge.Run(10*time.Millisecond, "the replay", func() bool { return requestsIn(inner).Accepted == 2 })
	})
}

func TestRelayAcceptsAnEdgesOwnSignature(t *testing.T) {
	edge := startEdge(t, node(stripeSource, pullHome+"secret = 'whsec_inside'", ""))
	id := edge.Send("src", "")
	inner := gatewaytest.Start(t, "")
	edge.Clock.Advance(time.Hour)
	inner.Clock.Advance(time.Hour)
	inner.Reconfigure("[sources.src]\nprovider = 'stripe'\nsecret = 'whsec_inside'\n" + edge.pullKey())
	edge.AwaitState(id, event.Delivered)
}

func TestRelayCarriesAnyBytes(t *testing.T) {
	edge := startEdge(t, node(anonymousSource, pullHome, ""))
	var events []*webhook.Request
	for _, size := range []int{0, 1, 100 << 10, 300, 5<<20 + 1, 64 << 10} {
		body := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(body) // never fails
		events = append(events, edge.Event("src", body))
	}
	postAll(t, edge.IngestURL, events)
	inner := gatewaytest.Start(t, "[sources.src]\n"+anonymousSource+edge.pullKey())
	edge.Await("the edge to let go", func() bool { return edge.Count(event.Delivered) == len(events) })
	inner.PowerCut()
	var bodies []string
	for _, r := range storedRequests(t, inner) {
		bodies = append(bodies, string(r.Body))
	}
	expectEachOnce(t, "the inner log", bodies, events)
}
