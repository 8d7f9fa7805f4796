package monitor

import (
	"context"
	"errors"
	"time"
)

// calmAfter is how long after the last 503 ingest counts as available again.
const calmAfter = time.Minute

// look is one round of the monitor's own work. It holds the monitor's looking lock.
type look struct {
	*Monitor
	// died is the destinations at which a delivery has, since the last look.
	died map[string]bool
}

// run surveys the store, judges the gateway and sends the alerts. It returns how soon the next look is due.
func (l *look) run(ctx context.Context) (next time.Duration, err error) {
	l.died = l.takeDeaths()
	// An error is of the jobs, which the next look reads again.
	status, _ := l.gateway.Status(ctx)
	surveyErr := errors.Join(l.survey(&status), l.surveyReusedNames())
	l.calmDown(status.Healthy)
	j := l.judge(&status)
	l.forgetIncidents(j)
	err = errors.Join(surveyErr, l.tell(j), l.beat(j))
	return j.next, err
}

func (l *look) takeDeaths() map[string]bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	died := map[string]bool{}
	for name, d := range l.destinations {
		died[name], d.Died = d.Died, false
	}
	return died
}

// calmDown ends the troubles of intake that have passed.
func (l *look) calmDown(healthy bool) {
	low := l.gateway.Disk().Low
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seenLow = l.seenLow || low
	// However late this look is, the requests are told of before they are forgotten.
	if healthy && l.active(ingestUnavailable, ingestSubject) && l.gateway.Store.Since(l.turnedAway.last) >= calmAfter {
		l.turnedAway = turnedAway{}
	}
}

func (l *look) active(k *kind, subject string) bool {
	a := l.alerts[key{k.name, subject}]
	return a != nil && a.active()
}
