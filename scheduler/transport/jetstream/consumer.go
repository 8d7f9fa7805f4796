package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"holdfast/internal/config"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/broker"
	"holdfast/scheduler/transport/envelope"
)

const (
	fetchWait      = 20 * time.Second
	requestTimeout = 15 * time.Second
	// defaultDeclineDelay keeps a declined message from coming straight back.
	defaultDeclineDelay = 5 * time.Second
)

// Consumer fetches envelopes through a durable pull consumer, which it creates if
// need be. A lease lasts for that consumer's AckWait.
type Consumer struct {
	link *broker.Link[*subscription]
	wait time.Duration
}

var _ envelope.Upstream = (*Consumer)(nil)

type subscription struct {
	conn *nats.Conn
	next string // the subject on which to ask for messages
}

// NewConsumer returns a consumer that has not connected yet.
func NewConsumer(upstream *config.Pull) *Consumer {
	servers := newCluster(upstream.Server)
	subscribe := func(session *broker.Session) (*subscription, error) {
		js, err := servers.connect(session)
		if err != nil {
			return nil, err
		}
		consumer, err := findConsumer(session.Context(), js, upstream.URL.Target(), upstream.Consumer)
		if err != nil {
			return nil, err
		}
		info := consumer.CachedInfo()
		next := jetstream.DefaultAPIPrefix + "CONSUMER.MSG.NEXT." + info.Stream + "." + info.Name
		return &subscription{js.Conn(), next}, nil
	}
	return &Consumer{wait: fetchWait, link: broker.NewLink(requestTimeout, subscribe)}
}

// findConsumer leaves an existing consumer as its operator has tuned it.
func findConsumer(ctx context.Context, js jetstream.JetStream, subject, name string) (jetstream.Consumer, error) {
	stream, err := js.StreamNameBySubject(ctx, subject)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, broker.Fail(transport.Unavailable, "no stream holds the subject")
	} else if err != nil {
		return nil, fmt.Errorf("looking for the stream: %w", err)
	}
	consumer, err := js.Consumer(ctx, stream, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = js.CreateConsumer(ctx, stream, jetstream.ConsumerConfig{
			Durable: name, FilterSubject: subject, AckPolicy: jetstream.AckExplicitPolicy,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("opening consumer %s: %w", name, err)
	}
	switch found := consumer.CachedInfo().Config; {
	case found.AckPolicy != jetstream.AckExplicitPolicy || found.HeadersOnly:
		return nil,
			fmt.Errorf("consumer %s could lose messages: it needs explicit acknowledgement and whole messages", name)
	case found.FilterSubject != "" && found.FilterSubject != subject:
		return nil,
			fmt.Errorf("consumer %s already reads another subject; give this source a consumer of its own", name)
	}
	return consumer, nil
}

// Fetch implements envelope.Upstream.
func (c *Consumer) Fetch(ctx context.Context, answers []envelope.Answer) ([]envelope.Delivery, error) {
	var batch []envelope.Delivery
	err := c.use(ctx, c.wait+requestTimeout, func(ctx context.Context, s *subscription) (err error) {
		if err = s.answer(answers); err == nil {
			batch, err = s.fetch(ctx, c.wait)
		}
		return err
	})
	return batch, err
}

// Reply implements envelope.Upstream.
func (c *Consumer) Reply(ctx context.Context, answers []envelope.Answer) error {
	return c.use(ctx, requestTimeout, func(ctx context.Context, s *subscription) error {
		if err := s.answer(answers); err != nil {
			return err
		}
		return s.conn.FlushWithContext(ctx)
	})
}

// Close implements envelope.Upstream.
func (c *Consumer) Close() { c.link.Close() }

// use drops the session after any failure, so that the next call finds or creates the consumer afresh.
func (c *Consumer) use(
	ctx context.Context, timeout time.Duration, call func(context.Context, *subscription) error,
) error {
	s, session, err := c.link.Get(ctx)
	if err != nil {
		return err
	}
	bounded, release := context.WithTimeout(session.Context(), timeout)
	defer release()
	defer session.DropIfLate(bounded)()
	cancellable, cancel := context.WithCancel(bounded)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	if err = call(cancellable, s); err != nil && ctx.Err() == nil {
		session.Drop(broker.Explain(err, transport.Unavailable))
		return session.Err()
	} else if err != nil {
		return ctx.Err()
	}
	return nil
}

// answer speaks to the leases, which are the messages' reply subjects and outlive a connection.
func (s *subscription) answer(answers []envelope.Answer) error {
	for _, a := range answers {
		var word []byte
		switch a.Outcome {
		case envelope.Ack:
			word = []byte("+ACK")
		case envelope.Decline:
			word = fmt.Appendf(nil, `-NAK {"delay": %d}`, cmp.Or(a.Delay, defaultDeclineDelay))
		case envelope.Refuse:
			word = fmt.Appendf(nil, "+TERM %.200s", a.Reason)
		}
		if err := s.conn.Publish(a.Lease, word); err != nil {
			return err
		}
	}
	return nil
}
