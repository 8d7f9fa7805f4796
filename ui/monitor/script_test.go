package monitor_test

import (
	"maps"
	"math"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

func TestScriptedRun(t *testing.T) {
	pager := gatewaytest.NewApp(t)
	r := start(t, "", "retry.schedule = ['1s']\n[destinations.pager]\nurl = '"+pager.URL+"'"+alertsTo("pager"))
	r.app.Handle(func(w http.ResponseWriter, got gatewaytest.Received) {
		switch body := string(got.Body); {
		case body == `"flaky"` && got.Header.Get("Holdfast-Attempt") == "1":
			w.WriteHeader(500)
		case body == `"bad"` && got.Header.Get("Holdfast-Replay") == "":
			w.WriteHeader(400)
		}
	})
	for range 4 {
		hook := r.Event("src", nil)
		r.AwaitState(r.Post(hook), event.Delivered)
		r.Post(hook)
	}
	for range 3 {
		r.refused(wrongSignature)
	}
	r.refused("")
	r.answered([]byte("GET /nowhere HTTP/1.1\r\nHost: x\r\n\r\n"), 404)
	r.expect(0, "source.rejecting src")

	flaky := r.Send("src", `"flaky"`)
	r.AwaitAttempt(flaky, 1)
	r.Run(10*time.Millisecond, "the retry", func() bool { return r.Delivery(flaky).State == event.Delivered })
	r.after(0)
	var dead []event.DeliveryID
	for range 2 {
		dead = append(dead, r.AwaitState(r.Send("src", `"bad"`), event.Dead).ID)
	}
	r.submit(wire.Replay, dead[0])
	r.Await("the replay", func() bool {
		return r.Store.DestinationTotals("app").Delivered == 6
	})
	r.expect(time.Minute, "delivery.dead app", "source.rejecting.resolved src")
	check(t, r.Scheduler.Pause("app"))
	r.Send("src", "")
	r.expect(time.Second)
	r.Await("the alerts", func() bool { return r.Count(event.Delivered) == 9 })

	r.wantSeries(map[string]float64{
		`holdfast_requests_total{source="src",outcome="accepted"}`:                             8,
		`holdfast_requests_total{source="src",outcome="duplicate"}`:                            4,
		`holdfast_requests_total{source="src",outcome="rejected",reason="signature_mismatch"}`: 3,
		`holdfast_requests_total{source="src",outcome="rejected",reason="signature_missing"}`:  1,
		`holdfast_stray_requests_total`:                                                        1,
		`holdfast_ingest_duration_seconds_count`:                                               12,
		`holdfast_deliveries_total{destination="app",state="delivered"}`:                       6,
		`holdfast_deliveries_total{destination="app",state="dead"}`:                            2,
		`holdfast_attempts_total{destination="app",attempt="first",outcome="delivered"}`:       5,
		`holdfast_attempts_total{destination="app",attempt="first",outcome="retried"}`:         1,
		`holdfast_attempts_total{destination="app",attempt="first",outcome="failed"}`:          2,
		`holdfast_attempts_total{destination="app",attempt="retry",outcome="delivered"}`:       1,
		`holdfast_attempts_per_delivery_sum{destination="app"}`:                                9,
		`holdfast_attempt_duration_seconds_count{destination="app"}`:                           9,
		`holdfast_delivery_latency_seconds_count{destination="app"}`:                           5,
		`holdfast_replayed_deliveries_total{destination="app"}`:                                1,
	})
	durable := func() {
		t.Helper()
		r.wantSeries(map[string]float64{
			`holdfast_stored_requests{source="src",state="accepted"}`:           8,
			`holdfast_stored_requests{source="src",state="duplicate"}`:          4,
			`holdfast_stored_requests{source="src",state="rejected"}`:           4,
			`holdfast_stored_requests{source="holdfast",state="accepted"}`:      3,
			`holdfast_stored_deliveries{destination="app",state="pending"}`:     1,
			`holdfast_stored_deliveries{destination="app",state="delivered"}`:   6,
			`holdfast_stored_deliveries{destination="app",state="dead"}`:        1,
			`holdfast_stored_deliveries{destination="app",state="discarded"}`:   1,
			`holdfast_stored_deliveries{destination="pager",state="delivered"}`: 3,
			`holdfast_queue_depth{destination="app"}`:                           1,
			`holdfast_retry_depth{destination="app"}`:                           0,
			`holdfast_destination_paused{destination="app"}`:                    1,
			`holdfast_active_alerts{type="delivery.dead"}`:                      1,
			`holdfast_healthy`: 1,
		})
		if got := r.status().Deliveries; !maps.Equal(got, map[string]int64{"pending": 1, "delivered": 9, "dead": 1, "discarded": 1, "filtered": 0}) {
			t.Errorf("the status has %v", got)
		}
		for _, period := range []wire.Period{wire.Hour, wire.Day, wire.Week} {
			s := r.stats(period)
			if s.Total != (wire.Traffic{Accepted: 8, Delivered: 6, Retried: 1, Dead: 2}) || s.FirstAttemptRate != 5.0/8 || s.Latency.Count != 5 {
				t.Errorf("the %s has %+v, a rate of %v and %+v", period, s.Total, s.FirstAttemptRate, s.Latency)
			}
		}
	}
	durable()
	check(t, r.Store.Sync())
	r.PowerCut()
	durable()
	r.expect(time.Minute)
	r.expect(15*time.Minute, "backlog.old app")
	check(t, r.Scheduler.Resume("app"))
	r.submit(wire.Discard, dead[1])
	r.Await("nothing to be left", func() bool { return r.Count(event.Pending)+r.Count(event.Dead) == 0 })
	r.expect(0)
	r.expect(time.Minute, "backlog.old.resolved app", "delivery.dead.resolved app")
}

func TestStatisticsSurviveAndExpire(t *testing.T) {
	r := start(t, "", "")
	r.AwaitState(r.Send("src", ""), event.Delivered)
	r.after(10 * time.Minute)
	check(t, r.Scheduler.Pause("app"))
	late := r.Send("src", "")
	r.after(100 * time.Second)
	check(t, r.Scheduler.Resume("app"))
	r.AwaitState(late, event.Delivered)
	r.Restart()

	s := r.stats(wire.Hour)
	want := map[int]wire.Traffic{48: {Accepted: 1, Delivered: 1}, 58: {Accepted: 1}, 59: {Delivered: 1}}
	for i, step := range s.Steps {
		if step.Traffic != want[i] || !step.Start.Equal(gatewaytest.Epoch.Add(time.Duration(i-48)*time.Minute)) {
			t.Errorf("step %d is %+v", i, step)
		}
	}
	if len(s.Steps) != 60 || s.Latency.P50 > 0.001 || math.Abs(float64(s.Latency.P99)-100) > 12.5 {
		t.Errorf("%d steps, and latency %+v", len(s.Steps), s.Latency)
	}

	r.after(time.Hour) // the next event takes the slot of the last delivery
	r.AwaitState(r.Send("src", ""), event.Delivered)
	r.after(0)
	if hour, day := r.stats(wire.Hour).Total.Delivered, r.stats(wire.Day).Total.Delivered; hour != 1 || day != 3 {
		t.Errorf("%d delivered in the hour and %d in the day", hour, day)
	}
	r.Clock.Step(8 * 24 * time.Hour)
	if total := r.stats(wire.Week).Total; total != (wire.Traffic{}) {
		t.Errorf("after a week there is still %+v", total)
	}
	if _, err := r.Ops.Stats(t.Context(), "year"); err == nil {
		t.Error("a year was taken as a period")
	}
}

func TestSecretsLastMatchFollowsTheSecret(t *testing.T) {
	text := func(secrets string) string { return "[sources.src]\nprovider = 'github'\nsecret = " + secrets }
	r := &rig{Gateway: gatewaytest.Start(t, text("'old'")), t: t}
	r.Send("src", "")
	r.after(time.Minute)
	r.Reconfigure(text("['new', 'old']"))
	r.PowerCut()
	s := r.status().Sources[1]
	if len(s.Secrets) != 2 || !s.Secrets[0].LastMatched.IsZero() || !s.Secrets[1].LastMatched.Equal(gatewaytest.Epoch) || !s.LastRequest.Equal(gatewaytest.Epoch) {
		t.Errorf("the source is %+v", s)
	}
}

func TestIdleWritesNothing(t *testing.T) {
	r := start(t, "expect_every = '1m'", "")
	r.AwaitState(r.Send("src", ""), event.Delivered)
	r.expect(2*time.Minute, "source.silent src")
	var syncs atomic.Int64
	r.Disk.Intercept(func(op disktest.Op) error {
		if op.SyncsLog() {
			syncs.Add(1)
		}
		return nil
	})
	for range 50 {
		r.after(time.Minute)
	}
	if syncs.Load() != 0 {
		t.Errorf("%d fsyncs while idle", syncs.Load())
	}
}
