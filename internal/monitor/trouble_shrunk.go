package monitor

import (
	"fmt"
	"strings"

	"holdfast/internal/api"
	"holdfast/internal/phrase"
	"holdfast/wal"
)

var storageShrunk = define(kind{"storage.shrunk", api.Critical, "What the store had lost has been dismissed.", 0})

// judgeShrinkage lists what the store lost while Holdfast was stopped, until it is dismissed.
func (j *judgement) judgeShrinkage() {
	all := j.gateway.Store.Shrinkages()
	if len(all) == 0 {
		return
	}
	var texts []string
	for _, s := range all {
		texts = append(texts, describeShrinkage(s))
	}
	j.add(storageShrunk, diskSubject, api.Trouble{
		Title: "The store is not as it was left", Since: all[0].Found, Dismissible: true,
		Text: strings.Join(texts, " ") + " Put the files back, restore a backup, or ask the providers to send that period again.",
	})
}

func describeShrinkage(s wal.Shrinkage) string {
	text := "was older than it had been left: a .log file was emptied or deleted, or a copy was put in its place"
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
