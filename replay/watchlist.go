package replay

import (
	"errors"
	"slices"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

// watchlist finds the open deliveries that wait for a later try or for an
// order key. They take no room in a lane, so they must not hold a job up.
type watchlist struct {
	lingering int64
	latest    []event.DeliveryID // handed over, and perhaps not tried yet
	checked   time.Time          // on the real clock, as it paces reads
}

func (w *watchlist) watch(u *unit) {
	if len(w.latest) == 2*maxWindow {
		w.latest = slices.Delete(w.latest, 0, maxWindow)
	}
	w.latest = append(w.latest, u.ID)
}

func (r *Runner) countLingering(j *job, open int64) error {
	w := &j.watchlist
	if w.lingering = min(w.lingering, open); time.Since(w.checked) < idlePoll {
		return nil
	}
	w.checked = time.Now()
	now, untried := r.o.Store.Now(), []event.DeliveryID(nil)
	// Lanes take them in order, so those not tried yet are among the last.
	for _, id := range w.latest[max(0, int64(len(w.latest))-open-minWindow):] {
		d, err := r.o.Store.Delivery(id)
		if err != nil && !errors.Is(err, wal.ErrNotFound) {
			return err
		}
		if d.Job == j.ID && d.Stage == event.Scheduled && !d.Due.After(now) {
			untried = append(untried, id)
		}
	}
	// The count is read last, so that one which ended meanwhile is not taken for lingering.
	w.latest = untried
	w.lingering = max(0, r.o.Store.Count(wal.Bucket{Class: wal.JobOpen, Name: j.ID})-int64(len(untried)))
	return nil
}
