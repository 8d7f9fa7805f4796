package monitor

import (
	"fmt"
	"strings"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
	"holdfast/wal"
)

var storageShrunk = define(kind{"storage.shrunk", wire.Critical, "What the store had lost has been dismissed.", 0})

// judgeShrinkage lists what the store lost while Holdfast was stopped, until it is dismissed.
func (j *judgement) judgeShrinkage() {
	all := j.gateway.Store.Shrinkages()
	if len(all) == 0 {
		return
	}
	t := wire.Trouble{Title: "The store may not be as it was left", Severity: wire.Warning, Since: all[0].Found, Dismissible: true}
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
		return fmt.Sprintf("On %s, the file `witness` could not be read, so it is not known whether the store has lost events.", found)
	case s.EmptyLog:
		return fmt.Sprintf("On %s, the store's newest .log file was empty or missing. Unless the last run was killed before "+
			"it had stored anything, the events that arrived%s are lost.", found, after(s.From))
	}
	text := "was older than it had been left: a .log file was cut short or deleted, or a copy was put in its place"
	if s.Whole {
		text = "had been deleted, or replaced by another"
	}
	text = fmt.Sprintf("On %s, the store %s. ", phrase.Moment(s.Found), text)
	period := incident{Since: s.From, Last: s.To}.period()
	switch {
	case s.AtLeast && s.Events == 0:
		return text + fmt.Sprintf("Any events that arrived %s are lost; their number is not known.", period)
	case s.AtLeast:
		return text + fmt.Sprintf("Lost: at least %s that arrived %s.", phrase.Count(s.Events, "event"), period)
	case s.Events == 0:
		return text + "No event is lost, but some may be delivered again."
	}
	return text + fmt.Sprintf("Lost: %s that arrived %s.", phrase.Count(s.Events, "event"), period)
}
