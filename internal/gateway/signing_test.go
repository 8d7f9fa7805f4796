package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stripe/stripe-go/v85"
	stripewebhook "github.com/stripe/stripe-go/v85/webhook"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
)

const (
	oldSecret = "whsec_b2xkLW9sZC1vbGQtb2xkLW9sZC1vbGQt"
	newSecret = "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXct"
)

// sdks check a delivery as an application does, against the real clock.
var sdks = map[string]func(secret string, header http.Header, body []byte) error{
	"stripe": func(secret string, header http.Header, body []byte) error {
		_, err := stripewebhook.ConstructEvent(body, header.Get("Stripe-Signature"), secret)
		return err
	},
	"standard-webhooks": func(secret string, header http.Header, body []byte) error {
		verifier, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return err
		}
		return verifier.Verify(body, header)
	},
}

const sdkEvent = `{"id":"evt_1","object":"event","api_version":"` + stripe.APIVersion + `","data":{"object":{}},"type":"invoice.paid"}`

// providerPipeline joins a source "src" with the given secrets to a destination "app".
func providerPipeline(app *gatewaytest.App, provider string, secrets ...string) string {
	source := fmt.Sprintf("provider = %q", provider)
	if len(secrets) > 0 {
		source += "\nsecret = ['" + strings.Join(secrets, "', '") + "']"
	}
	return fmt.Sprintf("[sources.src]\n%s\n[connections.conn]\nsource = 'src'\ndestination = 'app'\n[destinations.app]\nurl = %q\n", source, app.URL)
}

// startAgo starts a gateway whose clock is behind the real one, so that it catches up as it advances.
func startAgo(t *testing.T, behind time.Duration, text string) *gatewaytest.Gateway {
	g := gatewaytest.Start(t, text)
	g.Clock.Step(time.Since(g.Clock.Now()) - behind)
	return g
}

func verifyWithSDK(t *testing.T, app *gatewaytest.App, provider, secret string) {
	app.Handle(func(w http.ResponseWriter, r gatewaytest.Received) {
		if err := sdks[provider](secret, r.Header, r.Body); err != nil {
			t.Errorf("the SDK refuses attempt %s: %v", r.Header.Get("Holdfast-Attempt"), err)
			w.WriteHeader(http.StatusBadRequest)
		}
	})
}

func replayAndWait(t *testing.T, g *gatewaytest.Gateway, what wire.Submission) wire.Job {
	t.Helper()
	what.Kind, what.Rate = wire.Replay, new(float64)
	job, err := g.Ops.Submit(t.Context(), what)
	check(t, err)
	g.Run(time.Millisecond, "the replay", func() bool {
		job, err = g.Ops.Job(t.Context(), job.ID)
		check(t, err)
		return job.State.Finished()
	})
	return job
}

func TestOfficialSDKsAcceptDeliveryRetryAndReplay(t *testing.T) {
	const week = 7 * 24 * time.Hour
	for provider, sdk := range sdks {
		wantStale := func(t *testing.T, first gatewaytest.Received) {
			if sdk(oldSecret, first.Header, first.Body) == nil {
				t.Error("the SDK still accepts the first attempt, so it judges nothing")
			}
		}
		t.Run(provider+"/first delivery", func(t *testing.T) {
			app := gatewaytest.NewApp(t)
			g := startAgo(t, 0, providerPipeline(app, provider, oldSecret))
			verifyWithSDK(t, app, provider, oldSecret)
			g.AwaitState(g.Send("src", sdkEvent), event.Delivered)
		})
		t.Run(provider+"/retry an hour later", func(t *testing.T) {
			app := gatewaytest.NewApp(t)
			g := startAgo(t, time.Hour, providerPipeline(app, provider, oldSecret))
			app.Answer(http.StatusServiceUnavailable, "Retry-After", "3600")
			id := g.Send("src", sdkEvent)
			g.AwaitAttempt(id, 1)
			verifyWithSDK(t, app, provider, oldSecret)
			g.Clock.Advance(time.Hour)
			g.Run(5*time.Millisecond, "the retry", func() bool { return g.Delivery(id).State != event.Pending })
			if d := g.Delivery(id); d.State != event.Delivered || d.Last.Number != 2 {
				t.Errorf("the delivery is %+v", d)
			}
			wantStale(t, app.Received()[0])
		})
		t.Run(provider+"/replay a week later", func(t *testing.T) {
			app := gatewaytest.NewApp(t)
			g := startAgo(t, week, providerPipeline(app, provider, oldSecret))
			id := g.Send("src", sdkEvent)
			g.AwaitState(id, event.Delivered)
			verifyWithSDK(t, app, provider, oldSecret)
			g.Clock.Advance(week)
			job := replayAndWait(t, g, wire.Submission{IDs: []string{id.Request.String()}})
			if job.Delivered != 1 || len(app.Received()) != 2 {
				t.Errorf("after %d attempts the job is %+v", len(app.Received()), job)
			}
			wantStale(t, app.Received()[0])
		})
	}
}

