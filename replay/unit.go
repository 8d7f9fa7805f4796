package replay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// batchSize is how many units are stored together, and the most that one write changes.
const batchSize = 256

// op is what is to be done with a unit. The values are stored.
type op uint8

const (
	opRetry   op = iota + 1 // a delivery
	opReplay                // a request, on a connection
	opDiscard               // a delivery
	opRelease               // an unrouted or conflicting request, which is discarded
	opRecover               // a rejected request
)

// unit is one selected thing. It remembers enough of how it was found to tell
// whether someone else has dealt with it since.
type unit struct {
	Op    op                  `json:"o"`
	ID    event.DeliveryID    `json:"i"`
	State event.DeliveryState `json:"s,omitempty"` // of the delivery that was chosen, if one was
	// Seen is how many attempts the delivery had or, for a replay, how many deliveries the request had.
	Seen        int    `json:"n,omitempty"`
	Job         string `json:"j,omitempty"` // that last sent the delivery
	Connection  string `json:"c,omitempty"`
	Sent        int    `json:"d,omitempty"`  // see sent
	Destination string `json:"to,omitempty"` // that was counted
	EventType   string `json:"t,omitempty"`  // of a replay, if it is no longer the one that is stored
	Safe        bool   `json:"k,omitempty"`  // it was counted as safe to send, and is sent only while it is

	// For the preview.
	Risky     bool      `json:"-"`
	InFlight  bool      `json:"-"` // perhaps; of a discard
	ChangedAt time.Time `json:"-"` // of the delivery that was chosen
}

func batchName(job string, n int64) string { return fmt.Sprintf("%s/%012d", job, n) }

func dropSelection(tx *wal.Tx, job string) { tx.DeleteNotes(selectionNotes, job+"/", job+"0") }

// sweepSelections removes those of submissions that a crash cut short.
func (r *Runner) sweepSelections() error {
	for from := ""; ; {
		id := ""
		for note, err := range r.o.Store.Notes(selectionNotes, from, "", false) {
			if err != nil {
				return err
			}
			id, _, _ = strings.Cut(note.Name, "/")
			break
		}
		if id == "" {
			return nil
		}
		if from = id + "0"; !slices.Contains(*r.activeIDs.Load(), id) {
			r.o.Store.Post(false, func(tx *wal.Tx) { dropSelection(tx, id) })
		}
	}
}

// skipped is the reason why a unit is passed over. It is a key in Job.Skips or Preview.LeftOut.
type skipped string

func (s skipped) Error() string { return string(s) }

const (
	skipGone         skipped = "no longer stored"
	skipChanged      skipped = "dealt with since it was selected"
	skipOnItsWay     skipped = "already on its way"
	skipNoConnection skipped = "no connection for it in the configuration"
	skipNoSource     skipped = "its source is not in the configuration"
	skipElsewhere    skipped = "its connection leads to another destination now"
	skipEventType    skipped = "no connection takes its event type"
	skipNoEventType  skipped = "its event type cannot be read"
	skipReplayed     skipped = wire.LeftOutReplayed
	skipDiscarded    skipped = "discarded"
	skipDamaged      skipped = "damaged on disk"
	skipDelivered    skipped = wire.LeftOutDelivered
	skipPaused       skipped = "waiting for its destination, which is paused"
	skipUncounted    skipped = "new or changed since the count"
	skipUnmatched    skipped = "does not match the filter"
	skipUnsafe       skipped = "counted as safe, but may have been processed since"
)

// reads is what the units of one write have read.
type reads struct {
	siblings
	others othersWork
}

// apply does what u stands for, or returns why it is skipped.
func (u *unit) apply(tx *wal.Tx, rec *record, c *config.Config, known *reads) (err error) {
	switch u.Op {
	case opRetry:
		err = tx.Change(u.ID, func(d *event.Delivery) error { return u.retry(tx, d, rec.ID, c, &known.others) })
	case opReplay:
		err = u.replay(tx, rec, c, known)
	case opDiscard:
		err = u.discard(tx, rec.ID)
	default:
		err = u.release(tx)
	}
	if errors.Is(err, wal.ErrNotFound) {
		return skipGone
	}
	return err
}

