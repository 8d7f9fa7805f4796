package monitor_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/phrase"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
	"holdfast/ui/api"
)

func listed(status wire.Status) (names []string) {
	for _, t := range status.Troubles {
		names = append(names, t.Type+" "+t.Subject)
	}
	slices.Sort(names)
	return names
}

// troubled wants exactly these troubles, each a type and a subject, and returns their texts.
func (r *rig) troubled(want ...string) (texts string) {
	r.t.Helper()
	r.AwaitCommits()
	status := r.status()
	if got := listed(status); status.Troubles == nil || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		r.t.Fatalf("at %s the troubles are %+v, want %q", r.Clock.Uptime(), status.Troubles, want)
	}
	for _, a := range status.Alerts {
		if !status.Troubled(a.Type, a.Subject) {
			r.t.Errorf("the alert %+v has no trouble", a)
		}
	}
	for _, t := range status.Troubles {
		texts += t.Text + "\n"
	}
	return texts
}

func (r *rig) says(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Errorf("%q lacks %q", text, part)
		}
	}
}

func (r *rig) lane() wire.DestinationStatus { return r.status().Destinations[0] }

func TestHeadlineAndTableAgreeBetweenLooks(t *testing.T) {
	r := start(t, "", "")
	r.troubled()
	r.app.Answer(422)
	r.AwaitState(r.Send("src", ""), event.Dead)
	r.expect(0, "delivery.dead app")
	r.AwaitState(r.Send("src", ""), event.Dead)
	r.says(r.troubled("delivery.dead app"), "has 2 dead letters")
	r.says(r.status().Alerts[0].Text, "has 2 dead letters")
	r.says(r.scrape(), `holdfast_troubles{severity="critical",subject="app",type="delivery.dead"} 1`)
}

func TestEachCauseOfDeathHasItsCountAndStart(t *testing.T) {
	r := start(t, "", "")
	var want []wire.CauseCount
	for _, c := range []struct{ status, count int }{{422, 12}, {400, 7}} {
		want = append(want, wire.CauseCount{Cause: fmt.Sprint("HTTP ", c.status), Count: int64(c.count), Since: r.Clock.Now()})
		r.app.Answer(c.status)
		for range c.count {
			r.AwaitState(r.Send("src", ""), event.Dead)
			r.after(time.Minute)
		}
	}
	check(t, r.Scheduler.Pause("app"))
	r.Restart()
	r.says(r.troubled("delivery.dead app", "destination.paused app"), "12 of HTTP 422 since 4 Jan 03:00 UTC; 7 of HTTP 400 since 4 Jan 03:12 UTC")
	same := func(a, b wire.CauseCount) bool {
		return a.Cause == b.Cause && a.Count == b.Count && a.Since.Equal(b.Since)
	}
	if got := r.lane().DeadCauses; !slices.EqualFunc(got, want, same) {
		t.Errorf("the causes are %+v", got)
	}
}

func TestOutageAndLastSuccessOutliveTheProcess(t *testing.T) {
	for name, restart := range map[string]func(*rig){
		"restart":   func(r *rig) { r.Restart() },
		"power cut": func(r *rig) { r.after(0); r.PowerCut() },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "", "retry.schedule = ['1h']")
			if got := r.lane(); got.State != wire.LaneOK || got.Condition() != wire.LaneUntried {
				t.Errorf("before any attempt: %+v", got)
			}
			r.AwaitState(r.Send("src", ""), event.Delivered)
			r.after(time.Minute)
			r.app.Answer(503)
			for range 8 {
				r.Send("src", "")
			}
			r.Run(10*time.Millisecond, "the breaker", func() bool { return r.lane().State == wire.LaneDown })
			r.AwaitCommits()
			before := r.lane()
			for range 2 {
				restart(r)
				r.Clock.Advance(time.Second)
				got := r.lane()
				if got.State != wire.LaneDown || !got.DownSince.Equal(before.DownSince) || !got.LastSuccess.Equal(gatewaytest.Epoch) || got.LastCause != "HTTP 503" {
					t.Fatalf("it was %+v, and is %+v", before, got)
				}
				r.says(r.troubled("destination.down app"), "since 4 Jan 03:01 UTC")
			}
			r.app.Answer(200)
			r.Run(time.Minute, "the deliveries", func() bool { return r.Count(event.Pending) == 0 })
			r.troubled()
			restart(r)
			if r.troubled(); r.lane().Condition() != wire.LaneOK {
				t.Errorf("after the outage: %+v", r.lane())
			}
		})
	}
}

