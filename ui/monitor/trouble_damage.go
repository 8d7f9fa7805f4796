package monitor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/phrase"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// toldLosses bounds the text of the trouble. The status has every hole.
const toldLosses = 5

// undoneText says what the loss of a write may cost, apart from events.
const undoneText = " Deliveries may be made again, and discards, pauses and other decisions may have been undone: " +
	"look at the destinations, the jobs and the dead letters."

var storageDamaged = define(kind{wire.StorageDamaged, wire.Critical, "The damage to the store is no longer listed.", 0})

// judgeDamage lists damage that cost something until it is dismissed, and any other for a day.
func (j *judgement) judgeDamage() {
	const check = "Check the disk: more may follow."
	t := wire.Trouble{
		Title: "The store was damaged, and has been healed", Severity: wire.Warning, Look: doctor(), Dismissible: true,
	}
	var texts []string
	for _, l := range j.gateway.Store.Losses() {
		costly := l.Hole() || l.OpenEnd || l.Writes || l.Notes || l.Outcomes > 0 || l.Doubted > 0
		if l.Dismissed || !costly && j.lasted(l.HealedAt, incidentLife) {
			continue
		}
		if texts = append(texts, Describe(&l)); t.Since.IsZero() {
			t.Since = l.HealedAt
		}
		if l.Events+l.Others > 0 {
			t.Title, t.Severity = "Damage to the store has cost events", wire.Critical
		} else if l.Hole() && t.Severity != wire.Critical {
			t.Title, t.Severity = "Damage to the store may have cost events", wire.Critical
		}
	}
	if more := len(texts) - toldLosses; more > 0 {
		texts = append(texts[more:], fmt.Sprintf("It happened %s before.", phrase.Count(more, "time")))
	}
	healing := j.gateway.Store.Healing()
	switch {
	case healing.Failure != nil:
		t.Title, t.Severity, t.Dismissible = "The store is damaged", wire.Critical, false
		texts = append(texts, fmt.Sprintf("A part of the store cannot be read, and cannot be healed yet: %v.",
			healing.Failure))
	case healing.Busy:
		t.Title, t.Dismissible = "The store is damaged, and is being healed", false
		texts = append(texts, "A part of the store could not be read. "+
			"Counts and lists may be wrong until the indexes are rebuilt.")
	case len(texts) == 0:
		return
	}
	t.Text = strings.Join(append(texts, check), " ")
	// The alert waits until it can say what the damage cost.
	j.add(storageDamaged, diskSubject, t).early = healing.Busy && healing.Failure == nil
}

// Describe says what some damage cost.
func Describe(l *wal.Loss) string {
	text := fmt.Sprintf("Damage was healed on %s. ", phrase.Moment(l.HealedAt))
	switch {
	case l.Hole():
		text += holeText(l) + " Ask the senders to send that period again."
	case l.OpenEnd:
		text += "Events may have been lost."
	case l.AtLeast:
		text += "No event is known to be lost."
	default:
		text += "No event was lost."
	}
	if l.OpenEnd {
		text += fmt.Sprintf(" Nothing shows that the log is whole up to its end: if any events arrived%s, "+
			"they are gone, so ask the senders for them.", after(l.End))
	}
	if l.Writes || l.OpenEnd {
		text += undoneText
	}
	if l.Keys {
		text += " Dedupe keys may be gone too: if an event whose request had been removed is sent again, " +
			"it may be delivered again."
	}
	if l.Restored > 0 {
		text += fmt.Sprintf(" %s lost some history, and stayed pending or dead.", phrase.Count(l.Restored, "delivery"))
	}
	if l.Doubted > 0 {
		text += fmt.Sprintf(" Delivered or discarded deliveries may have come back: look at the %s with the cause %q. "+
			"Nothing sends those until you retry them.", phrase.Count(l.Doubted, "dead letter"), event.CauseRecordLost)
	}
	if l.Outcomes > 0 {
		text += fmt.Sprintf(" Of %s, it is no longer known how they ended; they are listed as discarded.",
			phrase.Count(l.Outcomes, "finished delivery"))
	}
	if l.Notes {
		text += " Pauses and jobs may have been lost or set back: look at them."
	}
	return text
}

// after is "" for a store in which no request is left.
func after(newest time.Time) string {
	if newest.IsZero() {
		return ""
	}
	return fmt.Sprintf(" after the newest that is left (%s)", phrase.Moment(newest))
}

