package monitor

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"holdfast/internal/api"
)

type alertType string

const (
	sourceSilent      alertType = api.SourceSilent
	sourceRejecting   alertType = api.SourceRejecting
	destinationDown   alertType = api.DestinationDown
	deliveryDead      alertType = api.DeliveryDead
	backlogOld        alertType = api.BacklogOld
	diskLow           alertType = api.DiskLow
	ingestUnavailable alertType = api.IngestUnavailable
	storageDamaged    alertType = api.StorageDamaged

	diskSubject   = "disk"
	ingestSubject = "ingest"
)

// alertTypes has every type, with the text of its resolution.
var alertTypes = [...]struct {
	alertType
	resolved string
}{
	{sourceSilent, "Source NAME is no longer overdue."},
	{sourceRejecting, "Source NAME is no longer rejecting requests."},
	{destinationDown, "Destination NAME has no failing deliveries or absent consumer any more."},
	{deliveryDead, "The dead letters of destination NAME have been dealt with."},
	{backlogOld, "Destination NAME has no old backlog any more."},
	{diskLow, "The data folder has room again."},
	{ingestUnavailable, "Holdfast is no longer answering 503."},
	{storageDamaged, "No damage has been met since Holdfast restarted. Unless the data folder was replaced, it may still be there."},
}

// Each is the gap before the next message about the same trouble.
var (
	reminderGaps = [...]time.Duration{time.Hour, 4 * time.Hour, 24 * time.Hour}                        // and then no more
	growthGaps   = [...]time.Duration{5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 6 * time.Hour} // the last repeats
)

// settleTimes is how long trouble must stay away to be resolved, by how often it has come back within relapseWindow.
var settleTimes = [...]time.Duration{30 * time.Second, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour}

const relapseWindow = time.Hour

type alertKey struct {
	Type    alertType `json:"type"`
	Subject string    `json:"subject"`
}

func (k alertKey) compare(other alertKey) int {
	return cmp.Or(cmp.Compare(k.Type, other.Type), cmp.Compare(k.Subject, other.Subject))
}

// alert is one trouble, from when it is found until relapseWindow after it is resolved. The exported fields are stored.
type alert struct {
	alertKey
	Text      string    `json:"text"` // as last told
	Since     time.Time `json:"since"`
	Told      time.Time `json:"told,omitzero"`    // zero until an event has been stored
	Cleared   time.Time `json:"cleared,omitzero"` // since when the trouble has been away
	Resolved  time.Time `json:"resolved,omitzero"`
	Grown     bool      `json:"grown,omitempty"` // since it was told
	Acute     bool      `json:"acute,omitempty"` // when it was told
	Reminders int       `json:"reminders,omitempty"`
	Growths   int       `json:"growths,omitempty"`
	Relapses  int       `json:"relapses,omitempty"`

	current string // Text, with today's counts
}

func (a *alert) active() bool { return a.Cleared.IsZero() }

// event is the body of an alert.
type event struct {
	alertKey
	Text     string    `json:"text"`
	Time     time.Time `json:"time"`
	Since    time.Time `json:"since,omitzero"`
	Resolved bool      `json:"resolved"`
	Reminder int       `json:"reminder,omitempty"`
}

// tell brings the alerts in line with what the look found. What cannot be stored now is left for the next look.
func (l *look) tell() error {
	for key, c := range l.found {
		a := l.alerts[key]
		if a == nil || !a.Resolved.IsZero() {
			raised := &alert{alertKey: key, Text: c.text, Since: cmp.Or(c.since, l.now)}
			if a != nil {
				raised.Relapses = min(a.Relapses+1, len(settleTimes)-1)
			}
			a, l.alerts[key] = raised, raised
			l.log.Warn("alert", "type", key.Type, "subject", key.Subject, "text", c.text)
		}
		a.current, a.Cleared, a.Grown = c.text, time.Time{}, a.Grown || c.grown
	}
	for key, a := range l.alerts {
		if _, found := l.found[key]; !found && a.active() {
			a.Cleared, a.Growths = l.now, 0
		}
	}
	l.show() // first, since a stalled disk holds up what follows

	var errs []error
	for _, a := range l.sortedAlerts() {
		errs = append(errs, l.advance(a, l.found[a.alertKey].acute))
	}
	err := errors.Join(errs...)
	if err != nil {
		l.next = min(l.next, busyLook)
	}
	return err
}

func (l *look) advance(a *alert, acute bool) error {
	next, e := *a, event{alertKey: a.alertKey, Text: a.current, Since: a.Since.UTC()}
	switch {
	case !a.Resolved.IsZero():
		if l.now.Sub(a.Resolved) >= relapseWindow {
			delete(l.alerts, a.alertKey)
		}
		return nil
	case a.Told.IsZero(), acute && !a.Acute:
	case !a.active():
		if !l.lasted(a.Cleared, settleTimes[a.Relapses]) {
			return nil
		}
		next.Resolved, e.Type, e.Text, e.Resolved = l.now, a.Type+".resolved", l.resolution(a), true
	case a.Grown && l.lasted(a.Told, growthGaps[a.Growths]):
		next.Growths, next.Reminders = min(a.Growths+1, len(growthGaps)-1), 0
	case !a.Grown && a.Reminders < len(reminderGaps) && l.lasted(a.Told, reminderGaps[a.Reminders]):
		next.Reminders++
		e.Reminder, e.Text = next.Reminders, "Reminder: "+e.Text
	default:
		return nil
	}
	if err := l.emit(e); err != nil {
		return err
	}
	if e.Resolved {
		l.log.Info("alert resolved", "type", a.Type, "subject", a.Subject)
	} else if !a.Told.IsZero() {
		l.log.Warn("alert", "type", a.Type, "subject", a.Subject, "text", e.Text)
	}
	next.Text, next.Told, next.Grown, next.Acute = a.current, l.now, false, a.Acute || acute
	*a = next
	return nil
}

func (l *look) resolution(a *alert) (text string) {
	if strings.HasPrefix(string(a.Type), "source.") && l.sources[a.Subject] == nil || a.Type == destinationDown && l.destinations[a.Subject] == nil {
		return a.Subject + " has left the configuration."
	}
	if a.Type == sourceSilent && a.Acute {
		return "Source " + a.Subject + " is pulling again."
	}
	for _, t := range alertTypes {
		if t.alertType == a.Type {
			text = strings.Replace(t.resolved, "NAME", a.Subject, 1)
		}
	}
	return text
}

func (l *look) emit(e event) error {
	e.Time = l.now.UTC()
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return l.gateway.Emit(string(e.Type), body)
}

// beat sends a heartbeat when one is due. Its absence is the alarm, so an unhealthy gateway sends none.
func (l *look) beat(healthy bool) error {
	every, now := l.config.Alerts.Heartbeat, l.clock.Uptime()
	if every == 0 {
		return nil
	}
	if left := l.lastBeat + every - now; l.beaten && left > 0 {
		l.next = min(l.next, left)
		return nil
	}
	l.next = min(l.next, every)
	if !healthy {
		return nil
	}
	err := l.emit(event{alertKey: alertKey{"heartbeat", "holdfast"}, Text: "Holdfast is taking requests."})
	if err == nil {
		l.lastBeat, l.beaten = now, true
	}
	return err
}

// show publishes the trouble that there is now. What has cleared is gone at once, though its resolution waits.
func (m *Monitor) show() {
	var shown []api.Alert
	for _, a := range m.sortedAlerts() {
		if a.active() {
			shown = append(shown, api.Alert{Type: string(a.Type), Subject: a.Subject, Text: a.current, Since: a.Since})
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.shown = shown
}