func TestPowerCutBeforeAnyLookLosesNoAttempt(t *testing.T) {
	r := start(t, "", "retry.schedule = ['1h']")
	r.after(0)
	r.AwaitState(r.Send("src", ""), event.Delivered)
	r.Clock.Advance(time.Second)
	r.app.Answer(503)
	r.AwaitAttempt(r.Send("src", ""), 1)
	check(t, r.Store.Sync())
	r.PowerCut()
	if got := r.lane(); got.State != wire.LaneFailing || !got.LastSuccess.Equal(gatewaytest.Epoch) {
		t.Errorf("the lane is %+v", got)
	}
	r.troubled("destination.failing app")
}

func TestOutageEndsWithTheURL(t *testing.T) {
	r := start(t, "", "")
	r.app.Answer(503)
	var ids []event.DeliveryID
	for range 8 {
		ids = append(ids, r.Send("src", ""))
	}
	r.Run(10*time.Millisecond, "the breaker", func() bool { return r.lane().State == wire.LaneDown })
	for _, id := range ids {
		r.submit(wire.Discard, id)
	}
	r.Run(10*time.Millisecond, "the discards", func() bool { return r.Count(event.Pending) == 0 })
	r.Restart()
	r.says(r.troubled("destination.failing app"), "has not been reached since")
	r.Reconfigure(pipeline(gatewaytest.NewApp(t), "", ""))
	r.troubled()
}

func TestDeliveryThatFailsWhileOthersSucceed(t *testing.T) {
	r := start(t, "", "retry.schedule = ['1m']\nretry.max_age = '12m'")
	r.app.Handle(func(w http.ResponseWriter, got gatewaytest.Received) {
		if string(got.Body) == `"poison"` {
			w.WriteHeader(500)
		}
	})
	poison := r.Send("src", `"poison"`)
	failUntil := func(d time.Duration) {
		for attempt := r.AwaitAttempt(poison, 1); r.Clock.Uptime() < d; attempt = r.AwaitAttempt(poison, attempt.Last.Number+1) {
			r.Clock.Advance(80 * time.Second)
		}
		r.Clock.Advance(time.Millisecond)
		r.AwaitState(r.Send("src", ""), event.Delivered)
		r.after(0)
	}
	failUntil(2 * time.Minute)
	r.says(r.troubled("delivery.retrying app"), poison.String(), "HTTP 500")
	failUntil(9 * time.Minute)
	r.troubled("delivery.expiring app")
	if got := r.alerts(); !slices.Contains(got, "delivery.expiring app") {
		t.Errorf("the alerts are %q", got)
	}
	r.submit(wire.Discard, poison)
	r.Run(time.Millisecond, "the discard", func() bool { return r.Count(event.Pending) == 0 })
	r.troubled()
}

func TestDeliveriesThatNoConsumerPulls(t *testing.T) {
	r := &rig{t: t, Gateway: gatewaytest.Start(t, `
sources.src = {provider = "github", secret = "s"}
destinations.home = {pull = true, token = "a-long-enough-token-for-the-consumer"}
connections.conn = {source = "src", destination = "home"}
`)}
	r.troubled()
	r.Send("src", "")
	r.says(r.troubled("destination.down home"), "No consumer", "1 delivery is waiting")
	r.expect(time.Minute)
}

func TestAlertThatCannotBeDelivered(t *testing.T) {
	for _, status := range []int{400, 503} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			r := start(t, "", "retry.schedule = ['1h']"+alertsTo("app"))
			r.app.Answer(status)
			r.Reconfigure(pipeline(r.app, "", "[alerts]\nheartbeat = '1h'"+alertsTo("app")))
			r.expect(0, "heartbeat holdfast")
			r.Await("the failure", func() bool { return r.lane().Failing > 0 })
			r.expect(0)
			r.says(r.troubled("alert.undelivered app"), fmt.Sprint("HTTP ", status))
		})
	}
}

func TestRejectionsThatMayHaveCostAnEvent(t *testing.T) {
	r := start(t, "max_body = '64KiB'", "")
	r.AwaitState(r.Send("src", ""), event.Delivered)
	r.refused("")
	r.answered([]byte("DELETE /in/src HTTP/1.1\r\nHost: x\r\n\r\n"), 405)
	r.answered([]byte("GET /wp-login.php HTTP/1.1\r\nHost: x\r\n\r\n"), 404)
	r.troubled()

	r.refused(wrongSignature)
	r.AwaitState(r.Send("src", ""), event.Delivered)
	r.expect(time.Hour)
	r.PowerCut()
	r.says(r.troubled("request.rejected src"), "1 request", "signature mismatch")
	r.after(23 * time.Hour)
	r.troubled()

	r.answered([]byte("POST /in/src HTTP/1.1\r\nHost: x\r\nContent-Length: 100000\r\n\r\n"), 413)
	r.says(r.troubled("request.rejected src"), "body too large")
}

