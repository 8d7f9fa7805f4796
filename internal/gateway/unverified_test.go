package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
)

func TestOnlyABasicSourceAsksForAPassword(t *testing.T) {
	for provider, asks := range map[string]bool{"basic": true, "token": false, "github": false} {
		g := gatewaytest.Start(t, providerPipeline(gatewaytest.NewApp(t), provider, "user:password"))
		answer, err := http.Post(g.IngestURL()+"/in/src", "text/plain", nil)
		check(t, err)
		check(t, answer.Body.Close())
		challenge := answer.Header.Get("WWW-Authenticate")
		if answer.StatusCode != http.StatusUnauthorized || strings.HasPrefix(challenge, "Basic realm=") != asks {
			t.Errorf("%s answers %d with the challenge %q", provider, answer.StatusCode, challenge)
		}
	}
}

func TestWrongTokenRecoveredUnderNoneIsNeverSigned(t *testing.T) {
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, providerPipeline(app, "token", "right"))
	_, err := g.Ops.Pause(t.Context(), "app")
	check(t, err)
	postRejected(t, g, &webhook.Request{Method: "POST", Path: "/in/src", Query: "token=guessed", Body: []byte(sdkEvent)})
	g.Reconfigure(providerPipeline(app, "none"))
	_, err = g.Ops.Submit(t.Context(), wire.Submission{Kind: wire.Replay, Filter: wire.Filter{State: wire.Rejected}})
	check(t, err)
	g.Await("its recovery", func() bool { return g.Count(event.Pending) == 1 })

	g.Reconfigure(providerPipeline(app, "stripe", oldSecret))
	_, err = g.Ops.Resume(t.Context(), "app")
	check(t, err)
	g.Await("the delivery", func() bool { return g.Count(event.Delivered) == 1 })
	if signature := app.Received()[0].Header.Get("Stripe-Signature"); signature != "" {
		t.Errorf("it was signed: %s", signature)
	}
}
