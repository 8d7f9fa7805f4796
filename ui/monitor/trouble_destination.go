package monitor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"holdfast/internal/config"
	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

const (
	// breakerGrace lets an application restart without paging anyone.
	breakerGrace = 30 * time.Second
	// downAfter is for a destination without an open breaker, and for a pull consumer.
	downAfter = 5 * time.Minute
	// consumerGap is how long deliveries wait for a pull consumer before that is a trouble.
	consumerGap = time.Minute
	// causesTold bounds the causes that a text names.
	causesTold = 10
)

var (
	destinationDown = define(kind{wire.DestinationDown, wire.Critical,
		"Destination NAME has no failing deliveries or absent consumer any more.", 0})
	destinationFailing   = define(kind{name: "destination.failing", severity: wire.Warning})
	destinationPaused    = define(kind{name: "destination.paused", severity: wire.Warning})
	destinationThrottled = define(kind{name: "destination.throttled", severity: wire.Warning})
	deliveryDead         = define(kind{wire.DeliveryDead, wire.Critical,
		"The dead letters of destination NAME have been dealt with.", 0})
	deliveryHeld = define(kind{"delivery.held", wire.Warning,
		"Destination NAME has no held deliveries any more.", operatorGrace})
	deliveryStalled = define(kind{"delivery.stalled", wire.Critical,
		"Expressions are being run for destination NAME again.", time.Minute})
	deliveryRetrying = define(kind{name: "delivery.retrying", severity: wire.Warning})
	deliveryExpiring = define(kind{"delivery.expiring", wire.Critical,
		"No delivery to destination NAME is near its max_age any more.", 0})
	backlogOld = define(kind{wire.BacklogOld, wire.Warning,
		"Destination NAME has no old backlog any more.", 0})
	// It raises no alert, which would take the same way.
	alertUndelivered = define(kind{name: "alert.undelivered", severity: wire.Critical})
)

func (j *judgement) judgeDestination(d *wire.DestinationStatus) {
	if _, configured := j.destinations[d.Name]; configured {
		j.judgePace(d)
		j.judgeStalls(d)
		told := j.judgeDown(d) || j.judgeConsumer(d) || j.judgeFailing(d)
		j.judgeRetries(d, told)
	}
	j.judgeDead(d)
	j.judgeHeld(d)
	j.judgeBacklog(d)
}

// age reads like "3 minutes". It is for titles, which are not kept.
func (j *judgement) age(t time.Time) string {
	return strings.TrimSpace(humanize.RelTime(t, t.Add(max(j.now.Sub(t), time.Second)), "", ""))
}

func listPending(d *wire.DestinationStatus) []string { return listDeliveries(wire.Pending, d.Name) }

func waiting(d *wire.DestinationStatus) string {
	return phrase.Count(d.Deliveries[wire.Pending], "delivery is", "deliveries are") + " waiting."
}

func (j *judgement) judgePace(d *wire.DestinationStatus) {
	t := wire.Trouble{Look: listPending(d), Fix: []string{"resume", d.Name}}
	switch d.State {
	case wire.LanePaused:
		t.Title, t.Since = fmt.Sprintf("%s was paused %s ago", d.Name, j.age(d.PausedAt)), d.PausedAt
		t.Text = fmt.Sprintf("Destination %s was paused on %s. %s", d.Name, phrase.Moment(d.PausedAt), waiting(d))
		j.add(destinationPaused, d.Name, t)
	case wire.LaneThrottled:
		t.Title, t.Since = d.Name+" asked Holdfast to slow down", d.LastFailure
		t.Text = fmt.Sprintf("Destination %s asked to be left alone until %s. %s",
			d.Name, phrase.Moment(d.ThrottledUntil), waiting(d))
		j.add(destinationThrottled, d.Name, t)
	}
}

func (j *judgement) judgeStalls(d *wire.DestinationStatus) {
	if d.Deliveries[wire.Pending] == 0 {
		return
	}
	stalls, text := j.gateway.Stalls(d.Name), ""
	for _, connection := range slices.Sorted(maps.Keys(stalls))[:min(len(stalls), causesTold)] {
		text += fmt.Sprintf("The expressions of connection %s cannot be run (%v). ", connection, stalls[connection])
	}
	if text != "" {
		j.add(deliveryStalled, d.Name, wire.Trouble{
			Title: "Expressions cannot be run for " + d.Name, Look: listPending(d),
			Text: text + "Holdfast keeps trying; " +
				"see whether the machine is short of memory, processes or descriptors. " + waiting(d),
		})
	}
}