func (u *unit) retry(tx *wal.Tx, d *event.Delivery, job string, c *config.Config, others *othersWork) error {
	unchanged := d.State == u.State && d.Last.Number == u.Seen
	// One that was waiting may since have failed again by itself, which is no reason to pass it over.
	stillFailing := u.State == event.Pending && d.Job == u.Job && (d.State == event.Pending || d.State == event.Dead)
	if !unchanged && !stillFailing || u.State != event.Pending && d.Job != u.Job {
		return skipChanged
	}
	if err := retryable(d, c, tx.Now()); err != nil {
		return err
	}
	if err := others.allow(tx, u, job, d); err != nil {
		return err
	}
	*d, _ = event.Retry(*d, job, tx.Now())
	return nil
}

func (u *unit) discard(tx *wal.Tx, job string) error {
	err := tx.Change(u.ID, func(d *event.Delivery) error {
		// A dead letter that someone has retried since is no longer the one that was chosen.
		if d.State != event.Dead && (d.State != event.Pending || u.State != event.Pending) {
			return skipChanged
		}
		d.State, d.Job = event.Discarded, job
		return nil
	})
	if err != nil {
		return err
	}
	tx.Sync()
	return skipDiscarded
}

func (u *unit) release(tx *wal.Tx) error {
	request, err := tx.Request(u.ID.Request)
	if err != nil {
		return err
	}
	released, err := tx.Release(request)
	if err != nil {
		return err
	}
	if !released {
		return skipChanged
	}
	tx.Sync()
	return skipDiscarded
}

// replay keeps known, which is only good within tx, in line with what it changes.
func (u *unit) replay(tx *wal.Tx, rec *record, c *config.Config, known *reads) (err error) {
	request := known.request
	if !known.of(u.ID.Request) {
		if request, err = tx.Request(u.ID.Request); err != nil {
			return err
		}
	}
	if err := known.read(tx, request); err != nil {
		return err
	}
	deliveries := known.all
	connection := c.Connections[u.Connection]
	if source := lineage.Source(c, request); connection == nil || source == nil || connection.Source != source.Name {
		return skipNoConnection
	}
	// The first version's units have no destination, but their job's filter may.
	if meant := cmp.Or(u.Destination, strings.TrimSpace(rec.Filter.Destination)); meant != "" && meant != connection.Destination {
		return skipElsewhere
	}
	if known.sent(u.Connection) > u.Sent {
		return skipChanged // by a retry
	}
	var replaced []event.DeliveryID
	var orderKey string
	var from *event.Delivery
	for _, i := range known.near(u) {
		d := &deliveries[i]
		chosen := u.State != 0 && d.ID == u.ID
		if chosen {
			from = d
		}
		switch {
		case !chosen && d.Connection != u.Connection:
		case d.State == event.Filtered:
		case i >= u.Seen, chosen && d.State != u.State && d.State != event.Dead:
			return skipChanged
		case d.State == event.Dead, d.Stage == event.Held, chosen && d.State == event.Pending && d.Job == u.Job:
			replaced = append(replaced, d.ID)
			if d.State == event.Pending && d.Connection == connection.Name {
				orderKey = d.OrderKey // until it is routed, or those behind would go in between
			}
		case d.State == event.Pending:
			return skipOnItsWay
		}
	}
	eventType := cmp.Or(u.EventType, request.EventType)
	taken := eventType == "" || connection.Rule.Matches(eventType) // without a type, the router decides
	if !taken && len(replaced) > 0 {
		return skipEventType
	}
	if err := known.others.allow(tx, u, rec.ID, from); err != nil {
		return err
	}
	fresh := event.Delivery{Connection: connection.Name, Destination: connection.Destination, Job: rec.ID, OrderKey: orderKey}
	if len(replaced) > 0 {
		fresh.Replaces = replaced[len(replaced)-1]
	}
	if err := tx.AddReplay(request, deliveries, &fresh); err != nil {
		return err
	}
	u.ID = fresh.ID // the one to watch
	_, err = tx.Release(request)
	for _, id := range replaced {
		err = errors.Join(err, tx.Change(id, func(d *event.Delivery) error {
			d.State, d.ReplacedBy = event.Discarded, fresh.ID
			i, _ := known.place(id)
			known.all[i] = *d
			return nil
		}))
	}
	if !taken {
		err = errors.Join(err, tx.Change(fresh.ID, func(d *event.Delivery) error {
			d.State, d.Cause = event.Filtered, event.CauseEventType
			fresh = *d
			return nil
		}))
	}
	if known.add(fresh); err != nil {
		return &lateError{err}
	}
	return nil
}

// lateError came after a unit's delivery was made, so the unit counts as handed over and is not tried again.
type lateError struct{ error }
