package monitor

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// sourceKinds are the kinds whose subject is a source, and so follows its rename.
var sourceKinds = []*kind{
	sourceSilent, sourceRejecting, sourceUnreadable, sourceRefused,
	requestRejected, requestUnrouted, requestConflicting, quarantineDropped,
}

// knownAs returns the name under which a source of c has been known so far, or "" if that was another's.
func (m *Monitor) knownAs(c *config.Config, name string) string {
	for _, r := range c.Past.Renames {
		if r.At.After(m.renamed) && c.Past.NameNow(r.From, m.renamed) == name {
			return r.From
		}
	}
	if c.Past.NameNow(name, m.renamed) != name {
		return ""
	}
	return name
}

// followRenames moves incidents and alerts to their sources' new names. The caller holds both locks.
func (m *Monitor) followRenames(past *config.Past) {
	if !past.LastRename().After(m.renamed) {
		return
	}
	now := func(k key) key {
		if slices.Contains(sourceKinds, kinds[k.Type]) {
			k.Subject = past.NameNow(k.Subject, m.renamed)
		}
		return k
	}
	incidents, alerts, seen := map[key]*incident{}, map[key]*alert{}, map[key]time.Time{}
	byLast := func(a, b *incident) int { return a.Last.Compare(b.Last) }
	for _, i := range slices.SortedFunc(maps.Values(m.incidents), byLast) {
		i.key = now(i.key)
		if earlier := incidents[i.key]; earlier != nil { // two sources have become one
			i.Count, i.Lost, i.Since = i.Count+earlier.Count, i.Lost+earlier.Lost, earliest(i.Since, earlier.Since)
		}
		incidents[i.key] = i
	}
	for k, a := range m.alerts {
		if a.key = now(k); a.key != k {
			a.Text, a.current = strings.Replace(a.Text, "ource "+k.Subject+" ", "ource "+a.Subject+" ", 1), nil
		}
		if other := alerts[a.key]; other == nil || !other.active() {
			alerts[a.key] = a
		}
	}
	for k, since := range m.seen {
		seen[now(k)] = since
	}
	m.incidents, m.alerts, m.seen, m.renamed = incidents, alerts, seen, past.LastRename()
}

// leftoverKey stands for the unrouted, or else the conflicting, requests that are stored under a name.
type leftoverKey struct {
	name     string
	unrouted bool
}

// surveyLeftovers counts by source the requests that wait under a name
// which their source has given up and another has taken.
func (m *Monitor) surveyLeftovers() error {
	leftovers := map[leftoverKey]map[string]int64{}
	for _, r := range m.config.Past.Renames {
		for _, k := range []leftoverKey{{r.From, true}, {r.From, false}} {
			if m.sources[k.name] != nil && leftovers[k] == nil {
				leftovers[k] = map[string]int64{}
				if err := m.countLeftovers(k, leftovers[k]); err != nil {
					return err
				}
			}
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.leftovers = leftovers
	return nil
}

func (m *Monitor) countLeftovers(k leftoverKey, counts map[string]int64) error {
	q := wal.RequestQuery{Sources: []string{k.name}, State: event.Conflicting, Unrouted: k.unrouted}
	end := event.FirstID(m.config.Past.LastRename().Add(time.Millisecond)) // IDs are in milliseconds
	for span := (wal.Span{High: event.DeliveryID{Request: end}}); ; {
		ids, err := m.gateway.Store.RequestIDs(q, span, surveyLimit)
		if err != nil || len(ids) == 0 {
			return err
		}
		for _, id := range ids {
			if owner := m.config.SourceOf(k.name, id.Time()); owner != nil && owner.Name != k.name {
				counts[owner.Name]++
			}
			span.Low.Request = id.Next()
		}
	}
}

// byOwner counts the unrouted, or else the conflicting, requests by the source that they now belong to.
func (j *judgement) byOwner(unrouted bool) map[string]int64 {
	counts := map[string]int64{}
	for _, s := range j.status.Sources {
		n, others := s.Requests[wire.Conflicting], j.leftovers[leftoverKey{s.Name, unrouted}]
		if unrouted {
			n = s.Unrouted
		}
		for _, owner := range slices.Sorted(maps.Keys(others)) {
			if share := min(others[owner], n); share > 0 { // some may have gone since the survey
				counts[owner], n = counts[owner]+share, n-share
			}
		}
		if n > 0 {
			counts[cmp.Or(s.RenamedTo, s.Name)] += n
		}
	}
	return counts
}
