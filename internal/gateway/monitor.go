package gateway

import (
	"context"
	"slices"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/ui/monitor"
)

// buildMonitor comes before the parts that report to the monitor, so that it stores their last reports.
func (g *Gateway) buildMonitor() error {
	g.onStop(func(context.Context) error {
		g.Monitor.Close()
		return nil
	})
	return g.Monitor.Watch(monitor.Gateway{
		Store: g.Store, Disk: g.keeper.Disk, LastContact: g.consumerContact,
		Stalls: func(destination string) map[string]error { return g.Scheduler.Stalls(destination) },
		Age:    func(d *event.Delivery) time.Duration { return g.Scheduler.Age(d) },
		Status: func(ctx context.Context) (wire.Status, error) { return g.Ops.Status(ctx) },
		Emit:   func(eventType string, body []byte) error { return g.Ingest.Emit(eventType, body) },
	})
}

// buildAlerts comes after them, so that nothing is judged while they stop.
func (g *Gateway) buildAlerts() error {
	// Ahead of them all, so that a new name's first event is counted.
	g.configurers = slices.Insert(g.configurers, 0, g.Monitor.Configure)
	g.onConfigure(func(*config.Config) { g.Monitor.Wake() }) // once they all have the configuration
	g.inBackground(g.Monitor.Run)
	return nil
}

func (g *Gateway) consumerContact(destination string) time.Time {
	if queue, ok := g.Scheduler.Transport(destination).(interface{ LastContact() time.Time }); ok {
		return queue.LastContact()
	}
	return time.Time{}
}
