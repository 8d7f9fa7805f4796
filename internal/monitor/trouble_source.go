package monitor

import (
	"fmt"
	"strings"
	"time"

	"holdfast/internal/api"
	"holdfast/internal/phrase"
)

// pullGrace lets an upstream restart without paging anyone.
const pullGrace = 2 * time.Minute

var (
	sourceSilent       = define(kind{api.SourceSilent, api.Warning, "Source NAME is no longer overdue.", 0})
	sourceRejecting    = define(kind{api.SourceRejecting, api.Critical, "Source NAME is no longer rejecting requests.", 0})
	sourceUnreadable   = define(kind{"source.unreadable", api.Warning, "Source NAME has refused no more messages.", 0})
	requestRejected    = define(kind{name: "request.rejected", severity: api.Warning})
	quarantineDropped  = define(kind{"quarantine.dropped", api.Critical, "The quarantine of source NAME has dropped no more requests.", 0})
	requestUnrouted    = define(kind{"request.unrouted", api.Warning, "Source NAME has no unrouted requests any more.", operatorGrace})
	requestConflicting = define(kind{"request.conflicting", api.Warning, "Source NAME has no conflicting requests any more.", 0})
)

func (j *judgement) judgeSource(s *api.SourceStatus) {
	if known, watched := j.sources[s.Name]; watched {
		if !j.judgeShare(s) && !j.judgePull(s) { // a refusal or a broken link explains a silence
			j.judgeSilence(s.Name, &known)
		}
		j.judgeRejections(s.Name, &known)
		j.judgeUnreadable(s.Name)
	}
	if n := s.Requests[api.Conflicting]; n > 0 {
		many := phrase.Count(n, "conflicting request")
		j.add(requestConflicting, s.Name, api.Trouble{
			Title: s.Name + " is holding back " + many,
			Text: fmt.Sprintf("Source %s is holding back %s: the ID and type of an earlier event, with other content. "+
				"Replay what is an event of its own, and discard the rest.", s.Name, many),
			Look: listRequests(api.Conflicting, s.Name), Fix: []string{"replay", "--state", api.Conflicting, "--source", s.Name},
		})
	}
	if s.Unrouted > 0 {
		j.add(requestUnrouted, s.Name, api.Trouble{
			Title: phrase.Count(s.Unrouted, "request") + " to " + s.Name + " went nowhere",
			Text:  fmt.Sprintf("Source %s has %s: add a connection, reload, then replay.", s.Name, phrase.Count(s.Unrouted, "unrouted request")),
			Look:  listRequests(api.Unrouted, s.Name), Fix: []string{"replay", "--state", api.Unrouted, "--source", s.Name},
		})
	}
}

// judgePull reports whether the source's link is in trouble.
func (j *judgement) judgePull(s *api.SourceStatus) bool {
	link, title := s.Pull, s.Name+" cannot pull from its upstream"
	a := j.alert(sourceSilent, s.Name)
	raised := a != nil && a.Acute
	switch {
	case s.CannotPull():
		t := j.add(sourceSilent, s.Name, api.Trouble{Severity: api.Critical, Title: title, Since: link.FailingSince, Text: fmt.Sprintf(
			"Source %s cannot pull from %s (%s). Its events wait upstream. Check that it is up, and the source's pull.url and pull.token.",
			s.Name, link.Upstream, link.Error)})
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

func (j *judgement) judgeUnreadable(name string) {
	j.addIncident(sourceUnreadable, name, func(i incident) api.Trouble {
		return api.Trouble{Title: name + " refused what it pulled", Text: fmt.Sprintf(
			"Source %s refused %s that no Holdfast wrote, %s. Check what else publishes to its upstream.", name, phrase.Count(i.Count, "message"), i.period())}
	})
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
	j.add(sourceSilent, name, api.Trouble{
		Title: name + " has gone silent", Since: since, Text: text + " Check the provider's delivery log, and run `holdfast doctor`.",
	})
}

func (j *judgement) judgeRejections(name string, s *source) {
	look := listRequests(api.Rejected, name)
	verifyAgain := []string{"replay", "--state", api.Rejected, "--source", name}
	rejected := j.incidents[key{requestRejected.name, name}]
	if rejected.LastID != "" {
		look = []string{"requests", "show", rejected.LastID}
	}
	if s.Rejections.alarming(j.now) {
		j.add(sourceRejecting, name, api.Trouble{
			Title: name + " is rejecting requests", Since: rejected.Since, Look: look, Fix: verifyAgain,
			Text: fmt.Sprintf("Source %s is rejecting requests (%s).", name, s.Rejections.Reason),
		})
	} else {
		j.addIncident(requestRejected, name, func(i incident) api.Trouble {
			many := phrase.Count(i.Count, "request")
			return api.Trouble{Title: name + " rejected " + many, Look: look, Fix: verifyAgain, Text: fmt.Sprintf(
				"Source %s rejected %s that may have been its provider's, %s (%s).", name, many, i.period(), strings.ReplaceAll(i.Detail, "_", " "))}
		})
	}
	j.addIncident(quarantineDropped, name, func(i incident) api.Trouble {
		return api.Trouble{Title: "The quarantine of " + name + " dropped requests", Look: listRequests(api.Rejected, name), Text: fmt.Sprintf(
			"The quarantine of source %s had no room to keep at least %s, %s. Redeliver from the provider's side, and consider raising storage.quarantine.",
			name, phrase.Count(i.Count, "rejected request"), i.period())}
	})
}
