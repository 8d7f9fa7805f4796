package gateway

import (
	"holdfast/internal/config"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/jetstream"
	"holdfast/scheduler/transport/kafka"
	"holdfast/scheduler/transport/push"
	"holdfast/scheduler/transport/rabbitmq"
)

func (g *Gateway) newTransport(destination *config.Destination) transport.Transport {
	if destination.Pull {
		return g.queues.Open(destination, g.options.Clock)
	}
	switch destination.URL.URL.Scheme {
	case "nats":
		return jetstream.New(destination)
	case "kafka":
		return kafka.New(destination)
	case "amqp", "amqps":
		return rabbitmq.New(destination)
	}
	return push.New(destination)
}
