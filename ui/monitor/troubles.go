package monitor

import (
	"cmp"
	"slices"
	"time"

	"holdfast/internal/wire"
	"holdfast/wal/upkeep"
)

// kind is a type of trouble. To add one, define it beside the judge that finds
// it, and give it a row in docs/monitoring.md. Every view takes it from there.
type kind struct {
	name     string
	severity wire.Severity
	// resolved is the text that ends its alert, with NAME for the subject. Without one, it raises no alert.
	resolved string
	// grace is how long looks must have found it before its alert is raised.
	grace time.Duration
}

var kinds = map[string]*kind{}

func define(k kind) *kind {
	kinds[k.name] = &k
	return &k
}

// key names a trouble, and its alert.
type key struct {
	Type    string `json:"type"`
	Subject string `json:"subject"`
}

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.Type, other.Type), cmp.Compare(k.Subject, other.Subject))
}

// trouble is a wire.Trouble with what its alert needs.
type trouble struct {
	wire.Trouble
	early bool // it raises no alert yet
	acute bool // it has become worse, to be told at once
}

func (t *trouble) key() key { return key{t.Type, t.Subject} }

// judgement finds the troubles of one status. It reads that status and a copy of the
// monitor's memory, and never waits for the store, so it works while the disk is stalled.
type judgement struct {
	memory
	status  *wire.Status
	gateway *Gateway
	disk    upkeep.Disk
	now     time.Time
	next    time.Duration // until time alone could change the outcome
	found   []*trouble
	byKey   map[key]*trouble // the first of found under each
	fed     map[string]bool  // see carriesEvents
}

// memory is a copy of what the monitor's mu guards.
type memory struct {
	facts
	sources      map[string]source
	destinations map[string]destination
	incidents    map[key]incident
}

func (m *Monitor) judge(status *wire.Status) *judgement {
	j := &judgement{
		memory: m.recall(), status: status, gateway: &m.gateway, disk: m.gateway.Disk(),
		now: status.Time, next: idleLook, byKey: map[key]*trouble{},
	}
	j.restate()
	j.judgeIntake()
	j.judgeDisk()
	j.judgeStorage()
	j.judgeReload()
	for i := range status.Destinations {
		j.judgeDestination(&status.Destinations[i])
	}
	for i := range status.Sources {
		j.judgeSource(&status.Sources[i])
	}
	j.judgeRequests()
	for i := range status.Certificates {
		j.judgeCertificate(&status.Certificates[i])
	}
	j.judgeJobs()
	// "critical" sorts before "warning".
	slices.SortStableFunc(j.found, func(a, b *trouble) int { return cmp.Compare(a.Severity, b.Severity) })
	return j
}

func (m *Monitor) recall() memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	return memory{m.facts, copies(m.sources), copies(m.destinations), copies(m.incidents)}
}

func copies[K comparable, V any](pointers map[K]*V) map[K]V {
	values := make(map[K]V, len(pointers))
	for k, v := range pointers {
		values[k] = *v
	}
	return values
}

// add lists a trouble, and returns it for the judge to mark as early or acute.
func (j *judgement) add(k *kind, subject string, t wire.Trouble) *trouble {
	t.Type, t.Subject, t.Severity = k.name, subject, cmp.Or(t.Severity, k.severity)
	added := &trouble{Trouble: t}
	if j.found = append(j.found, added); j.byKey[added.key()] == nil {
		j.byKey[added.key()] = added
	}
	return added
}

// lasted reports whether d has passed since a time on the wall clock as it is now set.
// If not, there will be a look when it has.
func (j *judgement) lasted(since time.Time, d time.Duration) bool {
	return j.over(d - j.now.Sub(since))
}

// aged is lasted for things that expire, which a step of the wall clock must not hurry.
func (j *judgement) aged(reading time.Time, d time.Duration) bool {
	return j.over(d - j.gateway.Store.Since(reading))
}

func (j *judgement) over(left time.Duration) bool {
	if left > 0 {
		j.next = min(j.next, max(left, time.Second))
	}
	return left <= 0
}

// restate moves the readings that troubles are timed from to the wall clock as it is now set.
func (j *judgement) restate() {
	restate := func(readings ...*time.Time) {
		for _, t := range readings {
			*t = j.gateway.Store.Restate(*t)
		}
	}
	restate(&j.started)
	for name, s := range j.sources {
		run := s.Rejections.RunEnd.Sub(s.Rejections.Last)
		restate(&s.Configured, &s.LastRequest, &s.Rejections.Last)
		s.Rejections.RunEnd = s.Rejections.Last.Add(run)
		j.sources[name] = s
	}
	for name, d := range j.destinations {
		restate(&d.Failing.Since, &d.watched, &d.lastContact)
		j.destinations[name] = d
	}
}

// alert returns the alert that is raised for a trouble, or nil.
func (f *facts) alert(k *kind, subject string) *alert {
	if i, found := slices.BinarySearchFunc(f.raised, key{k.name, subject}, alert.compare); found {
		return &f.raised[i]
	}
	return nil
}

// keep lists a trouble as its alert last told it, while nothing is known that could end it.
func (j *judgement) keep(k *kind, subject, title string) {
	if a := j.alert(k, subject); a != nil {
		j.add(k, subject, wire.Trouble{Title: title, Text: a.Text, Since: a.Since})
	}
}

func doctor() []string { return []string{"doctor"} }

func listRequests(state, source string) []string {
	return []string{"requests", "list", "--state", state, "--source", source}
}

func listDeliveries(state, destination string) []string {
	return []string{"deliveries", "list", "--state", state, "--destination", destination}
}