func holeText(l *wal.Loss) string {
	var period string
	if !l.From.IsZero() {
		to := l.To.Add(time.Minute - 1) // a moment is shown without its seconds
		period = fmt.Sprintf(" that arrived from %s to %s", phrase.Moment(l.From), phrase.Moment(to))
	}
	if l.Events+l.Others == 0 {
		return fmt.Sprintf("Events%s may be lost; their number is not known.", period)
	}
	text := "Lost: "
	if l.Events > 0 && (l.AtLeast || l.OpenEnd) {
		text += "at least "
	}
	if l.Events == 0 && (l.AtLeast || l.OpenEnd) {
		text += "perhaps some events"
	} else {
		text += phrase.Count(l.Events, "event")
	}
	var sources []string
	for _, name := range slices.Sorted(maps.Keys(l.Sources)) {
		sources = append(sources, fmt.Sprintf("%s from %s", phrase.Number(l.Sources[name]), name))
	}
	if len(sources) > 0 {
		text += " (" + strings.Join(sources, ", ") + ")"
	}
	if l.Others > 0 {
		text += " and " + phrase.Count(l.Others,
			"duplicate, handshake or rejected request", "duplicates, handshakes or rejected requests")
	}
	return fmt.Sprintf("%s%s, of which %s had not been delivered.", text, period, phrase.Number(l.Undelivered))
}

// Holes returns the losses that cost requests.
func Holes(losses []wal.Loss) (holes []wire.Hole) {
	for _, l := range losses {
		if l.Hole() {
			holes = append(holes, wire.Hole{
				From: l.From, To: l.To, Events: l.Events, AtLeast: l.AtLeast || l.OpenEnd,
				Undelivered: l.Undelivered, Sources: l.Sources, Text: holeText(&l),
			})
		}
	}
	return holes
}

var storageShrunk = define(kind{"storage.shrunk", wire.Critical, "What the store had lost has been dismissed.", 0})

// judgeShrinkage lists what the store lost while Holdfast was stopped, until it is dismissed.
func (j *judgement) judgeShrinkage() {
	all := j.gateway.Store.Shrinkages()
	if len(all) == 0 {
		return
	}
	t := wire.Trouble{
		Title: "The store may not be as it was left", Severity: wire.Warning, Since: all[0].Found, Dismissible: true,
	}
	var texts []string
	for _, s := range all {
		if texts = append(texts, DescribeShrinkage(s)); !s.Unchecked && !s.EmptyLog {
			t.Title, t.Severity = "The store is not as it was left", wire.Critical
		}
	}
	advice := "Put the files back, restore a backup, or ask the providers to send that period again."
	if t.Severity == wire.Warning {
		advice = "Check the disk, and compare the latest requests with what the providers sent."
	}
	t.Text = strings.Join(append(texts, advice), " ")
	j.add(storageShrunk, diskSubject, t)
}

// DescribeShrinkage says what the store lost, or may have, while Holdfast was stopped.
func DescribeShrinkage(s wal.Shrinkage) string {
	switch found := phrase.Moment(s.Found); {
	case s.Unchecked:
		return fmt.Sprintf("On %s, the file `witness` could not be read, "+
			"so it is not known whether the store has lost events.", found)
	case s.EmptyLog:
		return fmt.Sprintf("On %s, the store's newest .log file was empty or missing. "+
			"Unless the last run was killed before it had stored anything, the events that arrived%s are lost.",
			found, after(s.From))
	}
	text := "was older than it had been left: a .log file was cut short or deleted, or a copy was put in its place"
	if s.Whole {
		text = "had been deleted, or replaced by another"
	}
	text = fmt.Sprintf("On %s, the store %s. ", phrase.Moment(s.Found), text)
	period := incident{Since: s.From, Last: s.To}.period()
	switch {
	case s.AtLeast && s.Events == 0:
		text += fmt.Sprintf("Any events that arrived %s are lost; their number is not known.", period)
	case s.AtLeast:
		text += fmt.Sprintf("Lost: at least %s that arrived %s.", phrase.Count(s.Events, "event"), period)
	case s.Events == 0:
		text += "No event is lost."
	default:
		text += fmt.Sprintf("Lost: %s that arrived %s.", phrase.Count(s.Events, "event"), period)
	}
	if s.Whole {
		return text
	}
	return text + undoneText
}