func TestProviderOutsideAllowFrom(t *testing.T) {
	r := start(t, "", "")
	r.AwaitState(r.Send("src", ""), event.Delivered)
	r.Reconfigure(pipeline(r.app, "allow_from = ['192.0.2.0/24']", ""))
	r.answered([]byte("POST /in/src HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\n\r\n"), 403)
	r.troubled()
	_, id, err := gatewaytest.Exchange(r.IngestURL(), gatewaytest.Wire(r.Event("src", nil)))
	check(t, err)
	r.troubled("request.rejected src")

	r.Reconfigure(pipeline(r.app, "", ""))
	_, err = r.Ingest.Recover(id)
	check(t, err)
	r.troubled()
}

func TestQuarantineThatDropsARequest(t *testing.T) {
	r := start(t, "", "[storage]\nquarantine = '1MiB'")
	raw := gatewaytest.Wire(r.Event("src", make([]byte, 600<<10)))
	r.Reconfigure(strings.Replace(pipeline(r.app, "", "[storage]\nquarantine = '1MiB'"), "source-secret", "mistyped", 1))
	r.answered(raw, 401)
	r.troubled("request.rejected src", "quarantine.dropped src")
	r.expect(0, "quarantine.dropped src")
}

func TestPast503sAreListedForADay(t *testing.T) {
	r := start(t, "", "")
	r.Store.StopIntake(errors.New("broken"))
	r.troubled("ingest.unavailable ingest")
	r.answered(gatewaytest.Wire(r.Event("src", nil)), 503)
	r.Store.StopIntake(nil)
	r.expect(0, "ingest.unavailable ingest")
	r.after(time.Minute)
	r.PowerCut()
	r.says(r.troubled("request.turned_away ingest"), "503 to 1 request", phrase.Moment(gatewaytest.Epoch))
	r.after(24 * time.Hour)
	r.troubled()
}

func TestRefusedReload(t *testing.T) {
	r := start(t, "", "")
	for name, mend := range map[string]func(){"reload": func() { check(t, r.Reload()) }, "restart": r.Restart} {
		r.Write(pipeline(r.app, "", "timeuot = '1s'"))
		if r.Reload() == nil {
			t.Fatal("it was reloaded")
		}
		r.says(r.troubled("reload.refused configuration"), "timeuot")
		r.after(0)
		r.expect(5*time.Minute, "reload.refused configuration")
		r.Write(pipeline(r.app, "", ""))
		r.troubled("reload.refused configuration")
		t.Log("mended by a", name)
		mend()
		r.troubled()
		r.after(0)
		r.expect(time.Minute, "reload.refused.resolved configuration")
		r.after(2 * time.Hour)
	}
}

