package gateway

import (
	"holdfast/internal/config"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/push"
)

func (g *Gateway) newTransport(destination *config.Destination) transport.Transport {
	return push.New(destination)
}
