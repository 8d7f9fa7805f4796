package wal

import (
	"fmt"

	"holdfast/internal/event"
)

func encodeDelivery(e *encoder, d *event.Delivery) {
	e.uint(uint64(d.State))
	e.uint(uint64(d.Stage))
	e.uint(uint64(d.Safety))
	e.flags(d.Routed, d.Transformed, d.Replay)
	for _, s := range [...]string{d.Source, d.Connection, d.Destination, d.Cause, d.Detail, d.OrderKey, d.Job} {
		e.text(s)
	}
	e.time(d.Due)
	e.time(d.ChangedAt)
	e.delivery(d.Replaces)
	e.delivery(d.ReplacedBy)
	e.uint(uint64(d.Budget.Attempts))
	e.time(d.Budget.Since)
	e.duration(d.Budget.Delay)
	encodeAttempt(e, &d.Last)
	if d.Budget.Refused != "" || d.Size != 0 {
		e.text(d.Budget.Refused)
		e.int(d.Size)
	}
}

func decodeDelivery(id event.DeliveryID, value []byte) (event.Delivery, error) {
	in := decoder{rest: string(value)}
	d := event.Delivery{
		ID: id, State: event.DeliveryState(in.uint()), Stage: event.Stage(in.uint()), Safety: event.Safety(in.uint()),
	}
	in.flags(&d.Routed, &d.Transformed, &d.Replay)
	for _, s := range [...]*string{&d.Source, &d.Connection, &d.Destination, &d.Cause, &d.Detail, &d.OrderKey, &d.Job} {
		*s = in.text()
	}
	d.Due, d.ChangedAt = in.time(), in.time()
	d.Replaces, d.ReplacedBy = in.delivery(), in.delivery()
	d.Budget = event.Budget{Attempts: int(in.uint()), Since: in.time(), Delay: in.duration()}
	d.Last = decodeAttempt(&in)
	if in.rest != "" {
		d.Budget.Refused = in.text()
	}
	if in.rest != "" {
		d.Size = in.int()
	}
	if in.err != nil || d.State < event.Pending || d.State > event.Discarded ||
		d.Stage > event.Held || d.Safety > event.MaybeProcessed {
		return event.Delivery{}, fmt.Errorf("delivery %s: %w", id, ErrDamaged)
	}
	return d, nil
}