// judgeDown, judgeConsumer and judgeFailing report whether they found a trouble.
func (j *judgement) judgeDown(d *wire.DestinationStatus) bool {
	failed, open := j.destinations[d.Name].Failing, !d.DownSince.IsZero()
	if failed.Attempts == 0 || d.Deliveries[wire.Pending] == 0 {
		return false
	}
	due := j.alert(destinationDown, d.Name) != nil || d.State != wire.LanePaused &&
		(open && j.lasted(d.DownSince, breakerGrace) || failed.Attempts > 1 && j.lasted(failed.Since, downAfter))
	if !due && !open {
		return false
	}
	j.add(destinationDown, d.Name, wire.Trouble{
		Title: d.Name + " has been down for " + j.age(failed.Since), Since: failed.Since, Look: listPending(d),
		Text: fmt.Sprintf("Destination %s has failed every attempt since %s (%s). %s",
			d.Name, phrase.Moment(failed.Since), failed.Cause, waiting(d)),
	}).early = !due
	return true
}

func (j *judgement) judgeConsumer(d *wire.DestinationStatus) bool {
	settings, known := j.config.Destinations[d.Name], j.destinations[d.Name]
	// No consumer could have those that are held.
	pending, raised := d.Deliveries[wire.Pending] > d.Held, j.alert(destinationDown, d.Name) != nil
	if !settings.OnDemand || d.State == wire.LanePaused && !raised {
		return false
	}
	title, since, never := "No consumer is pulling from "+d.Name, known.lastContact, known.lastContact.IsZero()
	if never && raised { // a restart is no sign of the consumer
		j.keep(destinationDown, d.Name, title)
		return true
	}
	if never {
		since = known.watched
	}
	// A consumer that holds a lease has that long to come back.
	overdue := j.lasted(since, max(downAfter, settings.Timeout))
	missed := pending && (never || j.lasted(since, max(consumerGap, settings.Timeout)))
	t := wire.Trouble{Title: title, Since: since, Look: listPending(d), Text: fmt.Sprintf(
		"No consumer has asked destination %s for deliveries since %s. They are kept until one does. %s",
		d.Name, phrase.Moment(since), waiting(d))}
	switch events := j.carriesEvents(d.Name); {
	case missed && !events && j.onlyAlertsWait(d):
		j.add(alertUndelivered, d.Name, t)
	case missed || events && overdue:
		j.add(destinationDown, d.Name, t).early = !overdue
	default:
		return false
	}
	return true
}

func (j *judgement) carriesEvents(destination string) bool {
	if j.fed == nil {
		j.fed = map[string]bool{}
		for _, c := range j.config.Connections {
			j.fed[c.Destination] = j.fed[c.Destination] || c.Source != config.AlertSource
		}
	}
	return j.fed[destination]
}

// onlyAlertsWait reports whether no event is known to wait for d. The configuration can tell that
// before a look has, unless events are left from a connection that has been removed or pointed elsewhere.
func (j *judgement) onlyAlertsWait(d *wire.DestinationStatus) bool {
	f := j.findings[d.Name]
	if j.destinations[d.Name].Failing.Attempts > 0 {
		return false
	}
	fedAlerts := slices.ContainsFunc(j.config.Sources[config.AlertSource].Connections,
		func(c *config.Connection) bool { return c.Destination == d.Name })
	return f.onlyAlertsWait || fedAlerts && !j.carriesEvents(d.Name) && d.Held == 0 && f.waitingSince.IsZero()
}

func (j *judgement) judgeFailing(d *wire.DestinationStatus) bool {
	pending := d.Deliveries[wire.Pending] > 0
	if d.DownSince.IsZero() && (d.State != wire.LaneFailing || !pending) {
		return false
	}
	k, t := destinationFailing, wire.Trouble{
		Title: d.Name + " is failing", Since: d.FailingSince, Look: listPending(d),
		Text: fmt.Sprintf("Destination %s is failing (%s). %s", d.Name, d.LastCause, waiting(d)),
	}
	switch {
	case !pending:
		t.Look, t.Text = doctor(), fmt.Sprintf("Destination %s has not been reached since it went down on %s (%s). "+
			"Nothing is waiting; the next delivery, or a test event, will show whether it is back.",
			d.Name, phrase.Moment(d.DownSince), d.LastCause)
	case j.onlyAlertsWait(d):
		k, t.Title = alertUndelivered, "Alerts are not reaching "+d.Name
		t.Text = fmt.Sprintf("Alerts or heartbeats cannot be delivered to destination %s (%s). %s",
			d.Name, d.LastCause, waiting(d))
	}
	j.add(k, d.Name, t)
	return true
}

