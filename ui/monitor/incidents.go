package monitor

import (
	"maps"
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
	// Of rejections: how many of Count cannot be recovered, as their bodies were not kept, and the reason for the last.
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
		m.saveSoon()
	}
	i.Count, i.Last, i.Detail = i.Count+count, at, detail
	m.stir()
	return i
}

// addIncident lists an incident, if there is one, in the words that describe gives it.
func (j *judgement) addIncident(k *kind, subject string, describe func(incident) wire.Trouble) {
	if i, ok := j.incidents[key{k.name, subject}]; ok && !j.aged(i.Last, incidentLife) {
		t := describe(i)
		t.Since, t.Dismissible = i.Since, true
		j.add(k, subject, t)
	}
}

// period says when an incident happened.
func (i incident) period() string {
	if first, last := phrase.Moment(i.Since), phrase.Moment(i.Last); first != last {
		return "from " + first + " to " + last
	}
	return "on " + phrase.Moment(i.Last)
}

func (l *look) forgetIncidents(j *judgement) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.incidents, func(_ key, i *incident) bool { return j.aged(i.Last, incidentLife) })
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
	m.stir()
	m.mu.Unlock()
	return m.save()
}
