package replay

import (
	"errors"
	"fmt"
	"strings"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/wal"
)

// recoveriesEach bounds a step of recoveries, since each waits for an fsync of its own.
const recoveriesEach = 16

// following is how far a job has come in looking at the requests that it verified. Ingest made
// their deliveries, so the store does not count them for the job, and a note names each until it has ended.
type following struct {
	from    string          // the note to look at next
	awaited map[string]bool // the destinations that any has waited for
}

func dropFollowed(tx *wal.Tx, job string) { tx.DeleteNotes(followedNotes, job+"/", job+"0") }

func (r *Runner) recoverable(request *event.Request, c *config.Config) error {
	recovered, err := r.o.Store.Linked(request.ID, event.ID{}, 1)
	switch {
	case len(recovered) > 0:
		return skipped("already recovered")
	case request.BodyDropped:
		return skipped("its body was not kept")
	case lineage.Source(c, request) == nil:
		return skipNoSource
	}
	return err
}

// recover verifies a rejected request again, and returns the request that it became, or else the zero ID.
// That cannot share a write with the cursor, so it is the link between the two that keeps it from happening twice.
func (r *Runner) recover(j *job, id event.ID) (event.ID, error) {
	request, err := r.o.Store.Request(id)
	if err == nil {
		err = r.recoverable(request, r.o.Config())
	}
	var result Recovery
	if err == nil {
		result, err = r.o.Recover(id)
	}
	switch {
	case err != nil:
	case result.ID.IsZero():
		j.fail("still rejected: " + strings.ReplaceAll(result.Reason, "_", " "))
	default:
		j.Verified++
		j.Following++
	}
	return result.ID, j.account(id, err)
}

// ending is what became of a verified request. The zero value is that it was delivered.
type ending struct {
	awaited []string // destinations, while it has not ended
	failure string
	skip    skipped
}

func (r *Runner) endingOf(id event.ID) (e ending, err error) {
	request, err := r.o.Store.Request(id)
	var deliveries []event.Delivery
	if err == nil {
		deliveries, err = r.o.Store.Deliveries(request)
	}
	switch {
	case errors.Is(err, wal.ErrNotFound):
		return ending{skip: "verified, and " + skipGone}, nil
	case errors.Is(err, wal.ErrDamaged):
		return ending{skip: skipDamaged}, nil
	case err != nil:
		return e, err
	case len(deliveries) == 0 && request.State == event.Accepted:
		return ending{skip: "verified, but no connection took it"}, nil
	case len(deliveries) == 0:
		return ending{skip: skipped("verified, but set aside as " + request.State.String())}, nil
	}
	delivered := false
	for i := range deliveries {
		switch d := &deliveries[i]; d.State {
		case event.Pending:
			e.awaited = append(e.awaited, d.Destination)
		case event.Dead:
			e.failure = fmt.Sprintf("verified, but dead at %s: %s", d.Destination, d.Cause)
		case event.Delivered:
			delivered = true
		default:
			e.skip = skipped("verified, but " + d.State.String())
		}
	}
	if delivered {
		e.skip = ""
	}
	return e, nil
}

// follow looks at the next few of j's verified requests, and counts those that have ended.
func (r *Runner) follow(j *job) error {
	prefix, ended, looked := j.ID+"/", map[string]ending{}, 0
	from := max(j.from, prefix)
	j.from = ""
	for note, err := range r.o.Store.Notes(followedNotes, from, j.ID+"0", false) {
		if err != nil {
			return err
		}
		if looked++; looked > batchSize {
			j.from = note.Name
			break
		}
		id, err := event.ParseID(strings.TrimPrefix(note.Name, prefix))
		if err != nil {
			return err
		}
		e, err := r.endingOf(id)
		if err != nil {
			return err
		}
		if len(e.awaited) == 0 {
			ended[note.Name] = e
		} else if j.awaited == nil {
			j.awaited = map[string]bool{}
		}
		for _, destination := range e.awaited {
			j.awaited[destination] = true
		}
	}
	if len(ended) == 0 {
		return nil
	}
	return r.o.Store.Apply(func(tx *wal.Tx) error {
		for name, e := range ended {
			tx.DeleteNote(followedNotes, name)
			switch j.Following--; {
			case e.failure != "":
				j.fail(e.failure)
			case e.skip != "":
				j.skip(string(e.skip), 1)
			default:
				j.Delivered++
			}
		}
		return j.save(tx)
	})
}
