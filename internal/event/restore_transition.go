package event

import "time"

// After disk damage a delivery's record may be missing or out of date, and the store makes
// it again from its indexes. These transitions apply in every state, since that is what is in doubt.

// The causes of deliveries whose records were lost.
const (
	// CauseRecordLost is of a dead letter: a person must decide whether to send it.
	CauseRecordLost = "its record was lost to disk damage"
	// CauseOutcomeLost is of one that had been delivered, filtered or discarded.
	CauseOutcomeLost = "finished; how was lost to disk damage"
)

// Doubt notes that attempts of d may be missing from its record, so that it may have arrived.
func Doubt(d Delivery) (Delivery, bool) {
	d.Safety = MaybeProcessed
	return d, true
}

// RestoreDead makes d the dead letter that it was, or one for a person to decide on.
func RestoreDead(d Delivery, cause string) (Delivery, bool) {
	d.Cause = cause
	return Doubt(ended(d, Dead))
}

// RestoreFinished ends d, which had finished in a way that is no longer known. It counts as discarded.
func RestoreFinished(d Delivery) (Delivery, bool) {
	d.Cause, d.Detail = CauseOutcomeLost, ""
	return Doubt(ended(d, Discarded))
}

// RestorePending makes d pending in a stage. If that is Scheduled or Blocked, it is due now, and if
// Scheduled with a fresh budget.
func RestorePending(d Delivery, stage Stage, now time.Time) (Delivery, bool) {
	switch stage {
	case Scheduled:
		d, _ = Retry(d, "", now)
	case Blocked:
		d.Due = now
	}
	d.State, d.Stage = Pending, stage
	return Doubt(d)
}
