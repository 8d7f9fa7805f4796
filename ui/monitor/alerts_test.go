package monitor_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
	"holdfast/wal"
)

func TestSilenceAcrossRestartsWithRemindersThatEnd(t *testing.T) {
	r := start(t, "expect_every = '1h'", "")
	r.expect(40 * time.Minute)
	r.PowerCut()
	r.expect(20*time.Minute, "source.silent src")
	r.PowerCut()
	if alerts := r.status().Alerts; len(alerts) != 1 || !strings.Contains(alerts[0].Text, "never") || !alerts[0].Since.Equal(gatewaytest.Epoch) {
		t.Errorf("the status has %+v", alerts)
	}
	for _, gap := range []time.Duration{time.Hour, 4 * time.Hour, 24 * time.Hour} {
		r.expect(gap - time.Minute)
		r.expect(time.Minute, "source.silent src")
	}
	r.expect(72 * time.Hour)
	r.AwaitState(r.Send("src", ""), event.Delivered)
	r.expect(0)
	r.expect(time.Minute, "source.silent.resolved src")
	r.Restart()
	r.expect(58 * time.Minute)
	r.expect(time.Minute, "source.silent src")
}

func TestAlertsComeWithoutBeingAskedFor(t *testing.T) {
	r := start(t, "expect_every = '90s'", "")
	r.Run(time.Second, "the alert", func() bool { return len(r.alerts()) > 0 })
}

func TestTroubleThatKeepsComingBackDoesNotFlap(t *testing.T) {
	r := start(t, "expect_every = '1m'", "")
	for range 60 {
		r.AwaitState(r.Send("src", ""), event.Delivered)
		r.after(0)
		r.after(45 * time.Second)
		r.after(45 * time.Second)
	}
	if got := r.alerts(); len(got) != 4 { // raised, resolved, raised, and a reminder
		t.Errorf("the alerts are %q", got)
	}
}

func TestProbesDoNotPageAndAWrongSecretDoes(t *testing.T) {
	r := start(t, "", "")
	for range 50 {
		r.refused("")
		r.answered([]byte("DELETE /in/src HTTP/1.1\r\nHost: x\r\n\r\n"), 405)
	}
	r.refused(wrongSignature)
	r.expect(time.Hour)
	r.AwaitState(r.Send("src", ""), event.Delivered)
	for range 2 {
		r.refused(wrongSignature)
		r.expect(time.Hour)
	}
	r.Restart()
	r.refused(wrongSignature)
	r.expect(0, "source.rejecting src")
	r.expect(30 * time.Minute)
}

func TestSteadyRejectionsPage(t *testing.T) {
	t.Run("a provider without a secret", func(t *testing.T) {
		r := start(t, "", "")
		for range 9 {
			r.refused("")
			r.expect(time.Minute)
		}
		r.refused("")
		r.expect(0, "source.rejecting src")
	})
	t.Run("one of two senders", func(t *testing.T) {
		r := start(t, "", "")
		for range 10 {
			r.refused(wrongSignature)
			r.AwaitState(r.Send("src", ""), event.Delivered)
		}
		r.expect(time.Minute, "source.rejecting src")
		r.expect(10 * time.Minute)
		r.expect(time.Minute, "source.rejecting.resolved src")
	})
}

func TestManyDeadLettersMakeFewAlerts(t *testing.T) {
	r := start(t, "", "")
	r.Reconfigure(strings.Replace(pipeline(r.app, "", ""), "[sources", "transform = 'error(\"no\")'\n[sources", 1))
	const rounds, each = 20, 100
	for round := 1; round <= rounds; round++ {
		var sending sync.WaitGroup
		for range each {
			request := &event.Request{State: event.Accepted, Source: "src", ReceivedAt: r.Clock.Now(), Routes: []event.Route{{Connection: "conn", Destination: "app"}}}
			sending.Go(func() {
				if err := r.Store.Append(request, wal.Admission{}); err != nil {
					t.Error(err)
				}
			})
		}
		sending.Wait()
		r.Await("the deaths", func() bool { return r.Count(event.Dead) == round*each })
		r.after(0)
		r.after(time.Minute)
	}
	if got := r.alerts(); len(got) != 2 {
		t.Errorf("the alerts are %q", got)
	}
	r.expect(30*time.Minute, "delivery.dead app") // for those that came after the second
	if text := r.status().Alerts[0].Text; !strings.Contains(text, "2,000 dead letters") {
		t.Error(text)
	}
}

