package scheduler

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
)

// jitter spreads each delay by this share either way, so that deliveries that failed together part.
const jitter = 0.2

// immediate is the length under which a delay is meant for a blip.
const immediate = time.Second

// backoff returns the delay after a failure, with that failure already counted in budget.
func backoff(policy *config.Retry, budget event.Budget, random *rand.Rand) time.Duration {
	between := func(low, high float64) float64 { return low + random.Float64()*(high-low) }
	step := max(budget.Attempts-1, 0)
	base, most := float64(policy.Base), float64(policy.MaxDelay)
	switch policy.Strategy {
	case config.StrategyExponential:
		delay := min(math.Ldexp(base, min(step, 64)), most)
		return time.Duration(between(delay*(1-jitter), min(delay*(1+jitter), most)))
	case config.StrategyDecorrelated:
		return time.Duration(between(base, min(3*max(float64(budget.Delay), base), most)))
	default:
		delay := float64(policy.Schedule[min(step, len(policy.Schedule)-1)])
		return time.Duration(between(delay*(1-jitter), delay*(1+jitter)))
	}
}

// decide fills in what follows a failed attempt. age is the time since the budget's first attempt.
func decide(
	a *event.Attempt, v *verdict, policy *config.Retry, budget event.Budget, age time.Duration, random *rand.Rand,
) {
	a.Decision = event.Dead
	switch {
	case v.otherSecret:
		a.Decision, a.Why = event.Pending, v.cause+" is retried with another of the source's secrets"
	case !v.retriable && a.Status/100 == 3:
		a.Why = v.cause + " is a redirect, which is never followed"
	case !v.retriable:
		a.Why = v.cause + " is not retried"
	case !a.Probe && policy.MaxAttempts > 0 && budget.Attempts >= policy.MaxAttempts:
		a.Why = fmt.Sprintf("%s, and max_attempts (%d) is spent", v.cause, policy.MaxAttempts)
	case age >= policy.MaxAge:
		a.Why = fmt.Sprintf("%s, and max_age (%s) has passed", v.cause, policy.MaxAge)
	case v.retryAfter > 0:
		a.Decision, a.NextDelay, a.RetryAfter = event.Pending, v.retryAfter, true
		a.Why = v.cause + " is retried when the destination asked"
	default:
		a.Decision, a.NextDelay = event.Pending, backoff(policy, budget, random)
		a.Why = v.cause + " is retried"
		if a.TimedOut {
			a.NextDelay = afterTimeout(a, policy, budget, random)
		} else if v.health == healthRefusing && !slices.Contains(policy.RetryOn, a.Status) {
			a.Why = whyRefusalIsRetried(v.cause)
		}
	}
}

func whyRefusalIsRetried(cause string) string {
	return cause + " is retried, since the destination refuses every delivery"
}

// afterTimeout returns a delay in which the destination can finish: it skips a
// schedule's immediate steps, and is no shorter than the attempt was.
func afterTimeout(a *event.Attempt, policy *config.Retry, budget event.Budget, random *rand.Rand) time.Duration {
	later := slices.IndexFunc(policy.Schedule, func(delay time.Duration) bool { return delay >= immediate })
	budget.Attempts = max(budget.Attempts, later+1)
	return max(backoff(policy, budget, random), a.Duration)
}

// timeToFinish is how long a retry still waits after a timeout, when a probe or the end of an outage hastens it.
const timeToFinish = time.Minute

// earliestRetry returns how far a waiting delivery's due time may be brought forward.
func earliestRetry(d *event.Delivery) time.Time {
	switch last := &d.Last; {
	case last.RetryAfter:
		return d.Due
	case last.TimedOut:
		return d.Due.Add(-max(last.NextDelay-max(timeToFinish, last.Duration), 0))
	}
	return time.Time{}
}
