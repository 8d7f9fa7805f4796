package console

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

// moment is one entry of a timeline.
type moment struct {
	At      time.Time
	Tone    tone
	Icon    string
	Title   string
	Notes   []string
	Request string // another request, to link to
	Attempt *wire.Attempt
	Output  *wire.DeliveryDetail // whose transform's output to show
}

var conflictEndings = map[string]string{
	wire.Conflicting: "It is kept until it is replayed or discarded.",
	wire.Accepted:    "It has since been replayed.",
	wire.Duplicate:   "It has since been discarded, as a duplicate.",
}

func arrival(r *wire.TracedRequest, focus string, source wire.Source) []moment {
	arrived := moment{At: r.ReceivedAt, Tone: neutral, Icon: "in", Title: "Arrived at " + r.Source}
	arrived.Notes = []string{r.Method + " of " + phrase.Size(r.BodySize)}
	if r.Sender != "" {
		arrived.Notes[0] += " from " + r.Sender
	}
	if r.ID != focus {
		arrived.Request = r.ID
	}
	if !r.FirstArrival.IsZero() {
		arrived.Notes = append(arrived.Notes, "It first arrived at "+phrase.Moment(r.FirstArrival)+".")
	}
	verdict := moment{At: r.ReceivedAt, Tone: good, Icon: "shield", Title: "Verified and stored"}
	switch {
	case r.Conflict != nil:
		verdict.Tone, verdict.Icon, verdict.Title = warn, "alert", "Held back, as conflicting"
		verdict.Notes = []string{r.Conflict.Words(), conflictEndings[r.State]}
	case r.State == wire.Duplicate:
		arrived.Icon, arrived.Title = "copy", "Arrived again, as a duplicate"
		arrived.Notes = append(arrived.Notes, "The provider was answered, and the event was not delivered twice.")
		return []moment{arrived}
	case r.State == wire.Rejected:
		verdict.Tone, verdict.Icon, verdict.Title = bad, "x", "Rejected: "+words(r.Reason)
		for _, finding := range r.Diagnosis {
			verdict.Notes = append(verdict.Notes, finding.Text)
		}
		if r.RecoveredAs != "" {
			verdict.Tone, verdict.Title = neutral, "At first refused: "+words(r.Reason)
			verdict.Notes = append(verdict.Notes, "Recovered as "+r.RecoveredAs+".")
		}
	case r.State == wire.Handshake:
		verdict.Title, verdict.Notes = "Handshake answered", []string{"A handshake is never delivered."}
	case r.RecoveredFrom != "":
		verdict.Title = "Verified again, and stored"
	case source.Secrets == 0:
		verdict.Title = "Stored"
	}
	if r.Unrouted {
		return []moment{arrived, verdict, {
			At: r.ReceivedAt, Tone: warn, Icon: "alert", Title: "No connection took it",
			Notes: []string{"It is kept until it is replayed or discarded."},
		}}
	}
	return []moment{arrived, verdict}
}

func (c *Console) history(d *wire.DeliveryDetail) []moment {
	routed := moment{At: d.ReceivedAt, Tone: neutral, Icon: "flow", Title: "Routed to " + d.Destination,
		Notes: []string{"By the connection " + d.Connection}}
	if d.Replay { // it began when its job made it
		routed.At, routed.Icon, routed.Title = d.ChangedAt, "replay", "Replayed to "+d.Destination
		if len(d.Attempts) > 0 {
			routed.At = d.Attempts[0].Start
		}
	}
	if d.OrderKey != "" {
		routed.Notes[0] += ", in order for the key " + d.OrderKey
	}
	if d.Output != nil {
		routed.Output = d
	}
	if d.State == wire.Filtered {
		routed.Icon, routed.Title = "filter", "Filtered out for "+d.Destination
		routed.Notes = append(routed.Notes, sentence(cmp.Or(d.Detail, d.Cause)))
	}
	moments := []moment{routed}
	for i := range d.Attempts {
		m := attempted(d.Destination, &d.Attempts[i])
		if i == 1 && d.AttemptsOmitted > 0 {
			m.Notes = append(m.Notes, phrase.Count(d.AttemptsOmitted, "attempt")+" before this one not shown.")
		}
		moments = append(moments, m)
	}
	end := moment{At: d.ChangedAt, Tone: neutral}
	switch {
	case d.State == wire.Dead && len(d.Attempts) == 0:
		end.Tone, end.Icon, end.Title = bad, "x", "Dead before it was sent to "+d.Destination+": "+d.Cause
		end.Notes = []string{d.Detail}
	case d.State == wire.Discarded && d.ReplacedBy != "":
		end.Icon, end.Title = "replay", "The delivery to "+d.Destination+" was replaced by a replay"
	case d.State == wire.Discarded:
		end.Icon, end.Title = "trash", "Discarded for "+d.Destination
		if d.Cause != "" {
			end.Notes = []string{"It had failed: " + sentence(words(d.Cause))}
		}
	case d.State == wire.Pending:
		end = moment{At: c.Clock.Now(), Tone: busy, Icon: "clock", Title: "Waiting for " + d.Destination,
			Notes: []string{c.waiting(&d.Delivery)}}
	default:
		return moments
	}
	return append(moments, end)
}

func (c *Console) waiting(d *wire.Delivery) string {
	switch {
	case d.Hold != nil:
		return "Held, because " + d.Hold.Reason + ". " + d.Hold.Advice("it")
	case d.Paused:
		return d.Destination + " is paused. It goes once that is resumed, and does not age meanwhile."
	case d.NextAttempt.After(c.Clock.Now().Add(time.Second)):
		return "The next try is " + c.ago(d.NextAttempt) + "."
	case d.Stage == "blocked":
		return "Behind an earlier delivery with the same order key."
	}
	return "In the queue. It goes as soon as the destination takes deliveries."
}

func attempted(destination string, a *wire.Attempt) moment {
	answer := cmp.Or(words(a.Failure), "acknowledged")
	if a.Status != 0 {
		answer = strings.TrimSpace(fmt.Sprint(a.Status, " ", http.StatusText(a.Status)))
	}
	kind := "Attempt"
	if a.Probe {
		kind = "Probe, attempt"
	}
	m := moment{At: a.Start, Attempt: a, Tone: warn, Icon: "retry", Title: destination + ": " + answer}
	m.Notes = []string{fmt.Sprintf("%s %d · after %s · took %s", kind, a.Number,
		span(a.Delay.Duration()), span(a.Duration.Duration())), a.Error}
	switch a.Decision {
	case wire.Delivered:
		m.Tone, m.Icon, m.Title = good, "check", "Delivered to "+m.Title
	case wire.Dead:
		m.Tone, m.Icon, m.Title = bad, "x", "Dead at "+m.Title
		m.Notes = append(m.Notes, sentence(a.Why))
	default:
		next := "Next try after " + span(a.NextDelay.Duration())
		if a.RetryAfter {
			next += ", as the destination asked"
		}
		m.Title, m.Notes = "Failed at "+m.Title, append(m.Notes, next+".")
	}
	return m
}
