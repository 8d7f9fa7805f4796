package gateway_test

import (
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/wire"
)

func TestDecisionsNotToSendOutliveTheLog(t *testing.T) {
	for _, decision := range []string{"pause", "discard", "pause of a job"} {
		t.Run(decision, func(t *testing.T) {
			g, app := start(t, "", "")
			app.Answer(400)
			for range 3 {
				g.AwaitState(g.Send("src", ""), event.Dead)
			}
			g.Restart()
			var holds func() bool
			switch dead := (wire.Filter{State: wire.Dead}); decision {
			case "pause":
				paused, err := g.Ops.PauseAll(t.Context())
				check(t, err)
				holds = func() bool { return g.Scheduler.Paused(paused.Destinations[0]) }
			case "discard":
				decide(t, g, wire.Submission{Kind: wire.Discard, Filter: dead})
				holds = func() bool { return g.Count(event.Discarded) == 3 }
			default:
				job, err := g.Ops.Submit(t.Context(), wire.Submission{Kind: wire.Retry, Filter: dead, Rate: new(0.1)})
				check(t, err)
				_, err = g.Ops.PauseJob(t.Context(), job.ID)
				check(t, err)
				holds = func() bool {
					job, err = g.Ops.Job(t.Context(), job.ID)
					return err == nil && job.State == wire.JobPaused
				}
			}
			disk := g.Disk.PowerCut(nil)
			harmLogs(t, g, disk, logHarms["emptied"])
			if g.BootFrom(disk); !holds() {
				t.Error("it was undone")
			}
		})
	}
}
