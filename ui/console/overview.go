package console

import (
	"fmt"
	"math"

	"holdfast/internal/wire"
)

type overview struct {
	Troubles []trouble
	Sources  []sourceView
	Fresh    bool // nothing has been accepted yet
	Routed   bool // there is a connection
	Stats    wire.Stats
	Periods  []wire.Period
	Chart    chart
	Oldest   wire.DestinationStatus // with the oldest pending delivery
}

// FirstTry is rounded down, so that it reads 100% only when that is so.
func (o overview) FirstTry() string {
	return fmt.Sprintf("%g%%", math.Floor(o.Stats.FirstAttemptRate*1000)/10)
}

func (c *Console) overview(v *visit) error {
	status, err := c.Ops.Status(v)
	if err != nil {
		return err
	}
	flow, err := c.Ops.Flow(v)
	if err != nil {
		return err
	}
	view := overview{Sources: sourceViews(flow, status), Routed: len(flow.Connections) > 0,
		Periods: []wire.Period{wire.Hour, wire.Day, wire.Week}}
	if view.Stats, err = c.Ops.Stats(v, wire.Period(v.arg("period"))); err != nil {
		return err
	}
	view.Troubles = troubleViews(status)
	view.Chart = chartOf(view.Stats, v.zones().Shown)
	view.Fresh = view.Stats.Total == wire.Traffic{}
	for _, source := range view.Sources {
		view.Fresh = view.Fresh && (source.BuiltIn || source.Status.Requests[wire.Accepted] == 0)
	}
	for _, d := range status.Destinations {
		if d.OldestPending > view.Oldest.OldestPending {
			view.Oldest = d
		}
	}
	return show(c, v, "overview", frame{Title: "Overview", Section: "overview", Status: status, Live: true}, view)
}
