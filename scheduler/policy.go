package scheduler

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"holdfast/internal/config"
	"holdfast/wal"
)

// jitter spreads each delay by this share either way, so that deliveries that failed together part.
const jitter = 0.2

// backoff returns the delay after a failure, with that failure already counted in budget.
func backoff(policy *config.Retry, budget wal.Budget, random *rand.Rand) time.Duration {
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
func decide(a *wal.Attempt, v *verdict, policy *config.Retry, budget wal.Budget, age time.Duration, random *rand.Rand) {
	a.Decision = wal.Dead
	switch {
	case v.otherSecret:
		a.Decision, a.Why = wal.Pending, v.cause+" is retried with another of the source's secrets"
	case !v.retriable && a.Status/100 == 3:
		a.Why = v.cause + " is a redirect, which is never followed"
	case !v.retriable:
		a.Why = v.cause + " is not retried"
	case !a.Probe && policy.MaxAttempts > 0 && budget.Attempts >= policy.MaxAttempts:
		a.Why = fmt.Sprintf("%s, and max_attempts (%d) is spent", v.cause, policy.MaxAttempts)
	case age >= policy.MaxAge:
		a.Why = fmt.Sprintf("%s, and max_age (%s) has passed", v.cause, policy.MaxAge)
	case v.retryAfter > 0:
		a.Decision, a.NextDelay, a.RetryAfter = wal.Pending, v.retryAfter, true
		a.Why = v.cause + " is retried when the destination asked"
	default:
		a.Decision, a.NextDelay = wal.Pending, backoff(policy, budget, random)
		a.Why = v.cause + " is retried"
	}
}
