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

// verifiedEach bounds a step of verifications, since each waits for an fsync of its own.
const verifiedEach = 16

// verifiable says why a rejected request cannot be verified again.
func verifiable(store *wal.Store, c *config.Config, request *event.Request) (event.Skip, error) {
	recovered, err := store.Linked(request.ID, event.ID{}, 1)
	switch {
	case len(recovered) > 0:
		return "already recovered", nil
	case request.BodyDropped:
		return "its body was not kept", nil
	case lineage.Source(c, request) == nil:
		return skipNoSource, nil
	}
	return "", err
}

// verify carries out the first of the tasks, for as long as they are verifications. Those cannot share a write
// with the cursor, so it is the link to the request that each became that keeps it from happening twice.
func (r *Runner) verify(j *activeJob, tasks []event.Task) error {
	var writes []wal.Write
	var failure error
	n := 0
	for ; n < min(len(tasks), verifiedEach) && tasks[n].Op == event.OpVerify; n++ {
		result, skip, err := r.verifyOne(tasks[n].ID.Request)
		if skip, err = wal.SkipFor(skip, err); err != nil {
			failure = fmt.Errorf("%s: %w", tasks[n].ID.Request, err)
			break
		}
		switch {
		case skip != "":
			j.skip(skip, 1)
		case result.ID.IsZero():
			j.fail("still rejected: " + strings.ReplaceAll(result.Reason, "_", " "))
		default:
			j.Verified++
			j.Following++
			writes = append(writes, verified.Put(j.ID+"/"+result.ID.String(), nil))
		}
	}
	return errors.Join(failure, r.o.Store.SaveUnsynced(append(writes, j.moveCursor(int64(n))...)...))
}

func (r *Runner) verifyOne(id event.ID) (result Recovery, skip event.Skip, err error) {
	request, err := r.o.Store.Request(id)
	if err == nil {
		skip, err = verifiable(r.o.Store, r.o.Config(), request)
	}
	if err == nil && skip == "" {
		result, err = r.o.Recover(id)
	}
	return result, skip, err
}

// follow looks at the next few of the requests that j verified, and counts those that have ended.
// Ingest made their deliveries, so the store does not count them for the job.
func (r *Runner) follow(j *activeJob) (err error) {
	if j.Following == 0 {
		return nil
	}
	prefix, end := keysOf(j.ID)
	from, looked := max(j.followFrom, prefix), 0
	j.followFrom = ""
	var writes []wal.Write
	for stored, scanErr := range verified.Scan(r.o.Store, from, end, false) {
		if looked++; looked > batchSize {
			j.followFrom = stored.Key
			break
		}
		var ended bool
		if err = scanErr; err == nil {
			ended, err = r.countIfEnded(j, strings.TrimPrefix(stored.Key, prefix))
		}
		if err != nil {
			break
		}
		if ended {
			j.Following--
			writes = append(writes, verified.Delete(stored.Key))
		}
	}
	if len(writes) == 0 {
		return err
	}
	return errors.Join(err, r.o.Store.SaveUnsynced(append(writes, j.write())...))
}

// countIfEnded adds a verified request to j's totals, unless a delivery of it is still pending.
func (r *Runner) countIfEnded(j *activeJob, requestID string) (ended bool, err error) {
	var request *event.Request
	var deliveries []event.Delivery
	id, err := event.ParseID(requestID)
	if err == nil {
		request, err = r.o.Store.Request(id)
	}
	if err == nil {
		deliveries, err = r.o.Store.Deliveries(request)
	}
	var skip event.Skip
	switch {
	case errors.Is(err, wal.ErrNotFound):
		skip = "verified, and " + event.SkipGone
	case errors.Is(err, wal.ErrDamaged):
		skip = event.SkipDamaged
	case err != nil:
		return false, err
	case request.State == event.Accepted:
		skip = "verified, but no connection took it"
	default:
		skip = event.Skip("verified, but set aside as " + request.State.String())
	}
	pending, delivered, failure := false, false, ""
	for i := range deliveries {
		switch d := &deliveries[i]; d.State {
		case event.Pending:
			pending, j.awaited = true, add(j.awaited, d.Destination, 1)
		case event.Dead:
			failure = fmt.Sprintf("verified, but dead at %s: %s", d.Destination, d.Cause)
		case event.Delivered:
			delivered = true
		default:
			skip = event.Skip("verified, but " + d.State.String())
		}
	}
	switch {
	case pending:
	case failure != "":
		j.fail(failure)
	case delivered:
		j.Delivered++
	default:
		j.skip(skip, 1)
	}
	return !pending, nil
}