// judgeRetries is of a delivery that keeps failing, whatever becomes of the others.
// told says that its destination's trouble covers it.
func (j *judgement) judgeRetries(d *wire.DestinationStatus, told bool) {
	r, maxAge := j.findings[d.Name].retrying, j.config.Destinations[d.Name].Retry.MaxAge
	if r.Delivery == nil || d.Deliveries[wire.Pending] == 0 || d.State == wire.LanePaused {
		return
	}
	t := wire.Trouble{
		Title: "A delivery to " + d.Name + " keeps failing", Since: r.since, Look: listPending(d),
		Text: fmt.Sprintf("Delivery %s to destination %s has failed %s since %s (%s).",
			r.ID, d.Name, phrase.Count(r.Last.Number, "attempt"), phrase.Moment(r.since), r.Cause),
	}
	switch {
	case isAlert(r.Delivery):
		if !told {
			t.Title = "An alert is not reaching " + d.Name
			j.add(alertUndelivered, d.Name, t)
		}
	case j.over(maxAge - maxAge/4 - j.gateway.Age(r.Delivery)):
		t.Title = "A delivery to " + d.Name + " is running out of time"
		t.Text += " It is near its retry.max_age, after which it becomes a dead letter. " + waiting(d)
		j.add(deliveryExpiring, d.Name, t)
	case !told:
		t.Text += " It is tried again. " + waiting(d)
		j.add(deliveryRetrying, d.Name, t)
	}
}

func (j *judgement) judgeDead(d *wire.DestinationStatus) {
	if len(d.DeadCauses) == 0 {
		return
	}
	var causes []string
	var since time.Time
	for i, c := range d.DeadCauses {
		text := phrase.Number(c.Count) + " of " + c.Cause
		if !c.Since.IsZero() {
			text += " since " + phrase.Moment(c.Since)
			since = earliest(since, c.Since)
		}
		if i < causesTold {
			causes = append(causes, text)
		}
	}
	if more := len(d.DeadCauses) - len(causes); more > 0 {
		causes = append(causes, "and "+phrase.Count(more, "more cause"))
	}
	dead := d.Deliveries[wire.Dead]
	k, many := deliveryDead, phrase.Count(dead, "dead letter")
	if j.findings[d.Name].onlyAlertsDead && !j.destinations[d.Name].Died {
		k, many = alertUndelivered, phrase.Count(dead, "dead alert or heartbeat", "dead alerts or heartbeats")
	}
	t := wire.Trouble{
		Title: many + " for " + d.Name, Since: since,
		Text: fmt.Sprintf("Destination %s has %s: %s.", d.Name, many, strings.Join(causes, "; ")),
		Look: []string{"deliveries", "causes", "--destination", d.Name},
		Fix:  []string{"retry", "--state", wire.Dead, "--destination", d.Name},
	}
	if !slices.ContainsFunc(d.DeadCauses, func(c wire.CauseCount) bool { return c.Hold == nil }) {
		hold := d.DeadCauses[0].Hold
		t.Text += fmt.Sprintf(" They cannot be retried, because %s. %s", hold.Reason, hold.Advice("them"))
		if t.Fix[0] = "replay"; hold.ReplayTo == "" {
			t.Fix = nil
		}
	}
	j.add(k, d.Name, t)
}

// earliest takes the zero time as unknown.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (j *judgement) judgeHeld(d *wire.DestinationStatus) {
	if d.Held == 0 {
		return
	}
	t := wire.Trouble{
		Title: phrase.Count(d.Held, "delivery is", "deliveries are") + " held for " + d.Name,
		Look:  listDeliveries(wire.Held, d.Name),
		Text:  fmt.Sprintf("Destination %s has %s.", d.Name, phrase.Count(d.Held, "held delivery")),
	}
	for _, g := range d.HeldGroups[:min(len(d.HeldGroups), causesTold)] {
		them := "them"
		if g.Count == 1 {
			them = "it"
		}
		t.Text += fmt.Sprintf(" %s on connection %s because %s. %s",
			phrase.Count(g.Count, "waits", "wait"), g.Connection, g.Reason, g.Advice(them))
		if g.ReplayTo != "" {
			t.Fix = []string{"replay", "--state", wire.Held, "--destination", d.Name}
		}
	}
	j.add(deliveryHeld, d.Name, t)
}

func (j *judgement) judgeBacklog(d *wire.DestinationStatus) {
	pending, age := d.Deliveries[wire.Pending], j.config.Alerts.BacklogAge
	if pending == 0 {
		return
	}
	// What the last look found may have gone since. OldestPending is fresh, and no wait is longer.
	oldest, f := j.now.Add(-d.OldestPending.Duration()), j.findings[d.Name]
	if !j.lasted(oldest, age) {
		return
	}
	t := wire.Trouble{Title: d.Name + " is falling behind", Since: f.waitingSince, Look: listPending(d)}
	k := backlogOld
	switch {
	case f.onlyAlertsWait && j.byKey[key{alertUndelivered.name, d.Name}] == nil:
		k, t.Title, t.Since = alertUndelivered, "Alerts are waiting for "+d.Name, oldest
	case t.Since.IsZero() || !j.lasted(t.Since, age):
		return
	}
	t.Text = fmt.Sprintf("Destination %s (%s) has %s, the oldest waiting since %s.",
		d.Name, d.State, phrase.Count(pending, "pending delivery"), phrase.Moment(t.Since))
	j.add(k, d.Name, t)
}
