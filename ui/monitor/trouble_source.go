package monitor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/ingest"
	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

// pullGrace lets an upstream restart without paging anyone.
const pullGrace = 2 * time.Minute

var (
	sourceSilent    = define(kind{wire.SourceSilent, wire.Warning, "Source NAME is no longer overdue.", 0})
	sourceRejecting = define(kind{wire.SourceRejecting, wire.Critical,
		"Source NAME is no longer rejecting requests.", 0})
	sourceUnreadable  = define(kind{"source.unreadable", wire.Warning, "Source NAME has refused no more messages.", 0})
	requestRejected   = define(kind{name: "request.rejected", severity: wire.Warning})
	quarantineDropped = define(kind{"quarantine.dropped", wire.Critical,
		"The quarantine of source NAME has dropped no more requests.", 0})
	requestUnrouted = define(kind{"request.unrouted", wire.Warning,
		"Source NAME has no unrouted requests any more.", operatorGrace})
	requestConflicting = define(kind{"request.conflicting", wire.Warning,
		"Source NAME has no conflicting requests any more.", 0})
)

func (j *judgement) judgeSource(s *wire.SourceStatus) {
	if known, watched := j.sources[s.Name]; watched {
		if !j.judgeShare(s) && !j.judgePull(s) { // a refusal or a broken link explains a silence
			j.judgeSilence(s.Name, &known)
		}
		j.judgeRejections(s.Name, known.Rejections)
	}
}

// judgeRequests finds the troubles of requests. They stay when their source is renamed or removed.
func (j *judgement) judgeRequests() {
	conflicting, unrouted := j.byOwner(false), j.byOwner(true)
	for _, k := range slices.SortedFunc(maps.Keys(j.incidents), key.compare) {
		_, watched := j.sources[k.Subject]
		switch i := j.incidents[k]; {
		case j.aged(i.Last, incidentLife):
		case k.Type == requestRejected.name && !watched:
			j.judgeRejections(k.Subject, rejections{})
		case k.Type == quarantineDropped.name:
			j.addIncident(i, wire.Trouble{
				Title: "The quarantine of " + k.Subject + " dropped requests",
				Look:  listRequests(wire.Rejected, k.Subject),
				Text: fmt.Sprintf("The quarantine of source %s had no room to keep at least %s, %s. "+
					"Redeliver from the provider's side, and consider %s.",
					k.Subject, phrase.Count(i.Count, "rejected request"), i.period(),
					cmp.Or(i.Detail, "raising storage.quarantine")),
			})
		case k.Type == sourceUnreadable.name:
			j.addIncident(i, wire.Trouble{Title: k.Subject + " refused what it pulled", Text: fmt.Sprintf(
				"Source %s refused %s that no Holdfast wrote, %s. Check what else publishes to its upstream.",
				k.Subject, phrase.Count(i.Count, "message"), i.period())})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(conflicting)) {
		many := phrase.Count(conflicting[name], "conflicting request")
		j.add(requestConflicting, name, j.withReplay(wire.Conflicting, name, wire.Trouble{
			Title: name + " is holding back " + many, Look: listRequests(wire.Conflicting, name),
			Text: fmt.Sprintf("Source %s is holding back %s: the ID and type of an earlier event, with other content. "+
				"Replay what is an event of its own, and discard the rest.", name, many),
		}))
	}
	for _, name := range slices.Sorted(maps.Keys(unrouted)) {
		j.add(requestUnrouted, name, j.withReplay(wire.Unrouted, name, wire.Trouble{
			Title: phrase.Count(unrouted[name], "request") + " to " + name + " went nowhere",
			Look:  listRequests(wire.Unrouted, name),
			Text: fmt.Sprintf("Source %s has %s: add a connection, reload, then replay.",
				name, phrase.Count(unrouted[name], "unrouted request")),
		}))
	}
}

// withReplay gives t the replay that ends it, or else says what has to come first.
func (j *judgement) withReplay(state, source string, t wire.Trouble) wire.Trouble {
	if j.config.Sources[source] == nil {
		t.Text += " The source has left the configuration, and must be put back before a replay."
	} else {
		t.Fix = []string{"replay", "--state", state, "--source", source}
	}
	return t
}

// judgePull reports whether the source's link is in trouble.
func (j *judgement) judgePull(s *wire.SourceStatus) bool {
	link, title := s.Pull, s.Name+" cannot pull from its upstream"
	a := j.alert(sourceSilent, s.Name)
	raised := a != nil && a.Acute
	switch {
	case s.CannotPull():
		t := j.add(sourceSilent, s.Name, wire.Trouble{
			Severity: wire.Critical, Title: title, Since: link.FailingSince,
			Text: fmt.Sprintf("Source %s cannot pull from %s (%s). Its events wait upstream. "+
				"Check that it is up, and the source's pull.url and pull.token.", s.Name, link.Upstream, link.Error),
		})
		t.acute = raised || j.aged(link.FailingSince, pullGrace)
		t.early = !t.acute
	case link != nil && raised && link.LastContact.IsZero(): // a restart is no sign of the upstream
		j.keep(sourceSilent, s.Name, title)
	default:
		return false
	}
	return true
}

// Unreadable is for relay.Options.
func (m *Monitor) Unreadable(source string, messages int) {
	m.record(sourceUnreadable, source, messages, "")
}

func (j *judgement) judgeSilence(name string, s *source) {
	every, since := j.config.Sources[name].ExpectEvery, s.silentSince()
	if every == 0 || !j.lasted(since, every) {
		return
	}
	text := fmt.Sprintf("Source %s has received no event since %s.", name, phrase.Moment(since))
	if s.LastRequest.IsZero() {
		text = fmt.Sprintf("Source %s has never received an event, and was set up on %s.", name, phrase.Moment(since))
	}
	j.add(sourceSilent, name, wire.Trouble{
		Title: name + " has gone silent", Since: since,
		Text: text + " Check the provider's delivery log, and run `holdfast doctor`.",
	})
}

func (j *judgement) judgeRejections(name string, r rejections) {
	i, listed := j.incident(requestRejected, name)
	if r.alarming(j.now) {
		j.add(sourceRejecting, name, j.withRecovery(i, r.Kept, name, wire.Trouble{
			Title: name + " is rejecting requests", Since: i.Since,
			Text: fmt.Sprintf("Source %s is rejecting requests (%s).", name, r.Reason),
		}))
	} else if listed {
		many := phrase.Count(i.Count, "request")
		j.addIncident(i, j.withRecovery(i, false, name, wire.Trouble{
			Title: name + " rejected " + many,
			Text: fmt.Sprintf("Source %s rejected %s that may have been its provider's, %s (%s).",
				name, many, i.period(), strings.ReplaceAll(i.Detail, "_", " ")),
		}))
	}
}

// withRecovery adds to t how to get rejected events back.
// othersKept says that a replay has more to verify than i counts.
func (j *judgement) withRecovery(i incident, othersKept bool, name string, t wire.Trouble) wire.Trouble {
	recoverable := othersKept || i.Count > i.Lost
	if i.LastID != "" {
		t.Look = []string{"requests", "show", i.LastID}
	} else if recoverable || i.Detail != string(ingest.BodyIncomplete) { // which is never stored
		t.Look = listRequests(wire.Rejected, name)
	}
	if i.Lost > 0 {
		t.Text += fmt.Sprintf(" No body was kept of %s: redeliver from the provider's side.",
			phrase.Count(i.Lost, "request"))
	}
	if !recoverable {
		return t
	}
	return j.withReplay(wire.Rejected, name, t)
}
