package monitor

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// sourceKinds are the kinds whose subject is a source, and so follows its rename.
var sourceKinds = []*kind{
	sourceSilent, sourceRejecting, sourceUnreadable, sourceRefused,
	requestRejected, requestUnrouted, requestConflicting, quarantineDropped,
}

func (k key) ofSource() bool { return slices.Contains(sourceKinds, kinds[k.Type]) }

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
		if k.ofSource() {
			k.Subject = past.NameNow(k.Subject, m.renamed)
		}
		return k
	}
	incidents, alerts, seen := map[key]*incident{}, map[key]*alert{}, map[key]time.Time{}
	for _, i := range slices.SortedFunc(maps.Values(m.incidents), func(a, b *incident) int { return a.Last.Compare(b.Last) }) {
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

// surveyReusedNames counts by source the unrouted and conflicting requests
// that wait under a name which their source has given up and another has taken.
func (l *look) surveyReusedNames() error {
	namesakes := map[string]map[wal.Class]map[string]int64{}
	for _, r := range l.config.Past.Renames {
		if l.sources[r.From] == nil || namesakes[r.From] != nil {
			continue
		}
		namesakes[r.From] = map[wal.Class]map[string]int64{}
		for _, class := range []wal.Class{wal.RequestsUnrouted, wal.RequestsConflicting} {
			var err error
			if namesakes[r.From][class], err = l.countNamesakes(wal.Bucket{Class: class, Name: r.From}); err != nil {
				return err
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, s := range l.sources {
		s.namesakes = namesakes[name]
	}
	return nil
}

func (l *look) countNamesakes(b wal.Bucket) (map[string]int64, error) {
	counts := map[string]int64{}
	for span := (wal.Span{}); ; {
		ids, err := l.gateway.Store.Members([]wal.Bucket{b}, span, scanPage)
		if err != nil || len(ids) == 0 {
			return counts, err
		}
		for _, id := range ids {
			if !id.Request.Time().Before(l.config.Past.LastRename()) {
				return counts, nil
			}
			if owner := l.config.SourceOf(b.Name, id.Request.Time()); owner != nil && owner.Name != b.Name {
				counts[owner.Name]++
			}
			span.Low = id.Next()
		}
	}
}

// attribute adds n requests of a class, stored under s's name, to the counts of the sources that they belong to.
func (j *judgement) attribute(counts map[string]int64, s *wire.SourceStatus, class wal.Class, n int64) {
	others := j.sources[s.Name].namesakes[class]
	for _, owner := range slices.Sorted(maps.Keys(others)) {
		if share := min(others[owner], n); share > 0 { // some may have gone since the survey
			counts[owner], n = counts[owner]+share, n-share
		}
	}
	if n > 0 {
		counts[cmp.Or(s.RenamedTo, s.Name)] += n
	}
}
