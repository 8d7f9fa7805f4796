package monitor

import (
	"time"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

// incidentLife is how long something that has passed stays a trouble, unless it is dismissed.
const incidentLife = 24 * time.Hour

// incident is a trouble that leaves no state behind to be judged by, such as a 503. It is stored.
type incident struct {
	key
	Count  int64     `json:"count"`
	Since  time.Time `json:"since"`
	Last   time.Time `json:"last"`
	Detail string    `json:"detail,omitempty"` // of the last
	// Of rejections: the last that the quarantine took.
	LastID string `json:"last_id,omitempty"`
	// Of rejections: how many of Count were kept without a body, and the reason for the last of those.
	Lost       int64  `json:"lost,omitempty"`
	LostDetail string `json:"lost_detail,omitempty"`
}

// record adds what has just happened to an incident.
func (m *Monitor) record(k *kind, subject string, count int, detail string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.happened(k, subject, int64(count), m.clock.Now(), detail)
}

// happened adds to an incident. The caller holds mu.
func (m *Monitor) happened(k *kind, subject string, count int64, at time.Time, detail string) *incident {
	name := key{k.name, subject}
	i := m.incidents[name]
	if i == nil || m.gateway.Store.Since(i.Last) >= incidentLife {
		i = &incident{key: name, Since: at}
		m.incidents[name] = i
		signal(m.unsaved)
	}
	i.Count, i.Last, i.Detail = i.Count+count, at, detail
	m.lookSoon()
	return i
}

// incident returns an incident, and whether it is recent enough to be listed.
func (j *judgement) incident(k *kind, subject string) (i incident, listed bool) {
	i, listed = j.incidents[key{k.name, subject}]
	return i, listed && !j.aged(i.Last, incidentLife)
}

func (j *judgement) addIncident(i incident, t wire.Trouble) *trouble {
	t.Since, t.Dismissible = i.Since, true
	return j.add(kinds[i.Type], i.Subject, t)
}

// period says when an incident happened.
func (i incident) period() string {
	if first, last := phrase.Moment(i.Since), phrase.Moment(i.Last); first != last {
		return "from " + first + " to " + last
	}
	return "on " + phrase.Moment(i.Last)
}

// Dismiss ends a trouble that has passed. If it happens again, it is listed again.
func (m *Monitor) Dismiss(troubleType, subject string) error {
	var err error
	switch troubleType {
	case storageDamaged.name:
		err = m.gateway.Store.DismissLosses()
	case storageShrunk.name:
		err = m.gateway.Store.DismissShrinkages()
	}
	if err != nil {
		return err
	}
	m.looking.Lock()
	defer m.looking.Unlock()
	m.mu.Lock()
	delete(m.incidents, key{troubleType, subject})
	m.lookSoon()
	m.mu.Unlock()
	return m.save()
}
