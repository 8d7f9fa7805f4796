package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/internal/api"
	"holdfast/internal/phrase"
)

// trouble is something that needs a person, and the command to run next, if one helps.
type trouble struct {
	text string
	next []string
}

// troublesOf lists what is wrong, the most pressing first. Nothing is said twice.
func troublesOf(status api.Status) (troubles []trouble) {
	add := func(next []string, format string, args ...any) {
		troubles = append(troubles, trouble{fmt.Sprintf(format, args...), next})
	}
	if !status.Healthy {
		add([]string{"doctor"}, "Requests cannot be stored, and are answered 503: %s", status.Problem)
	}
	for _, alert := range status.Alerts {
		if !superseded(alert, status) {
			text, _, _ := strings.Cut(alert.Text, " See `") // the command has its own line
			add(afterAlert(alert), "%s (%s, %s)", text, alert.Type, ago(alert.Since, status.Time))
		}
	}
	for _, d := range status.Destinations {
		if t := laneTrouble(d, status.Time); t.text != "" {
			troubles = append(troubles, t)
		}
		if dead := d.Deliveries[api.Dead]; dead > 0 && !status.Alerted(api.DeliveryDead, d.Name) {
			add(listCauses(d.Name), "%s has %s", d.Name, phrase.Count(dead, "dead delivery"))
		}
		if d.Held > 0 {
			add(listDeliveries(api.Held, d.Name), "%s has %s whose connection or destination left the configuration", d.Name, phrase.Count(d.Held, "held delivery"))
		}
	}
	for _, job := range status.Jobs {
		if job.State == api.JobPaused {
			add([]string{"jobs", "resume", job.ID}, "%s", joined(": ", fmt.Sprintf("A %s is paused at %s of %s", job.Kind, phrase.Number(job.Ended()), phrase.Number(job.Selected)), job.Reason))
		}
	}
	for _, source := range status.Sources {
		if link := source.Pull; source.CannotPull() {
			add(nil, "%s stopped pulling %s (%s); its events wait upstream. Check that %s is up, and that the source's pull.url and pull.token are right",
				source.Name, ago(link.FailingSince, status.Time), link.Error, link.Upstream)
		}
		if source.Unrouted > 0 {
			add(listRequests(api.Unrouted, source.Name), "%s has %s: add a connection, then replay", source.Name, phrase.Count(source.Unrouted, "unrouted request"))
		}
		// Strangers knock on every source, so rejections alone are trouble only while nothing has passed.
		if rejected := source.Requests[api.Rejected]; rejected > 0 && source.Requests[api.Accepted] == 0 && !status.Alerted(api.SourceRejecting, source.Name) {
			add(listRequests(api.Rejected, source.Name), "%s has rejected %s and accepted none", source.Name, phrase.Count(rejected, "request"))
		}
	}
	return troubles
}

// laneTrouble has no text for a destination that is taking deliveries.
func laneTrouble(d api.DestinationStatus, now time.Time) trouble {
	pending := phrase.Count(d.Deliveries[api.Pending], "delivery") + " pending"
	if d.OldestPending > 0 {
		pending += ", the oldest for " + span(d.OldestPending.Duration())
	}
	resume, list := []string{"resume", d.Name}, listDeliveries(api.Pending, d.Name)
	switch {
	case d.State == api.LanePaused:
		return trouble{fmt.Sprintf("%s was paused %s; %s", d.Name, ago(d.PausedAt, now), pending), resume}
	case d.State == api.LaneDown:
		return trouble{fmt.Sprintf("%s went down %s (%s); %s", d.Name, ago(d.DownSince, now), d.LastCause, pending), list}
	case d.State == api.LaneThrottled:
		return trouble{fmt.Sprintf("%s asked to be left alone for %s more; %s", d.Name, span(d.ThrottledUntil.Sub(now)), pending), resume}
	case d.State == api.LaneFailing && d.Deliveries[api.Pending] > 0:
		return trouble{fmt.Sprintf("%s is failing (%s); %s", d.Name, d.LastCause, pending), list}
	}
	return trouble{}
}

// superseded reports whether another line tells of an alert's trouble, from fresher figures or with its cause.
func superseded(alert api.Alert, status api.Status) bool {
	switch alert.Type {
	case api.SourceSilent:
		return slices.ContainsFunc(status.Sources, func(s api.SourceStatus) bool { return s.Name == alert.Subject && s.CannotPull() })
	case api.DestinationDown, api.BacklogOld:
		return alert.Type == api.BacklogOld && status.Alerted(api.DestinationDown, alert.Subject) ||
			slices.ContainsFunc(status.Destinations, func(d api.DestinationStatus) bool {
				return d.Name == alert.Subject && laneTrouble(d, status.Time).text != ""
			})
	}
	return false
}

func afterAlert(alert api.Alert) []string {
	switch alert.Type {
	case api.SourceRejecting:
		return listRequests(api.Rejected, alert.Subject)
	case api.DestinationDown, api.BacklogOld:
		return listDeliveries(api.Pending, alert.Subject)
	case api.DeliveryDead:
		return listCauses(alert.Subject)
	}
	return []string{"doctor"}
}

func listRequests(state, source string) []string {
	return []string{"requests", "list", "--state", state, "--source", source}
}

func listDeliveries(state, destination string) []string {
	return []string{"deliveries", "list", "--state", state, "--destination", destination}
}

func listCauses(destination string) []string {
	return []string{"deliveries", "causes", "--destination", destination}
}
