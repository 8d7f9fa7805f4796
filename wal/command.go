package wal

import (
	"errors"
	"time"

	"holdfast/internal/event"
)

// Command is a change to one delivery. The writer applies it to the delivery as it stands by then.
// One that fails has changed nothing, and may be submitted again.
type Command interface {
	// apply returns the delivery as it is afterwards, or ErrUnchanged.
	apply(*txn) (event.Delivery, error)
	// urgent is true if someone waits for the change. Otherwise it lingers, to share a group.
	urgent() bool
}

// Submit hands c to the writer and does not wait. done, unless nil, is called on the writer once the group is
// committed, before the Watcher hears of the change. It must not block. Nothing happens if the store has stopped.
func (s *Store) Submit(c Command, done func(after *event.Delivery, err error)) {
	s.engine.Post(c.urgent(), (&submission{tx: &s.tx, command: c, done: done}).run)
}

type submission struct {
	tx      *txn
	command Command
	done    func(*event.Delivery, error)
	after   event.Delivery
	err     error
}

func (s *submission) run() {
	if s.done != nil {
		s.tx.after(func() { s.done(&s.after, s.err) })
	}
	s.after, s.err = s.command.apply(s.tx)
}

// RecordAttempt stores an attempt and what follows from it.
type RecordAttempt struct {
	ID      event.DeliveryID
	Outcome event.Outcome
	// Judge, unless nil, gives the outcome in place of that one. It is for a failure, which is charged to a budget
	// that an operator may have renewed meanwhile. It is called on the writer.
	Judge   func(event.Delivery) event.Outcome
	Ordered bool // another delivery may be waiting for this one's order key
}

func (c *RecordAttempt) urgent() bool { return c.Ordered || c.Judge != nil }

func (c *RecordAttempt) apply(tx *txn) (event.Delivery, error) {
	old, fresh, err := tx.current(c.ID)
	if err == nil {
		err = tx.archiveAttempt(&old)
	}
	if err != nil {
		return old, err
	}
	outcome := c.Outcome
	if c.Judge != nil {
		outcome = c.Judge(old)
	}
	d, _ := event.Conclude(old, outcome)
	err = tx.put(&old, &d, fresh)
	return d, err
}

// Fail makes a pending delivery dead without an attempt.
type Fail struct {
	ID      event.DeliveryID
	Failure event.Failure
}

func (Fail) urgent() bool { return false }

func (c Fail) apply(tx *txn) (event.Delivery, error) {
	return tx.move(c.ID, func(d event.Delivery) (event.Delivery, bool) { return event.Fail(d, c.Failure) })
}

// Filter ends a pending delivery that its connection leaves out.
type Filter struct {
	ID    event.DeliveryID
	Cause string
}

func (Filter) urgent() bool { return false }

func (c Filter) apply(tx *txn) (event.Delivery, error) {
	return tx.move(c.ID, func(d event.Delivery) (event.Delivery, bool) { return event.Filter(d, c.Cause) })
}

// Hold sets aside a pending delivery that the configuration gives no way to send.
type Hold struct{ ID event.DeliveryID }

func (Hold) urgent() bool { return true }

func (c Hold) apply(tx *txn) (event.Delivery, error) { return tx.move(c.ID, event.Hold) }

// Revive takes back the death that one attempt caused. It leaves alone a delivery that an operator
// has touched since, that a job has already counted as failed, or that has no attempt left.
type Revive struct {
	ID          event.DeliveryID
	Attempt     int // the number of the fatal one
	MaxAttempts int
	Why         string        // it is retried after all
	Delay       time.Duration // from which its backoff goes on
}

func (Revive) urgent() bool { return true }

func (c Revive) apply(tx *txn) (event.Delivery, error) {
	return tx.move(c.ID, func(d event.Delivery) (event.Delivery, bool) {
		if d.Last.Number != c.Attempt || d.Job != "" || d.Budget.Attempts == c.MaxAttempts || d.InDoubt() {
			return d, false
		}
		d.Last.Decision, d.Last.Why, d.Detail, d.Budget.Delay = event.Pending, c.Why, c.Why, c.Delay
		return event.Revive(d, tx.now)
	})
}

// Decision is what a connection's expressions made of a delivery.
type Decision struct {
	ID       event.DeliveryID
	OrderKey string
	// Transformed says that Body, of ContentType, is sent in place of the request's own.
	Transformed bool
	ContentType string
	Body        []byte
}

// Decide makes decisions durable, after which their deliveries are due. It stops at the first that fails, so that
// no later one joins an order key first, and tells done how many came before it. done is called as for Submit.
func (s *Store) Decide(decisions []Decision, done func(stored int, err error)) {
	s.post(true, func(tx *txn) {
		var stored int
		var err error
		tx.after(func() { done(stored, err) })
		tx.sync()
		for ; stored < len(decisions); stored++ {
			if err = tx.decide(&decisions[stored]); err != nil {
				return
			}
		}
	})
}

func (tx *txn) decide(c *Decision) error {
	_, err := tx.move(c.ID, func(d event.Delivery) (event.Delivery, bool) {
		return event.Decide(d, c.OrderKey, c.Transformed, tx.now)
	})
	if err == nil && c.Transformed {
		tx.putOutput(c.ID, c.ContentType, c.Body)
	}
	return unlessMoot(err)
}

func (tx *txn) putOutput(id event.DeliveryID, contentType string, body []byte) {
	e := tx.encoder()
	e.text(contentType)
	tx.setJoined(outputKey(id), *e, body)
}

// unlessMoot passes over a delivery that has moved on, or been removed, since a change to it was asked for.
func unlessMoot(err error) error {
	if errors.Is(err, ErrUnchanged) {
		return nil
	}
	return unlessNotFound(err)
}
