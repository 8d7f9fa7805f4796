package console

import (
	"context"
	"slices"
	"strings"
	"time"

	"holdfast/internal/api"
	"holdfast/internal/phrase"
)

// trouble is something that needs a person, with what they can do about it.
type trouble struct {
	Tone        tone
	Icon        string
	Title, Text string
	Look, Fix   action
}

// action is a link, or with Post a button.
type action struct {
	Label, Icon, URL string
	Post             bool
}

// troubles come worst first.
func (c *Console) troubles(ctx context.Context, status api.Status) (all []trouble, err error) {
	if !status.Healthy {
		all = append(all, trouble{Tone: bad, Icon: "disk", Title: "New requests are being turned away with 503", Text: sentence(status.Problem)})
	}
	for _, d := range status.Destinations {
		all = append(all, c.laneTroubles(d)...)
	}
	dead, err := c.Ops.DeadLetters(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, d := range status.Destinations {
		largest, i := named(dead.Groups, d.Name, func(g api.DeadGroup) string { return g.Destination })
		if n := d.Deliveries[api.Dead]; n > 0 && i >= 0 {
			why := capital(words(largest.Cause)) + ". The latest arrived " + c.ago(largest.Newest) + "."
			if largest.Count < n {
				why = "The commonest cause is " + words(largest.Cause) + "."
			}
			all = append(all, trouble{
				bad, "dead", phrase.Count(n, "dead letter") + " for " + d.Name, why,
				action{Label: "See why", URL: "/dead"},
				action{Label: "Retry", Icon: "retry", URL: link("/confirm", "kind", "retry", "state", api.Dead, "destination", d.Name)},
			})
		}
	}
	for _, s := range status.Sources {
		found, err := c.sourceTroubles(ctx, s)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	for _, a := range status.Alerts {
		if t := c.alertTrouble(a, status); t.Title != "" {
			all = append(all, t)
		}
	}
	for _, job := range status.Jobs {
		if job.State == api.JobPaused {
			all = append(all, trouble{
				warn, "pause", "A " + string(job.Kind) + " job is paused with " + phrase.Count(job.Remaining, "delivery") + " to go", sentence(job.Reason),
				action{Label: "See the job", URL: "/jobs/" + job.ID}, action{"Resume", "play", "/jobs/" + job.ID + "/resume", true},
			})
		}
	}
	slices.SortStableFunc(all, func(a, b trouble) int { return strings.Compare(string(a.Tone), string(b.Tone)) }) // bad, then warn
	return all, nil
}

// alertTrouble has no Title if the same is told from fresher figures.
func (c *Console) alertTrouble(a api.Alert, status api.Status) trouble {
	t := trouble{Tone: warn, Icon: "clock", Text: strings.ReplaceAll(a.Text, "`", "")}
	lane, _ := named(status.Destinations, a.Subject, laneName)
	source, _ := named(status.Sources, a.Subject, sourceName)
	switch untold := len(c.laneTroubles(lane)) == 0; {
	case a.Type == api.SourceSilent && !source.CannotPull():
		t.Title, t.Look = a.Subject+" has gone silent", seeSource(a.Subject)
	case a.Type == api.DiskLow:
		t.Icon, t.Title = "disk", "The disk is running out of room"
		t.Look = action{Label: "See what waits", URL: link("/deliveries", "state", api.Pending)}
	case a.Type == api.StorageDamaged:
		t.Tone, t.Icon, t.Title = bad, "disk", "The store is damaged"
	case a.Type == api.IngestUnavailable && status.Healthy:
		t.Tone, t.Icon, t.Title = bad, "alert", "Requests were turned away"
	case a.Type == api.DestinationDown && untold && !lane.LastSuccess.After(a.Since):
		t.Tone, t.Icon, t.Title, t.Look = bad, "alert", a.Subject+" is not taking deliveries", waitingFor(a.Subject)
	case a.Type == api.BacklogOld && untold:
		t.Title, t.Look = a.Subject+" is falling behind", waitingFor(a.Subject)
	}
	return t
}

func laneName(d api.DestinationStatus) string { return d.Name }

func sourceName(s api.SourceStatus) string { return s.Name }

func seeSource(name string) action {
	return action{Label: "See the source", URL: "/flow#source-" + name}
}

func waitingFor(destination string) action {
	return action{Label: "See what waits", URL: link("/deliveries", "state", api.Pending, "destination", destination)}
}

func (c *Console) laneTroubles(d api.DestinationStatus) (found []trouble) {
	pending := d.Deliveries[api.Pending]
	t := trouble{Tone: warn, Icon: "alert", Look: waitingFor(d.Name)}
	waiting := phrase.Count(pending, "delivery is", "deliveries are") + " waiting safely."
	resume := action{"Resume", "play", "/destinations/" + d.Name + "/resume", true}
	switch {
	case d.State == api.LaneDown:
		t.Tone, t.Title = bad, d.Name+" has been down for "+span(max(c.Clock.Now().Sub(d.DownSince), time.Second).Truncate(time.Second))
		t.Text = capital(words(d.LastCause)) + " since " + c.timeOfDay(d.DownSince) + " UTC. " + waiting
	case d.State == api.LanePaused:
		t.Icon, t.Title, t.Text, t.Fix = "pause", d.Name+" was paused "+c.ago(d.PausedAt), waiting, resume
	case d.State == api.LaneThrottled:
		t.Title, t.Text, t.Fix = d.Name+" asked Holdfast to slow down", "Deliveries go on "+c.ago(d.ThrottledUntil)+". "+waiting, resume
	case d.State == api.LaneFailing && pending > 0:
		t.Title, t.Text = d.Name+" is failing", capital(words(d.LastCause))+", "+c.ago(d.LastFailure)+". "+waiting
	}
	if t.Title != "" {
		found = append(found, t)
	}
	if d.Held > 0 {
		found = append(found, trouble{
			Tone: warn, Icon: "flow", Title: phrase.Count(d.Held, "delivery is", "deliveries are") + " held for " + d.Name,
			Text: "A connection or the destination has left the configuration. Put it back, or replay or discard them.",
			Look: waitingFor(d.Name),
		})
	}
	return found
}

func (c *Console) sourceTroubles(ctx context.Context, s api.SourceStatus) (found []trouble, err error) {
	if s.CannotPull() {
		found = append(found, trouble{
			Tone: bad, Icon: "alert", Title: s.Name + " cannot pull from its upstream", Look: seeSource(s.Name),
			Text: "It stopped " + c.ago(s.Pull.FailingSince) + " (" + s.Pull.Error + "). Its events wait upstream.",
		})
	}
	if s.Unrouted > 0 {
		found = append(found, trouble{
			warn, "flow", phrase.Count(s.Unrouted, "request") + " to " + s.Name + " went nowhere",
			"The source had no connection. Add one, reload, then replay them.",
			action{Label: "See them", URL: link("/requests", "state", api.Unrouted, "source", s.Name)},
			action{Label: "Replay", Icon: "replay", URL: link("/confirm", "kind", "replay", "state", api.Unrouted, "source", s.Name)},
		})
	}
	if s.Requests[api.Rejected] == 0 {
		return found, nil
	}
	const counted = 20
	recent, err := c.Ops.Requests(ctx, api.List{Filter: api.Filter{State: api.Rejected, Source: s.Name, Since: "1h"}, Paging: api.Paging{Limit: counted}})
	recent.Items = slices.DeleteFunc(recent.Items, func(r api.Request) bool { return r.RecoveredAs != "" })
	if len(recent.Items) > 0 {
		latest, many := recent.Items[0], phrase.Count(len(recent.Items), "request")
		if !recent.Complete {
			many = "more than " + many
		}
		found = append(found, trouble{
			Tone: warn, Icon: "x", Title: s.Name + " rejected " + many + " in the last hour",
			Text: capital(words(latest.Reason)) + ", most recently " + c.ago(latest.ReceivedAt) + ".",
			Look: action{Label: "Diagnose", URL: "/requests/" + latest.ID},
		})
	}
	return found, err
}
