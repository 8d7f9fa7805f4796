package config

import (
	"slices"
	"time"
)

// defaultSchedule has three tiers: for a blip, for a deploy and for an outage.
func defaultSchedule() []time.Duration {
	return []time.Duration{
		100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
		time.Minute, 5 * time.Minute, 15 * time.Minute,
		30 * time.Minute, time.Hour,
	}
}

func (l *loader) retry(f *retrySchema) Retry {
	r := Retry{
		Strategy: Strategy(l.oneOf(f.Strategy, string(StrategySchedule),
			string(StrategySchedule), string(StrategyExponential), string(StrategyDecorrelated))),
		MaxAge:      positive(l, f.MaxAge, 72*time.Hour),
		MaxAttempts: f.MaxAttempts.value,
		RetryOn:     f.RetryOn.value,
	}
	for _, status := range r.RetryOn {
		if status < 300 || status > 599 {
			l.fail(f.RetryOn.place, "%d is not an HTTP status from 300 to 599", status)
		}
	}
	switch {
	case l.failed(f.Strategy.place):
	case r.Strategy == StrategySchedule:
		l.forbid(`needs strategy = "exponential" or "decorrelated"`, f.Base.place, f.MaxDelay.place)
		r.Schedule = f.Schedule.Or(defaultSchedule())
		if len(r.Schedule) == 0 {
			l.fail(f.Schedule.place, "needs at least one delay; for no retries, write max_attempts = 1")
		} else if slices.Contains(r.Schedule, 0) {
			l.fail(f.Schedule.place, "each delay must be more than 0")
		}
	default:
		l.forbid(`has no effect with strategy = "`+string(r.Strategy)+`"`, f.Schedule.place)
		// A default gives way to the bound that was written.
		r.Base = positive(l, f.Base, min(time.Second, f.MaxDelay.Or(time.Second)))
		r.MaxDelay = positive(l, f.MaxDelay, max(time.Hour, r.Base))
		if r.MaxDelay < r.Base {
			l.fail(f.MaxDelay.place, "must be at least base")
		}
	}
	return r
}
