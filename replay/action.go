package replay

import (
	"fmt"
	"strconv"
	"strings"

	"holdfast/internal/wire"
	"holdfast/wal"
)

func actionID(n uint64) string { return fmt.Sprintf("act_%012d", n) }

// Record adds to the record of operator actions, and sets its ID and time.
func (r *Runner) Record(a wire.Action) error {
	return r.o.Store.Update(func(tx *wal.Tx) error { return r.record(tx, a) })
}

func (r *Runner) record(tx *wal.Tx, a wire.Action) error {
	var last uint64
	for note, err := range tx.Notes(actionNotes, "", "", true) {
		if err == nil {
			last, err = strconv.ParseUint(strings.TrimPrefix(note.Name, "act_"), 10, 64)
		}
		if err != nil {
			return err
		}
		break
	}
	a.ID, a.Time = actionID(last+1), r.o.Clock.Now()
	oldestKept, pruned := actionID(max(last+2, keptActions)-keptActions), 0
	for note, err := range tx.Notes(actionNotes, "", "", false) {
		var old wire.Action
		if err == nil {
			err = decode(note.Value, &old)
		}
		if err != nil {
			return err
		}
		if pruned == prunedEach || note.Name >= oldestKept && a.Time.Sub(old.Time) < keptFor {
			break
		}
		tx.DeleteNote(actionNotes, note.Name)
		pruned++
	}
	return setNote(tx, actionNotes, a.ID, a)
}

// Actions returns a page of operator actions, newest first.
func (r *Runner) Actions(cursor string, limit int) (wire.Page[wire.Action], error) {
	return page(r.o.Store, actionNotes, "act_", cursor, limit, func(note wal.Note) (a wire.Action, err error) {
		if err = decode(note.Value, &a); err != nil || a.Selected == 0 {
			return a, err
		}
		if j, err := r.Job(a.Subject); err == nil { // actions outlast their jobs
			a.Job = &j
		}
		return a, nil
	})
}
