package gateway_test

import (
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
)

func TestFailureToStoreAnOutcomeRepeatsNoAttempt(t *testing.T) {
	for name, stop := range map[string]bool{"running": false, "stopping": true} {
		t.Run(name, func(t *testing.T) {
			g, app := start(t, "", "")
			// An attempt from the fifth on reads an old one, which nothing else brings into the cache.
			app.Answer(http.StatusConflict)
			id := g.Send("src", "")
			for n := 1; n < 4; n++ {
				g.Clock.Advance(g.AwaitAttempt(id, n).Last.NextDelay + time.Second)
			}
			wait := g.AwaitAttempt(id, 4).Last.NextDelay + time.Second
			g.Restart()
			var failures atomic.Int32
			g.Disk.InterceptReads(func(disktest.Read) error {
				if strings.Contains(string(debug.Stack()), "(*RecordAttempt).apply") && failures.Add(1) <= 3 {
					return syscall.EMFILE
				}
				return nil
			})
			app.Answer(http.StatusOK)
			g.Clock.Advance(wait)
			g.Await("the failure", func() bool { return failures.Load() > 0 })
			if stop { // with the clock still
				check(t, g.Scheduler.Stop(t.Context()))
			} else {
				g.Run(time.Second, "the outcome", func() bool { return g.Delivery(id).State == event.Delivered })
			}
			if d := g.Delivery(id); d.State != event.Delivered || d.Last.Number != 5 || len(app.Received()) != 5 {
				t.Errorf("it is %s after %d attempts, and was sent %d times", d.State, d.Last.Number, len(app.Received()))
			}
		})
	}
}

func TestProbeOfAStuckConnectionHoldsUpNoOther(t *testing.T) {
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, pipeline(app, "concurrency = 1", "")+
		"\n[sources.slow]\nprovider = 'none'\n[connections.stuck]\nsource = 'slow'\ndestination = 'app'\n"+endless)
	app.Answer(http.StatusServiceUnavailable)
	flood(t, g, 10, toApp)
	g.Await("the breaker", func() bool { return isDown(g) })
	// More than a probe is drawn from. The router claims those of its first round, and the rest can be drawn.
	for n := range 150 {
		g.Send("slow", fmt.Sprint(n))
	}
	sent := len(app.Received())
	g.Run(100*time.Millisecond, "further probes", func() bool { return len(app.Received()) >= sent+4 })
	app.Answer(http.StatusOK)
	g.Run(100*time.Millisecond, "the other's backlog", func() bool { return g.Count(event.Delivered) == 10 })
}
