package scheduler

import (
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/webhook"
	"holdfast/scheduler/transport"
)

func TestClassify(t *testing.T) {
	now := time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC)
	policy := &config.Retry{MaxAge: 72 * time.Hour, RetryOn: []int{404}}
	hinted := func(status int, value string) transport.Result {
		return transport.Result{Status: status, Headers: webhook.Headers{{Name: "retry-after", Value: value}}}
	}
	const refused, maybe = event.RefusedByDestination, event.MaybeProcessed
	for _, c := range []struct {
		result transport.Result
		want   verdict
	}{
		{transport.Result{Status: 204}, verdict{delivered: true, health: healthUp}},
		{transport.Result{}, verdict{delivered: true, health: healthUp}},
		{transport.Result{Status: 302}, verdict{cause: "HTTP 302", health: healthUp, safety: refused}},
		{hinted(400, "5"), verdict{cause: "HTTP 400", health: healthUp, safety: refused}},
		{
			transport.Result{Status: 404},
			verdict{cause: "HTTP 404", retriable: true, health: healthRefusing, safety: refused},
		},
		{transport.Result{Status: 401}, verdict{cause: "HTTP 401", health: healthRefusing, safety: refused}},
		{transport.Result{Status: 408}, verdict{cause: "HTTP 408", retriable: true, health: healthUp, safety: refused}},
		{transport.Result{Status: 409}, verdict{cause: "HTTP 409", retriable: true, health: healthUp, safety: refused}},
		{transport.Result{Status: 425}, verdict{cause: "HTTP 425", retriable: true, health: healthUp, safety: refused}},
		{
			hinted(429, "0"),
			verdict{cause: "HTTP 429", retriable: true, health: healthUp, safety: refused, retryAfter: time.Second, stopsLane: true},
		},
		{hinted(429, "soon"), verdict{cause: "HTTP 429", retriable: true, health: healthUp, safety: refused}},
		{
			hinted(500, "99999999999999999999"),
			verdict{cause: "HTTP 500", retriable: true, health: healthFailing, safety: maybe, retryAfter: 72 * time.Hour},
		},
		{
			hinted(503, now.Add(time.Hour).Format(http.TimeFormat)),
			verdict{cause: "HTTP 503", retriable: true, health: healthFailing, safety: refused, retryAfter: time.Hour, stopsLane: true},
		},
		{
			transport.Result{Failure: transport.DNS},
			verdict{cause: "DNS failure", retriable: true, health: healthUnreachable, safety: event.NeverReached},
		},
		{
			transport.Result{Failure: transport.Timeout, Reached: true},
			verdict{cause: "timeout", retriable: true, health: healthFailing, safety: maybe},
		},
		{
			transport.Result{Failure: transport.LeaseExpired},
			verdict{cause: "lease expired", retriable: true, safety: maybe},
		},
		{transport.Result{Failure: transport.TooLarge}, verdict{cause: "message too large", safety: refused}},
	} {
		if got := classify(&c.result, policy, now); got != c.want {
			t.Errorf("%+v is judged %+v, want %+v", c.result, got, c.want)
		}
	}
}

func TestRetryAfterAsServersWriteIt(t *testing.T) {
	now := time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"2": 2 * time.Second, "2.0": 2 * time.Second, " 1.5 ": 1500 * time.Millisecond,
		".5": 500 * time.Millisecond, "30s": 30 * time.Second, "7, 7": 7 * time.Second,
		"Sat, 02 Jan 2027 03:01:00 GMT": time.Minute, "Sat, 02 Jan 2027 03:01:00 UTC": time.Minute,
		"Sat, 02 Jan 2027 04:01:00 +0100": time.Minute, "Saturday, 02-Jan-27 03:01:00 GMT": time.Minute,
		"2027-01-02T03:01:00.000Z": time.Minute,
	} {
		if got, ok := parseRetryAfter(value, now); !ok || got != want {
			t.Errorf("%q means %v, %t; want %v", value, got, ok, want)
		}
	}
	for _, value := range []string{"", "-1", "NaN", "Inf", "soon", "500ms", "0x10"} {
		if got, ok := parseRetryAfter(value, now); ok {
			t.Errorf("%q means %v", value, got)
		}
	}
}

func TestBackoffFillsItsRange(t *testing.T) {
	const s = time.Second
	schedule := config.Retry{Strategy: config.StrategySchedule, Schedule: []time.Duration{10 * s, 100 * s}}
	exponential := config.Retry{Strategy: config.StrategyExponential, Base: 10 * s, MaxDelay: 100 * s}
	decorrelated := config.Retry{Strategy: config.StrategyDecorrelated, Base: 10 * s, MaxDelay: 100 * s}
	random := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		policy    config.Retry
		budget    event.Budget
		low, high time.Duration
	}{
		{schedule, event.Budget{Attempts: 1}, 8 * s, 12 * s},
		{schedule, event.Budget{Attempts: 9}, 80 * s, 120 * s},
		{exponential, event.Budget{Attempts: 3}, 32 * s, 48 * s},
		{exponential, event.Budget{Attempts: 100_000}, 80 * s, 100 * s},
		{decorrelated, event.Budget{Attempts: 1}, 10 * s, 30 * s},
		{decorrelated, event.Budget{Attempts: 2, Delay: 20 * s}, 10 * s, 60 * s},
		{decorrelated, event.Budget{Attempts: 9, Delay: 90 * s}, 10 * s, 100 * s},
	} {
		low, high := time.Hour, time.Duration(0)
		for range 2000 {
			delay := backoff(&c.policy, c.budget, random)
			low, high = min(low, delay), max(high, delay)
		}
		if low < c.low || low > c.low+s || high > c.high || high < c.high-s {
			t.Errorf("%s after %+v spans %v to %v, want %v to %v",
				c.policy.Strategy, c.budget, low, high, c.low, c.high)
		}
	}
}

func FuzzRetryAfter(f *testing.F) {
	for _, seed := range []string{"120", "-1", "Sat, 02 Jan 2027 03:00:00 GMT", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		result := transport.Result{Status: 429, Headers: webhook.Headers{{Name: "Retry-After", Value: value}}}
		wait := classify(&result, &config.Retry{MaxAge: time.Hour}, time.Unix(1_800_000_000, 0)).retryAfter
		if wait != 0 && (wait < time.Second || wait > time.Hour) {
			t.Fatalf("%q means %v", value, wait)
		}
	})
}
