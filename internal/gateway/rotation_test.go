package gateway_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
)

// backlogInRotation stores n events under each of the two secrets for a paused destination, and lists both.
func backlogInRotation(t *testing.T, app *gatewaytest.App, provider string, n int) *gatewaytest.Gateway {
	g := startAgo(t, 0, providerPipeline(app, provider, oldSecret))
	check(t, g.Scheduler.Pause("app"))
	for _, round := range []string{"before", "after"} {
		for i := range n {
			g.Send("src", fmt.Sprintf(`{"id":"evt_%s_%d",%s`, round, i, sdkEvent[len(`{"id":"evt_1",`):]))
		}
		g.Reconfigure(providerPipeline(app, provider, newSecret, oldSecret))
	}
	return g
}

func TestRotationKillsNothingThatAnSDKChecks(t *testing.T) {
	for provider := range sdks {
		for name, secret := range map[string]string{"old": oldSecret, "new": newSecret} {
			t.Run(provider+"/"+name, func(t *testing.T) {
				app := gatewaytest.NewApp(t)
				g := backlogInRotation(t, app, provider, 25)
				verifyWithSDK(t, app, provider, secret)
				check(t, g.Scheduler.Resume("app"))
				g.Await("the backlog", func() bool { return g.Count(event.Pending) == 0 })
				if n := g.Count(event.Delivered); n != 50 {
					t.Fatalf("%d of 50 were delivered", n)
				}
			})
		}
	}
}

// checkGitHubSignature answers refusal to what is not signed with secret.
func checkGitHubSignature(app *gatewaytest.App, secret string, refusal int) {
	app.Handle(func(w http.ResponseWriter, r gatewaytest.Received) {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(r.Body)
		if r.Header.Get("X-Hub-Signature-256") != "sha256="+hex.EncodeToString(mac.Sum(nil)) {
			w.WriteHeader(refusal)
		}
	})
}

func TestRotationFindsTheSecretWhereOneSignatureFits(t *testing.T) {
	slow(t)
	for _, refusal := range []int{400, 401, 403, 404, 422, 500} {
		for name, secret := range map[string]string{"old": oldSecret, "new": newSecret} {
			t.Run(fmt.Sprint(refusal, "/", name), func(t *testing.T) {
				app := gatewaytest.NewApp(t)
				g := backlogInRotation(t, app, "github", 50)
				checkGitHubSignature(app, secret, refusal)
				check(t, g.Scheduler.Resume("app"))
				g.Run(50*time.Millisecond, "the backlog", func() bool { return g.Count(event.Pending) == 0 })
				if n := g.Count(event.Delivered); n != 100 {
					t.Fatalf("%d of 100 were delivered", n)
				}
				next := g.Send("src", "")
				g.Run(50*time.Millisecond, "a later event", func() bool { return g.Delivery(next).State == event.Delivered })
				if n := g.Delivery(next).Last.Number; n != 1 {
					t.Fatalf("a later event took %d attempts", n)
				}
			})
		}
	}
}

func TestRefusalUnderEverySecretIsFinal(t *testing.T) {
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, providerPipeline(app, "github", newSecret, oldSecret, "third")+"rate = 1\nretry.max_attempts = 1")
	app.Answer(http.StatusBadRequest)
	id := g.AwaitAttempt(g.Send("src", ""), 1).ID
	g.Restart() // it does not start over
	g.Run(100*time.Millisecond, "its death", func() bool { return g.Delivery(id).State == event.Dead })
	signatures := headerOfEach(app, "X-Hub-Signature-256")
	if len(signatures) != 3 || signatures[0] == signatures[1] || signatures[1] == signatures[2] || signatures[0] == signatures[2] {
		t.Fatalf("the destination saw %v", signatures)
	}
}