func TestDeadLetterJustBeforeACrashIsTold(t *testing.T) {
	r := start(t, "", "")
	r.app.Answer(400)
	for cuts := 0; cuts < 2; {
		r.AwaitState(r.Send("src", ""), event.Dead)
		check(t, r.Store.Sync())
		cut := r.Disk.PowerCut(nil)
		if len(r.alerts()) > 0 { // a look of the monitor's own came before the cut
			r.after(0)
			continue
		}
		r.BootFrom(cut)
		var told []string
		for minutes := 0; len(told) == 0 && minutes < 35; minutes++ { // short of any reminder
			r.after(time.Minute)
			told = r.alerts()
		}
		if !slices.Equal(told, []string{"delivery.dead app"}) {
			t.Fatalf("after cut %d the new alerts are %q", cuts+1, told)
		}
		cuts++
	}
	r.PowerCut()
	r.expect(45 * time.Minute)
}

func TestDestinationDown(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		events   int
		within   time.Duration
	}{
		"by the breaker": {"", 8, 40 * time.Second},
		"without one":    {"breaker = false", 8, 5 * time.Minute},
		"little traffic": {"", 1, 5 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "", c.settings+"\nconcurrency = 8\nretry.schedule = ['1s']\n[alerts]\nbacklog_age = '30d'")
			r.app.Answer(503)
			check(t, r.Scheduler.Pause("app"))
			for range c.events {
				r.Send("src", "")
			}
			check(t, r.Scheduler.Resume("app"))
			r.Run(10*time.Millisecond, "failures", func() bool { return r.status().Destinations[0].Failing >= min(c.events+1, 5) })
			r.expect(0)
			r.expect(c.within, "destination.down app")
			r.PowerCut()
			r.expect(0)
			r.expect(time.Minute)
			r.app.Answer(200)
			r.Run(100*time.Millisecond, "the deliveries", func() bool { return r.Count(event.Pending) == 0 })
			r.after(0)
			r.expect(time.Minute, "destination.down.resolved app")
		})
	}
}

func TestQuietPullConsumer(t *testing.T) {
	const token = "a-long-enough-token-for-the-consumer"
	r := &rig{t: t, Gateway: gatewaytest.Start(t, `
sources.src = {provider = "github", secret = "s"}
destinations.home = {pull = true, token = "`+token+`"}
connections.conn = {source = "src", destination = "home"}
`)}
	r.expect(4 * time.Minute)
	r.expect(time.Minute, "destination.down home")
	r.Restart()
	r.expect(0)
	r.expect(time.Minute)
	r.answered([]byte("POST /pull/home/settle HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\nAuthorization: Bearer "+token+"\r\n\r\n"), 200)
	r.expect(0)
	r.expect(time.Minute, "destination.down.resolved home")
	r.expect(4*time.Minute, "destination.down home")
}

func TestFailingAlertsMakeNoFurtherOnes(t *testing.T) {
	for _, status := range []int{400, 503} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			pager := gatewaytest.NewApp(t)
			r := start(t, "", "[alerts]\nheartbeat = '1m'\n[destinations.pager]\nurl = '"+pager.URL+"'"+alertsTo("pager")+alertsTo("app"))
			pager.Answer(status)
			r.app.Answer(status)
			for i := range 30 {
				r.after(time.Minute)
				if i == 20 {
					r.Restart()
				}
			}
			r.Run(time.Second, "failures", func() bool { return len(pager.Received()) > 5 && len(r.app.Received()) > 5 })
			r.after(0)
			if got := slices.Compact(r.alerts()); !slices.Equal(got, []string{"heartbeat holdfast"}) || r.stats(wire.Day).FirstAttempts != 0 {
				t.Errorf("the alerts are %q, and the statistics %+v", got, r.stats(wire.Day).Total)
			}

			// An event behind those alerts still counts.
			r.Send("src", "")
			want := map[int]string{400: "delivery.dead", 503: "backlog.old"}[status]
			r.Run(10*time.Second, want, func() bool {
				return slices.ContainsFunc(r.status().Alerts, func(a wire.Alert) bool { return a.Type == want && a.Subject == "app" })
			})
		})
	}
}

func TestDeliveredAlertDoesNotResolveItsOwnDestination(t *testing.T) {
	r := start(t, "", "retry.schedule = ['1s']\n[alerts]\nbacklog_age = '30d'"+alertsTo("app"))
	r.app.Handle(func(w http.ResponseWriter, got gatewaytest.Received) {
		if got.Header.Get("Holdfast-Source") == "src" {
			w.WriteHeader(500)
		}
	})
	id := r.Send("src", "")
	r.Run(10*time.Millisecond, "a retry", func() bool { return r.Delivery(id).Last.Number > 1 })
	r.expect(5*time.Minute, "destination.down app")
	r.Await("the alert", func() bool { return r.Count(event.Delivered) == 1 })
	r.expect(0)
	r.expect(time.Minute)
}

func TestReplayOfAnOldRequestIsNoBacklog(t *testing.T) {
	r := start(t, "", "")
	id := r.AwaitState(r.Send("src", ""), event.Delivered).ID
	r.after(24 * time.Hour)
	r.app.Answer(429, "Retry-After", "7200")
	r.submit(wire.Replay, id)
	r.Await("the attempt", func() bool { return r.status().Destinations[0].Failing == 1 })
	r.expect(time.Minute)
	r.expect(15*time.Minute, "backlog.old app")
}

