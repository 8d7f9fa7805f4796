package cli

import (
	"fmt"

	"holdfast/internal/api"
	"holdfast/internal/phrase"
)

// trouble is something that needs a person, and the command to run next.
type trouble struct {
	text string
	next []string
}

// troublesOf lists what is wrong, the most pressing first. What an alert says is not said again.
func troublesOf(status api.Status) (troubles []trouble) {
	add := func(next []string, format string, args ...any) {
		troubles = append(troubles, trouble{fmt.Sprintf(format, args...), next})
	}
	if !status.Healthy {
		add([]string{"doctor"}, "Requests cannot be stored, and are answered 503: %s", status.Problem)
	}
	for _, alert := range status.Alerts {
		add(afterAlert(alert), "%s (%s, %s)", alert.Text, alert.Type, ago(alert.Since, status.Time))
	}
	for _, d := range status.Destinations {
		pending := phrase.Count(d.Deliveries[api.Pending], "delivery") + " pending"
		switch {
		case d.State == api.LanePaused:
			add([]string{"resume", d.Name}, "%s was paused %s; %s", d.Name, ago(d.PausedAt, status.Time), pending)
		case d.State == api.LaneDown && !status.Alerted(api.DestinationDown, d.Name):
			add(listDeliveries(api.Pending, d.Name), "%s went down %s (%s); %s", d.Name, ago(d.DownSince, status.Time), d.LastCause, pending)
		case d.State == api.LaneThrottled:
			add([]string{"resume", d.Name}, "%s asked to be left alone for %s more; %s", d.Name, span(d.ThrottledUntil.Sub(status.Time)), pending)
		case d.State == api.LaneFailing && d.Deliveries[api.Pending] > 0:
			add(listDeliveries(api.Pending, d.Name), "%s is failing (%s); %s", d.Name, d.LastCause, pending)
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
		if link := source.Pull; link != nil && link.Error != "" {
			add([]string{"doctor"}, "%s stopped pulling %s (%s); its events wait upstream", source.Name, ago(link.FailingSince, status.Time), link.Error)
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
