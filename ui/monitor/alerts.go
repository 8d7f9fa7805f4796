package monitor

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/phrase"
)

// Each is the gap before the next message about the same trouble. Reminders end with their last; growth's repeats.
var (
	reminderGaps = [...]time.Duration{time.Hour, 4 * time.Hour, 24 * time.Hour}
	growthGaps   = [...]time.Duration{5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 6 * time.Hour}
)

// quietTimes is how long a trouble must stay away to be resolved, by how often it has come back within relapseWindow.
var quietTimes = [...]time.Duration{30 * time.Second, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour}

const relapseWindow = time.Hour

// alert is one trouble, from when it is found until relapseWindow after it is resolved.
// The exported fields are stored.
type alert struct {
	key
	Text      string    `json:"text"` // of the trouble, as last told
	Since     time.Time `json:"since"`
	Told      time.Time `json:"told,omitzero"`    // zero until an event has been stored
	Cleared   time.Time `json:"cleared,omitzero"` // since when the trouble has been away
	Resolved  time.Time `json:"resolved,omitzero"`
	Grown     bool      `json:"grown,omitempty"` // since it was told
	Acute     bool      `json:"acute,omitempty"` // when it was told
	Reminders int       `json:"reminders,omitempty"`
	Growths   int       `json:"growths,omitempty"`
	Relapses  int       `json:"relapses,omitempty"`

	current *trouble // as last found; nil if only an earlier process found it
}

func (a *alert) active() bool { return a.Cleared.IsZero() }

// emission is the body of an alert.
type emission struct {
	key
	Text     string    `json:"text"`
	Time     time.Time `json:"time"`
	Since    time.Time `json:"since,omitzero"`
	Resolved bool      `json:"resolved"`
	Reminder int       `json:"reminder,omitempty"`
}

// alertText is a trouble's text, and where to look.
func (t *trouble) alertText() string {
	if t.Look == nil {
		return t.Text
	}
	return t.Text + " See `holdfast " + phrase.ShellLine(t.Look) + "`."
}

// tell brings the alerts in line with the troubles. What cannot be stored now is left for the next look.
func (m *Monitor) tell(j *judgement, died map[string]bool) error {
	seen := map[key]time.Time{}
	for _, t := range j.found {
		k := t.key()
		if _, again := seen[k]; again {
			continue
		}
		if seen[k] = m.seen[k]; seen[k].IsZero() {
			seen[k] = j.now
			m.log.Warn("trouble", "type", k.Type, "subject", k.Subject, "text", t.Text)
		}
		m.raise(j, t, seen[k], t.Type == deliveryDead.name && died[t.Subject])
	}
	m.seen = seen
	for k, a := range m.alerts {
		if _, found := seen[k]; !found && a.active() {
			a.Cleared, a.Growths = j.now, 0
		}
	}
	m.publishAlerts() // first, since a stalled disk holds up what follows

	var errs []error
	for _, a := range m.sortedAlerts() {
		errs = append(errs, m.advance(j, a))
	}
	m.publishAlerts()
	err := errors.Join(errs...)
	if err != nil {
		j.next = min(j.next, busyLook)
	}
	return err
}

// raise gives a trouble its alert, if it has one or one is due.
func (m *Monitor) raise(j *judgement, t *trouble, firstSeen time.Time, grown bool) {
	a, kind := m.alerts[t.key()], kinds[t.Type]
	if (a == nil || !a.active()) && (kind.resolved == "" || t.early || !j.aged(firstSeen, kind.grace)) {
		return
	}
	if a == nil || !a.Resolved.IsZero() {
		raised := &alert{key: t.key(), Text: t.Text, Since: cmp.Or(t.Since, firstSeen)}
		if a != nil {
			raised.Relapses = min(a.Relapses+1, len(quietTimes)-1)
		}
		a, m.alerts[t.key()] = raised, raised
		m.log.Warn("alert", "type", t.Type, "subject", t.Subject, "text", t.alertText())
	}
	a.current, a.Cleared = t, time.Time{}
	a.Grown = a.Grown || grown
}

func (m *Monitor) advance(j *judgement, a *alert) error {
	next, e, acute := *a, emission{key: a.key, Text: a.Text, Since: a.Since.UTC()}, false
	if t := a.current; t != nil {
		next.Text, e.Text, acute = t.Text, t.alertText(), t.acute && a.active()
	}
	switch {
	case !a.Resolved.IsZero():
		if j.aged(a.Resolved, relapseWindow) {
			delete(m.alerts, a.key)
		}
		return nil
	case a.Told.IsZero(), acute && !a.Acute:
	case !a.active():
		if !j.aged(a.Cleared, quietTimes[a.Relapses]) {
			return nil
		}
		next.Resolved, e.Type, e.Text, e.Resolved = j.now, a.Type+".resolved", m.resolution(a), true
	case a.Grown && j.aged(a.Told, growthGaps[a.Growths]):
		next.Growths, next.Reminders = min(a.Growths+1, len(growthGaps)-1), 0
	case !a.Grown && a.Reminders < len(reminderGaps) && j.aged(a.Told, reminderGaps[a.Reminders]):
		next.Reminders++
		e.Reminder, e.Text = next.Reminders, "Reminder: "+e.Text
	default:
		return nil
	}
	if err := m.emit(e); err != nil {
		return err
	}
	if e.Resolved {
		m.log.Info("alert resolved", "type", a.Type, "subject", a.Subject)
	} else if !a.Told.IsZero() {
		m.log.Warn("alert", "type", a.Type, "subject", a.Subject, "text", e.Text)
	}
	next.Told, next.Grown, next.Acute = j.now, false, a.Acute || acute
	*a = next
	return nil
}

func (m *Monitor) resolution(a *alert) string {
	switch kind := kinds[a.Type]; {
	case kind == nil: // of another version
		return "It is no longer a trouble."
	case strings.HasPrefix(a.Type, "source.") && m.sources[a.Subject] == nil,
		kind == destinationDown && m.destinations[a.Subject] == nil:
		return a.Subject + " has left the configuration."
	case kind == sourceSilent && a.Acute:
		return "Source " + a.Subject + " is pulling again."
	default:
		return strings.Replace(kind.resolved, "NAME", a.Subject, 1)
	}
}

func (m *Monitor) emit(e emission) error {
	e.Time = m.clock.Now().UTC()
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return m.gateway.Emit(e.Type, body)
}

// heartbeat sends a heartbeat when one is due. Its absence is the alarm, so an unhealthy gateway sends none.
func (m *Monitor) heartbeat(j *judgement) error {
	every, now := m.config.Alerts.Heartbeat, m.clock.Uptime()
	if every == 0 {
		return nil
	}
	if last := m.lastHeartbeat; last != nil && now < *last+every {
		j.next = min(j.next, *last+every-now)
		return nil
	}
	j.next = min(j.next, every)
	if !j.status.Healthy {
		return nil
	}
	err := m.emit(emission{key: key{"heartbeat", "holdfast"}, Text: "Holdfast is taking requests."})
	if err == nil {
		m.lastHeartbeat = &now
	}
	return err
}

// publishAlerts sets raised. An alert that has cleared leaves it at once, though its resolution waits.
func (m *Monitor) publishAlerts() {
	var raised []alert
	for _, a := range m.sortedAlerts() {
		if a.active() {
			raised = append(raised, *a)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.raised = raised
}

func (m *Monitor) sortedAlerts() []*alert {
	return slices.SortedFunc(maps.Values(m.alerts), func(a, b *alert) int { return a.compare(b.key) })
}
