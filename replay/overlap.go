package replay

import (
	"errors"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// othersWork is one event's history without the job's own deliveries, which were counted together.
type othersWork struct {
	request event.ID
	history wal.History
}

// allow refuses a unit that was counted as safe and no longer is. from is the delivery that was chosen, if one was.
func (o *othersWork) allow(tx *wal.Tx, u *unit, job string, from *event.Delivery) error {
	if !u.Safe {
		return nil
	}
	if o.request != u.ID.Request {
		request, err := tx.Request(u.ID.Request)
		if err != nil {
			return err
		}
		history, err := tx.History(request)
		if err != nil {
			return err
		}
		history.Forget(job)
		*o = othersWork{request.ID, history}
	}
	if o.history.Safety(u.Destination, from) == event.MaybeProcessed {
		return skipUnsafe
	}
	return nil
}

// pausedFor returns the paused jobs that may have selected what p does, whatever their filters.
func (r *Runner) pausedFor(p wire.Preview) (ids []string, err error) {
	jobs, err := r.Unfinished()
	for _, j := range jobs {
		if j.State != wire.JobPaused || j.Remaining == 0 || j.ID == p.ExistingJob {
			continue
		}
		for destination := range j.Destinations {
			if p.Destinations[destination] > 0 {
				ids = append(ids, j.ID)
				break
			}
		}
	}
	return ids, err
}

// passOvertaken moves a paused job past the units that others have dealt with, so that it ends if nothing is left for it.
func (r *Runner) passOvertaken(j *job) (moved bool, err error) {
	if j.nextIsWanted || j.Done == j.Selected {
		return false, nil
	}
	j.nextIsWanted = true // also after an error, which a resume reports
	if err := r.readBatch(j); j.batch == nil {
		return false, err
	}
	var known siblings
	var n int64
	rest := j.batch[j.Done%batchSize:]
	for ; n < int64(len(rest)); n++ {
		if !rest[n].overtaken(r.o.Store, &known) {
			break
		}
	}
	if n == 0 {
		return false, nil
	}
	name := batchName(j.ID, j.Done/batchSize)
	err = r.o.Store.Apply(func(tx *wal.Tx) error {
		j.skip(string(skipChanged), n)
		j.Done += n
		return j.saveCursor(tx, name)
	})
	j.nextIsWanted = err != nil
	return err == nil, err
}

// overtaken reports whether u has certainly been delivered, discarded or removed since it was selected.
func (u *unit) overtaken(store *wal.Store, known *siblings) bool {
	request, err := store.Request(u.ID.Request)
	if err == nil {
		err = known.read(store, request)
	}
	if err != nil {
		return errors.Is(err, wal.ErrNotFound)
	}
	if i, found := known.place(u.ID); found && u.State != 0 {
		if now := known.all[i].State; now != u.State && (now == event.Delivered || now == event.Discarded) {
			return true
		}
	}
	return u.Op == opReplay && known.sent(u.Connection) > u.Sent
}