func TestUnavailableIsToldLaterAndStopsTheHeartbeat(t *testing.T) {
	r := start(t, "", "[alerts]\nheartbeat = '5m'")
	r.expect(0, "heartbeat holdfast")
	r.expect(4 * time.Minute)
	r.expect(time.Minute, "heartbeat holdfast")
	r.Store.StopIntake(errors.New("broken"))
	r.answered(gatewaytest.Wire(r.Event("src", nil)), 503)
	r.expect(10 * time.Minute)
	if alerts := r.status().Alerts; len(alerts) != 1 || alerts[0].Type != "ingest.unavailable" {
		t.Errorf("the status has %+v", alerts)
	}
	r.Store.StopIntake(nil)
	r.expect(0, "ingest.unavailable ingest", "heartbeat holdfast")
	r.expect(time.Minute, "ingest.unavailable.resolved ingest")
}

func TestDiskAlertGetsOutOfAFullDisk(t *testing.T) {
	pager := gatewaytest.NewApp(t)
	rest := "[destinations.pager]\nurl = '" + pager.URL + "'" + alertsTo("pager")
	r := start(t, "", rest)
	check(t, r.Scheduler.Pause("app"))
	body := make([]byte, 12<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	for range 3 {
		r.Post(r.Event("src", body))
	}
	r.expect(0)
	r.Reconfigure(pipeline(r.app, "", rest+"[storage]\nmax_size = '32MiB'\n[alerts]\nheartbeat = '1h'"))
	if err := r.Store.Healthy(); !errors.Is(err, wal.ErrNoSpace) {
		t.Fatalf("intake has not stopped: %v", err)
	}
	r.after(0)
	r.Await("the alert", func() bool { return len(pager.Received()) > 0 })
	if got := pager.Received(); !bytes.Contains(got[0].Body, []byte(`"disk.low"`)) || r.Store.SourceTotals("holdfast").Accepted > 1 {
		t.Errorf("the pager got %q", pager.Bodies())
	}
	r.Reconfigure(pipeline(r.app, "", rest))
	r.after(0)
	r.after(time.Minute)
	r.Await("the resolution", func() bool { return strings.Contains(strings.Join(pager.Bodies(), ""), "disk.low.resolved") })
}

func TestSourceThatCannotPull(t *testing.T) {
	const token = "a-long-enough-token-for-the-consumer"
	edge := func(token string) string { return "destinations.home = {pull = true, token = '" + token + "'}" }
	upstream := gatewaytest.Start(t, edge(token+"-but-another"))
	r := &rig{t: t, Gateway: gatewaytest.Start(t, fmt.Sprintf(
		"sources.src = {provider = 'github', secret = 's', pull = {url = '%s/pull/home', token = '%s'}}", upstream.IngestURL(), token))}
	failure := func() string { return r.status().Sources[1].Pull.Error }
	r.Await("the failure", func() bool { return failure() != "" })
	r.expect(time.Minute)
	r.expect(time.Minute, "source.silent src")
	// The latest failure may be another, as when the upstream hangs up after refusing.
	r.Await("the alert to name the cause", func() bool {
		r.after(time.Second)
		return strings.Contains(r.status().Alerts[0].Text, "refused the token")
	})
	r.Restart()
	r.expect(0)
	r.expect(time.Minute)
	upstream.Reconfigure(edge(token))
	r.Run(time.Second, "the link", func() bool { return failure() == "" && !r.status().Sources[1].Pull.LastContact.IsZero() })
	// The puller runs on real sockets, so the look that first finds it working may come late.
	var told []string
	r.Await("the resolution", func() bool {
		r.after(time.Second)
		told = r.alerts()
		return len(told) > 0
	})
	if !slices.Equal(told, []string{"source.silent.resolved src"}) {
		t.Errorf("the new alerts are %q", told)
	}
}

func TestDiskAlertOutlastsARestartUntilUpkeepCanTell(t *testing.T) {
	// An alert that waits for no destination is finished, and upkeep would remove it for room.
	held := alertsTo("app")
	r := start(t, "", held)
	check(t, r.Scheduler.Pause("app"))
	body := make([]byte, 12<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	for range 3 {
		r.Post(r.Event("src", body))
	}
	r.Reconfigure(pipeline(r.app, "", held+"[storage]\nmax_size = '32MiB'"))
	r.Await("upkeep to find nothing to free", func() bool {
		r.after(0)
		return len(r.status().Alerts) > 0
	})
	r.expect(0, "disk.low disk")
	r.Write(pipeline(r.app, "", held))
	r.Restart()
	for _, want := range []int{1, 0} {
		r.after(5 * time.Second)
		if alerts := r.status().Alerts; len(alerts) != want {
			t.Errorf("at %s the status has %+v", r.Clock.Uptime(), alerts)
		}
	}
}
