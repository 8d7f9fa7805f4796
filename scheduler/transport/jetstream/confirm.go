package jetstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"holdfast/internal/clock"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/broker"
)

// A cluster reserves a message's ID before it replicates the message. So an ID that
// is reserved and not stored has one of two causes: another copy is on its way, or
// the stream refused the message and keeps the ID until its duplicate window ends.
var errReserved = broker.Fail(transport.Unavailable,
	"the stream has reserved the message's ID and has not stored the message")

// The waits for a copy that is on its way. They wait for the world, in real time.
const (
	firstWait   = 10 * time.Millisecond // about how long a cluster takes to replicate a message
	longestWait = time.Second           // in all
)

// store returns nil once the stream holds msg, or an earlier message with its ID.
func (p *publisher) store(ctx context.Context, msg *nats.Msg, attempt int) error {
	err := p.offer(ctx, msg)
	if !errors.Is(err, errReserved) {
		return err
	}
	// Another node's copy is no outage, and must not open the breaker.
	deadline, _ := ctx.Deadline()
	patience := min(longestWait, time.Until(deadline)/2)
	for wait := firstWait; patience > 0 && errors.Is(err, errReserved); wait, patience = 2*wait, patience-wait {
		if err = clock.Sleep(ctx, clock.System{}, min(wait, patience)); err == nil {
			err = p.offer(ctx, msg)
		}
	}
	if errors.Is(err, errReserved) && attempt > 1 {
		// The window may last for days, so a repeat is the lesser harm. No other ID starts with '#'.
		msg.Header.Set(jetstream.MsgIDHeader, fmt.Sprintf("#%d:%s", attempt, msg.Header.Get(jetstream.MsgIDHeader)))
		err = p.offer(ctx, msg)
	}
	return err
}

// offer publishes once. For a reserved ID, nats-server 2.10 answers with a duplicate
// of sequence 0, which the library takes for a success; later versions with an error.
func (p *publisher) offer(ctx context.Context, msg *nats.Msg) error {
	ack, err := p.js.PublishMsg(ctx, msg)
	if err == nil && ack.Sequence == 0 || errors.Is(err, &jetstream.APIError{ErrorCode: codeIDReserved}) {
		return errReserved
	}
	return err
}
