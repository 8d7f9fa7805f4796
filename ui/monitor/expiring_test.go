package monitor_test

import (
	"testing"
	"time"
)

func TestExpiringGoesByTheAgeThatMaxAgeCounts(t *testing.T) {
	const long = 6 * 24 * time.Hour
	for name, uncounted := range map[string]func(*rig){
		"a stop": func(r *rig) { r.RestartAfter(func() { r.Clock.Advance(long) }) },
		"a pause": func(r *rig) {
			check(r.t, r.Scheduler.Pause("app"))
			r.Clock.Advance(long)
			check(r.t, r.Scheduler.Resume("app"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "", "retry.schedule = ['50m']\nretry.max_age = '1h'")
			r.app.Answer(500)
			id := r.Send("src", "")
			r.AwaitAttempt(id, 1)
			r.after(2 * time.Minute)
			uncounted(r)
			r.AwaitAttempt(id, 2)
			expiringAfter := func(d time.Duration) bool {
				r.after(d)
				status := r.status()
				return status.Troubled("delivery.expiring", "app")
			}
			if expiringAfter(0) || expiringAfter(42*time.Minute) {
				t.Errorf("it is expiring at %s", r.Clock.Uptime())
			}
			if !expiringAfter(2 * time.Minute) {
				t.Error("it is not expiring after 46 minutes of 60")
			}
		})
	}
}