func TestBacklogIsSignedAfterItsSecretHasGone(t *testing.T) {
	for provider := range sdks {
		t.Run(provider, func(t *testing.T) {
			app := gatewaytest.NewApp(t)
			g := startAgo(t, time.Hour, providerPipeline(app, provider, oldSecret))
			_, err := g.Ops.Pause(t.Context(), "app")
			check(t, err)
			hook := g.Event("src", []byte(sdkEvent))
			g.Reconfigure(providerPipeline(app, provider, newSecret, oldSecret))
			id := g.Post(hook)

			status, err := g.Ops.Status(t.Context())
			check(t, err)
			var matched []bool
			for _, source := range status.Sources {
				for _, secret := range source.Secrets {
					matched = append(matched, !secret.LastMatched.IsZero())
				}
			}
			if fmt.Sprint(matched) != "[false true]" {
				t.Errorf("the status says that the secrets have matched: %v", matched)
			}

			g.Reconfigure(providerPipeline(app, provider, newSecret))
			g.Clock.Advance(time.Hour)
			g.Restart()
			verifyWithSDK(t, app, provider, newSecret)
			_, err = g.Ops.Resume(t.Context(), "app")
			check(t, err)
			g.Run(time.Millisecond, "the backlog", func() bool { return g.Delivery(id).State == event.Delivered })
		})
	}
}

func TestWhatNobodyVerifiedIsNeverSigned(t *testing.T) {
	for name, destination := range map[string]string{
		"the source's secret":      "",
		"the destination's secret": "secret = '" + newSecret + "'",
		"standard-webhooks":        "sign = 'standard-webhooks'\nsecret = '" + newSecret + "'",
	} {
		t.Run(name, func(t *testing.T) {
			app := gatewaytest.NewApp(t)
			g := gatewaytest.Start(t, providerPipeline(app, "none"))
			_, err := g.Ops.Pause(t.Context(), "app")
			check(t, err)
			id := g.Post(&webhook.Request{Method: "POST", Path: "/in/src", Body: []byte(sdkEvent)})

			g.Reconfigure(providerPipeline(app, "stripe", oldSecret) + destination)
			_, err = g.Ops.Resume(t.Context(), "app")
			check(t, err)
			g.Run(time.Millisecond, "the backlog", func() bool { return g.Delivery(id).State == event.Delivered })
			replayAndWait(t, g, wire.Submission{IDs: []string{id.Request.String()}})
			g.AwaitState(g.Send("src", ""), event.Delivered)

			var signed []bool
			for _, r := range app.Received() {
				signed = append(signed, r.Header.Get("Stripe-Signature")+r.Header.Get("Webhook-Signature") != "")
			}
			if fmt.Sprint(signed) != "[false false true]" {
				t.Errorf("of the backlog, its replay and a verified event, these were signed: %v", signed)
			}
		})
	}
}