func TestHistoryRemovedEarly(t *testing.T) {
	r := start(t, "", "")
	body := make([]byte, 12<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	for range 3 {
		r.AwaitState(r.Post(r.Event("src", body)), event.Delivered)
	}
	r.after(time.Minute)
	r.troubled()
	r.Reconfigure(pipeline(r.app, "", "[storage]\nmax_size = '32MiB'"))
	r.Run(100*time.Millisecond, "the removal", func() bool { s := r.status(); return s.Troubled("history.removed", "disk") })
	r.Write(pipeline(r.app, "", ""))
	r.Restart()
	r.after(time.Minute)
	r.says(r.troubled("history.removed disk"), "4 Jan 03:01 UTC")
	r.after(24 * time.Hour)
	r.troubled()
}

func TestHistoryThatExpiresIsNoTrouble(t *testing.T) {
	r := start(t, "", "[storage]\nretention = '1h'")
	r.AwaitState(r.Send("src", ""), event.Delivered)
	r.Run(time.Minute, "the removal", func() bool { return r.Count(event.Delivered) == 0 })
	if r.troubled(); r.lane().Condition() != wire.LaneOK {
		t.Errorf("the lane is %+v", r.lane())
	}
}

func TestQuarantineThatPushesARequestOut(t *testing.T) {
	r := start(t, "", "")
	body := make([]byte, 400<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	raw := gatewaytest.Wire(r.Event("src", body))
	r.Reconfigure(strings.Replace(pipeline(r.app, "", "[storage]\nquarantine = '1MiB'"), "source-secret", "mistyped", 1))
	for i := range 3 {
		r.answered(raw, 401)
		r.after(10 * time.Minute) // so that the rate of writes is not what drops one
		if status := r.status(); status.Troubled("quarantine.dropped", "src") != (i == 2) {
			t.Errorf("after %d requests the troubles are %q", i+1, listed(status))
		}
	}
}

func TestOnlyWhatHasPassedCanBeDismissed(t *testing.T) {
	r := start(t, "", "")
	check(t, r.Scheduler.Pause("app"))
	r.refused(wrongSignature)
	client := &api.Client{URL: r.AdminURL(), Token: r.AdminToken()}
	for name, want := range map[string]wire.Code{"destination.paused": wire.CodeConflict, "request.rejected:other": wire.CodeNotFound} {
		_, err := client.Dismiss(t.Context(), name)
		if refusal, _ := errors.AsType[*wire.Error](err); refusal == nil || refusal.Code != want {
			t.Errorf("%s: %v", name, err)
		}
	}
	r.after(0)
	_, err := client.Dismiss(t.Context(), "request.rejected:src")
	check(t, err)
	r.PowerCut()
	r.troubled("destination.paused app")
	r.refused(wrongSignature)
	r.says(r.troubled("destination.paused app", "request.rejected src"), "rejected 1 request")
}

func TestProviderThatHasTheWrongURL(t *testing.T) {
	r := start(t, "", "[sources.plain]\nprovider = 'token'\nsecret = 'a-long-enough-token'\n[sources.old]\nprovider = 'basic'\nsecret = 'user:password'"+
		"\n[sources.mail]\nprovider = 'mailgun'\nsecret = 'key'")
	for _, credential := range []string{"Basic YWRtaW46YWRtaW4=", "Bearer guess"} {
		r.answered([]byte("POST /admin HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\nAuthorization: "+credential+"\r\n\r\n"), 404)
	}
	r.troubled()
	event := r.Event("src", nil)
	event.Path = "/in/scr"
	r.answered(gatewaytest.Wire(event), 404)
	r.says(r.troubled("request.misaddressed ingest"), "/in/scr")
	r.expect(0)
	r.answered(gatewaytest.Wire(event), 404)
	r.answered(gatewaytest.Wire(event), 404)
	r.expect(0, "request.misaddressed ingest")
}

func TestDeadAlertHasAWayOut(t *testing.T) {
	r := start(t, "", alertsTo("app"))
	r.app.Answer(400)
	r.Reconfigure(pipeline(r.app, "", "[alerts]\nheartbeat = '1h'"+alertsTo("app")))
	r.after(0)
	r.Await("the death", func() bool { return r.Count(event.Dead) == 1 })
	r.after(0)
	r.troubled("alert.undelivered app")
	r.app.Answer(200)
	_, err := r.Ops.Submit(t.Context(), wire.Submission{Kind: wire.Retry, Filter: wire.Filter{State: wire.Dead, Destination: "app"}})
	check(t, err)
	r.Run(10*time.Millisecond, "the retry", func() bool { return r.Count(event.Delivered) == 1 })
	r.troubled()
}

func TestUpstreamThatHandsOverWhatNoHoldfastWrote(t *testing.T) {
	upstream := gatewaytest.NewApp(t)
	upstream.Handle(func(w http.ResponseWriter, got gatewaytest.Received) {
		if strings.Contains(string(got.Body), "refuse") {
			<-upstream.Ended
		}
		fmt.Fprint(w, `{"deliveries": [{"lease": "1"}], "expired": []}`)
	})
	r := &rig{t: t, Gateway: gatewaytest.Start(t, fmt.Sprintf(
		"sources.src = {provider = 'github', secret = 's', pull = {url = '%s/pull/home', token = 'a-long-enough-token-for-the-consumer'}}", upstream.URL))}
	r.Await("the answer", func() bool { return strings.Contains(strings.Join(upstream.Bodies(), ""), "refuse") })
	r.says(r.troubled("source.unreadable src"), "1 message")
}

func TestWhatAnOperatorMayBeMendingAlertsOnlyLater(t *testing.T) {
	r := start(t, "", "[sources.spare]\nprovider = 'none'")
	r.Send("spare", "{}")
	r.troubled("request.unrouted spare")
	r.expect(0)
	r.expect(4 * time.Minute)
	r.expect(time.Minute, "request.unrouted spare")
}

func TestDestinationThatAsksForAPause(t *testing.T) {
	r := start(t, "", "")
	r.app.Answer(429, "Retry-After", "120")
	r.AwaitAttempt(r.Send("src", ""), 1)
	r.says(r.troubled("destination.throttled app"), "until 4 Jan 03:02 UTC")
}
