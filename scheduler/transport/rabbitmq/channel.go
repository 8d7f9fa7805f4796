package rabbitmq

import (
	"cmp"
	"context"

	amqp "github.com/rabbitmq/amqp091-go"

	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/broker"
)

// channel publishes with confirms. The broker also confirms a message that it
// could not route, after returning it, so each confirmation is checked against the returns.
type channel struct {
	amqp      *amqp.Channel
	questions chan question
	closed    chan struct{}
	closedBy  *amqp.Error // set before closed
}

type question struct {
	messageID string
	returned  chan bool
}

func openChannel(conn *amqp.Connection) (*channel, error) {
	ch, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	c := &channel{amqp: ch, questions: make(chan question), closed: make(chan struct{})}
	// Unbuffered, so that a return is in hand before the library reads its confirmation.
	go c.trackReturns(ch.NotifyReturn(make(chan amqp.Return)), ch.NotifyClose(make(chan *amqp.Error, 1)))
	if err := ch.Confirm(false); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *channel) trackReturns(returns <-chan amqp.Return, closes <-chan *amqp.Error) {
	returned := map[string]bool{}
	for {
		select {
		case r, open := <-returns:
			if !open {
				c.closedBy = cmp.Or(<-closes, amqp.ErrClosed)
				close(c.closed)
				return
			}
			returned[r.MessageId] = true
		case q := <-c.questions:
			q.returned <- returned[q.messageID]
			delete(returned, q.messageID)
		}
	}
}

// publish returns an *amqp.Error when the channel has closed.
func (c *channel) publish(ctx context.Context, exchange, key string, msg *amqp.Publishing) error {
	const mandatory, immediate = true, false
	confirmation, err := c.amqp.PublishWithDeferredConfirm(exchange, key, mandatory, immediate, *msg)
	if err != nil {
		return c.awaitClose(ctx) // only a closed channel or a failed socket stops a valid message
	}
	acked, err := confirmation.WaitContext(ctx)
	if err != nil {
		return err
	}
	if !acked && c.amqp.IsClosed() {
		return c.awaitClose(ctx)
	}
	q := question{msg.MessageId, make(chan bool, 1)}
	select {
	case c.questions <- q:
	case <-c.closed:
		return c.closedBy
	}
	if <-q.returned {
		return broker.NotStored(transport.Unavailable,
			"the broker returned the message: no queue has that name or is bound to that routing key")
	}
	if !acked {
		return broker.Fail(transport.Unavailable,
			"the broker would not take the message: a queue is full or unavailable")
	}
	return nil
}

func (c *channel) awaitClose(ctx context.Context) error {
	select {
	case <-c.closed:
		return c.closedBy
	case <-ctx.Done():
		return ctx.Err()
	}
}
