package gateway

import (
	"github.com/valyala/fasthttp"

	"holdfast/scheduler/transport/pull"
)

func (g *Gateway) buildRelay() error { return nil }

func (g *Gateway) pullHandler(destination string) func(*fasthttp.RequestCtx, string) {
	if queue, ok := g.Scheduler.Transport(destination).(*pull.Queue); ok {
		return queue.Serve
	}
	return nil
}
