package gateway_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/provider"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
)

func postRejected(t *testing.T, g *gatewaytest.Gateway, r *webhook.Request) event.ID {
	t.Helper()
	status, id, err := gatewaytest.Exchange(g.IngestURL(), gatewaytest.Wire(r))
	if err != nil || status != http.StatusUnauthorized {
		t.Fatalf("the request was answered %d, %v", status, err)
	}
	return id
}

func TestRejectedRequestsPassOnceTheSecretIsFixed(t *testing.T) {
	// A header's ID; a timestamp that has since gone stale; a token that was never stored.
	for _, name := range []string{"github", "stripe", "telegram"} {
		t.Run(name, func(t *testing.T) {
			app := gatewaytest.NewApp(t)
			g := gatewaytest.Start(t, providerPipeline(app, name, "mistyped"))
			signed := func(secret string) *webhook.Request {
				sender, err := provider.New(provider.Options{Provider: name, Secrets: []string{secret}})
				check(t, err)
				r, err := sender.Sample("/in/src", nil, "", g.Clock.Now())
				check(t, err)
				return r
			}
			lost, resent := signed("right"), signed("right")
			lostID := postRejected(t, g, lost)
			postRejected(t, g, lost)
			postRejected(t, g, resent)
			forgedID := postRejected(t, g, signed("guessed"))

			g.Reconfigure(providerPipeline(app, name, "right"))
			g.AwaitState(g.Post(resent), event.Delivered)
			g.Clock.Advance(time.Hour)
			for id, want := range map[event.ID]string{lostID: provider.CauseValid, forgedID: provider.CauseMismatch} {
				detail, err := g.Ops.Request(t.Context(), id.String())
				check(t, err)
				if len(detail.Diagnosis) != 1 || detail.Diagnosis[0].Code != want {
					t.Errorf("the diagnosis is %+v, want %s", detail.Diagnosis, want)
				}
			}

			rejected := wire.Submission{Filter: wire.Filter{State: "rejected"}}
			if job := replayAndWait(t, g, rejected); job.Delivered != 1 || job.Skipped != 2 || job.Failed != 1 {
				t.Errorf("the job is %+v", job)
			}
			rejected.Again = true
			if job := replayAndWait(t, g, rejected); job.Delivered != 0 || job.Failed != 1 {
				t.Errorf("the second job is %+v", job)
			}
			g.Await("the recovered event", func() bool { return g.Count(event.Pending) == 0 })
			if got := app.Bodies(); !slices.Equal(got, []string{string(resent.Body), string(lost.Body)}) {
				t.Errorf("the destination got %q", got)
			}
			if n := g.Store.SourceTotals("src").Duplicate; n != 2 {
				t.Errorf("%d requests are duplicates, want 2", n)
			}
		})
	}
}

func TestMailgunTokensAndDays(t *testing.T) {
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, providerPipeline(app, "mailgun", "key"))
	hook := func(at time.Time) *webhook.Request {
		return g.Event("src", fmt.Appendf(nil, `{"event-data":{"id":"same","event":"opened","timestamp":%d.5}}`, at.Unix()))
	}
	today, yesterday := g.Clock.Now(), g.Clock.Now().Add(-4*time.Hour)
	first := hook(today)
	otherPayload := *first
	otherPayload.Body = bytes.Replace(first.Body, []byte("same"), []byte("forged"), 1)

	var states []event.RequestState
	for _, r := range []*webhook.Request{first, hook(yesterday), hook(today), hook(yesterday), &otherPayload} {
		stored, err := g.Store.Request(g.Post(r).Request)
		check(t, err)
		states = append(states, stored.State)
		g.Restart()
	}
	if !slices.Equal(states, []event.RequestState{event.Accepted, event.Accepted, event.Duplicate, event.Duplicate, event.Duplicate}) {
		t.Errorf("the requests are %v", states)
	}
	if found, err := g.Store.ByEventID("same"); err != nil || len(found) != 2 {
		t.Errorf("the event ID finds %v, %v", found, err)
	}
}
