package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

// An excerpt is at most this much of a body, so that the attempts stay on the screen.
const (
	excerptLines = 12
	excerptCells = 1000
)

// field prints a line of a detail view, unless its value is empty.
func (s *session) field(label, value string) {
	if value != "" {
		s.out.linef("  %-12s %s", label, value)
	}
}

func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return moment(t) + " (" + ago(t, time.Now()) + ")"
}

// printExcerpt reports whether it left some of the body out.
func (s *session) printExcerpt(margin string, body []byte) (partial bool) {
	whole := safeBlock(strings.TrimRight(string(body), "\r\n"))
	lines := strings.SplitN(cut(whole, excerptCells), "\n", excerptLines+1)
	if len(lines) > excerptLines {
		lines[excerptLines] = "…"
	}
	excerpt := strings.Join(lines, "\n")
	s.out.block(margin+"| ", excerpt)
	return excerpt != whole
}

func (s *session) printTrace(trace wire.Trace) {
	for i, r := range trace.Requests {
		if i > 0 {
			s.out.linef("")
		}
		s.printRequest(r.RequestDetail)
		for _, d := range r.Deliveries {
			s.out.linef("")
			s.printDelivery(d, false)
		}
	}
}

func (s *session) printRequest(r wire.RequestDetail) {
	reason := r.Reason
	if r.RecoveredAs != "" {
		reason = "at first " + reason
	}
	s.out.linef("Request %s: %s", r.ID, joined(", ", r.Standing(), reason)+prefixed(" of ", r.DuplicateOf))
	for _, finding := range r.Diagnosis {
		s.field("Why", finding.Text)
	}
	if r.Conflict != nil {
		s.field("Held back", r.Conflict.Words())
	}
	if r.State == wire.Conflicting {
		s.field("To deliver", s.suggest("replay", r.ID))
		s.field("To let go", s.suggest("discard", r.ID))
	}
	s.field("Recovered as", r.RecoveredAs)
	if r.State == wire.Rejected && !r.BodyDropped && r.RecoveredAs == "" {
		s.field("Once fixed", s.suggest("replay", r.ID))
	}
	s.field("Source", r.Source)
	s.field("Event", joined(" ", r.EventType, r.EventID))
	s.field("Arrived", when(r.ReceivedAt)+prefixed(" from ", r.Sender))
	s.field("First seen", when(r.FirstArrival))
	s.field("Recovers", r.RecoveredFrom)
	if r.State == wire.Duplicate && len(r.Body) == 0 && r.BodySize > 0 {
		return // one of many, and not the one asked for
	}
	s.out.linef("\n  %s %s", r.Method, r.Path+prefixed("?", r.Query))
	for _, h := range r.Headers {
		s.out.linef("  %s: %s", h.Name, h.Value)
	}
	if r.BodyDropped {
		s.out.linef("  (the body was not kept)")
	} else if s.printReading(&r) {
		s.out.linef("  All %s: %s", phrase.Size(r.BodySize), s.suggest("requests", "show", r.ID, "--body"))
	}
}

// printReading shows a request's body as it is read, and reports whether that is less than its bytes.
func (s *session) printReading(r *wire.RequestDetail) (partial bool) {
	text, _ := r.Text()
	if d := r.Decoded; d != nil {
		if d.Error != "" {
			s.out.linef("  (%s)", d.Error)
		}
		if partial = d.Text != nil || d.Fields != nil; d.Fields != nil {
			lines := mapped(d.Fields, func(f wire.FormField) string { return f.Name + "=" + f.Words() })
			text = wire.Bytes(strings.Join(lines, "\n"))
		}
	}
	return s.printExcerpt("  ", text) || partial || len(r.Body) < r.BodySize
}

// printDelivery leaves out response headers unless it is the view's one subject.
func (s *session) printDelivery(d wire.DeliveryDetail, alone bool) {
	s.out.linef("Delivery %s: %s", d.ID, joined(", ", d.State, d.Stage, d.Cause))
	s.field("Route", fmt.Sprintf("%s to %s, by %s", d.Source, d.Destination, d.Connection))
	if alone {
		s.field("Event", joined(" ", d.EventType, d.EventID))
		s.field("Arrived", when(d.ReceivedAt))
	}
	if d.Hold != nil {
		s.field("Cannot go", d.Hold.Reason+". "+d.Hold.Advice("it"))
	}
	if d.Paused {
		s.field("Paused", "it waits for "+s.suggest("resume", d.Destination))
	}
	s.field("Detail", d.Detail)
	s.field("Safety", d.Safety.Words())
	if !d.NextAttempt.IsZero() {
		s.field("Next try", moment(d.NextAttempt)+" ("+due(time.Until(d.NextAttempt))+")")
	}
	s.field("Order key", d.OrderKey)
	s.field("Replaces", d.Replaces)
	s.field("Replaced by", d.ReplacedBy)
	s.field("Job", d.Job)
	if d.Output != nil {
		s.field("Transformed", phrase.Size(d.Output.Size)+" of "+d.Output.ContentType)
		s.printExcerpt("    ", d.Output.Body)
	}
	for i, a := range d.Attempts {
		if i > 0 && a.Number > d.Attempts[i-1].Number+1 {
			s.out.linef("  … %s not shown", phrase.Count(a.Number-d.Attempts[i-1].Number-1, "attempt"))
		}
		s.field("Attempt "+strconv.Itoa(a.Number), attemptLine(a))
		if a.Error != "" {
			s.out.linef("    %s", a.Error)
		}
		if alone && i == len(d.Attempts)-1 {
			for _, h := range a.Headers {
				s.out.linef("    %s: %s", h.Name, h.Value)
			}
			s.out.block("    | ", string(a.Body))
		} else {
			s.printExcerpt("    ", a.Body)
		}
	}
}

func attemptLine(a wire.Attempt) string {
	result, decision := a.Failure, a.Decision
	if a.Status != 0 {
		result = strconv.Itoa(a.Status)
	}
	if a.Decision == wire.Pending {
		decision = "again in " + span(a.NextDelay.Duration())
	}
	return fmt.Sprintf("%s  %s in %s; %s", moment(a.Start), result,
		span(a.Duration.Duration()), joined(": ", decision, a.Why))
}
