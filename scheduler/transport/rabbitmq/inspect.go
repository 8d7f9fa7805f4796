package rabbitmq

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"holdfast/internal/finding"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/broker"
)

// Inspect can learn only that the queue or exchange exists: AMQP shows no arguments, policies or bindings.
func (p *publisher) Inspect(context.Context) ([]finding.Finding, error) {
	kind := "queue"
	var err error
	if p.exchange == "" {
		_, err = p.shared.amqp.QueueDeclarePassive(p.key, false, false, false, false, nil)
	} else {
		kind, err = "exchange",
			p.shared.amqp.ExchangeDeclarePassive(p.exchange, amqp.ExchangeDirect, false, false, false, false, nil)
	}
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotFound {
		return nil, broker.Fail(transport.Unavailable, "the %s does not exist", kind)
	}
	return []finding.Finding{
		finding.Unknown.Saying("the login works, but RabbitMQ does not tell a client whether a queue is durable, " +
			"or drops its oldest messages when full").
			Advise("See `rabbitmqctl list_queues name durable arguments effective_policy_definition`: " +
				"a queue with a max-length needs overflow = reject-publish."),
	}, nil
}
