package gateway_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"holdfast/internal/testkit/gatewaytest"
)

func TestDeliveriesThatAwaitAConsumerFollowAReload(t *testing.T) {
	g := gatewaytest.Start(t, node(stripeSource, pullHome, ""))
	const events = 5
	for _, e := range numberedEvents(g, events) {
		g.Post(e)
	}
	g.AwaitCommits()
	g.Reconfigure(node(stripeSource, pullHome, `transform = '"redacted"'`))
	for leased := 0; leased < events; {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, g.IngestURL()+"/pull/out?max=10", nil)
		check(t, err)
		request.Header.Set("Authorization", "Bearer "+pullToken)
		answer, err := http.DefaultClient.Do(request)
		check(t, err)
		var batch struct{ Deliveries []struct{ Body []byte } }
		check(t, json.NewDecoder(answer.Body).Decode(&batch))
		check(t, answer.Body.Close())
		for _, d := range batch.Deliveries {
			if leased++; string(d.Body) != "redacted" {
				t.Errorf("leased %q", d.Body)
			}
		}
	}
}
