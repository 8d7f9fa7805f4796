package gateway_test

import (
	"crypto/rand"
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

func TestFailedReadKeepsADeliveryInItsPlace(t *testing.T) {
	slow(t)
	// These functions read the store on the way to a key. The body's size sees to it that the cache does not serve them.
	for reader, size := range map[string]int{"(*lane).sort": 30 << 10, "(*round).add": 300 << 10, "(*txn).decide": 1} {
		t.Run(reader, func(t *testing.T) {
			const n, otherKeys = 20, 3000
			app := gatewaytest.NewApp(t)
			idle := "\n[destinations.idle]\nurl = '" + app.URL + "'" +
				"\n[connections.keys]\nsource = 'src'\ndestination = 'idle'\nevents = ['none']\norder_by = '.body.n'"
			g := gatewaytest.Start(t, pipeline(app, "", oneKey+idle))
			check(t, g.Scheduler.Pause("app"))
			check(t, g.Scheduler.Pause("idle"))
			first := g.Send("src", "")
			g.Await("the key", func() bool { return g.Delivery(first).Routed })
			g.Reconfigure(pipeline(app, "", idle))
			for range n - 1 {
				var body strings.Builder
				for body.Len() < size {
					body.WriteString(rand.Text())
				}
				g.Send("src", body.String())
			}
			flood(t, g, otherKeys, event.Route{Connection: "keys", Destination: "idle"})
			g.Await("the other keys", func() bool {
				return g.Store.DestinationTotals("idle").Waiting == otherKeys
			})
			g.Restart()
			var failed atomic.Bool
			g.Disk.InterceptReads(func(disktest.Read) error {
				if strings.Contains(string(debug.Stack()), reader) && failed.CompareAndSwap(false, true) {
					return syscall.EMFILE
				}
				return nil
			})
			g.Reconfigure(pipeline(app, "", oneKey+idle))
			g.Await("the failure", failed.Load)
			check(t, g.Scheduler.Resume("app"))
			g.AwaitState(first, event.Delivered) // with the clock still, so that a later one would get ahead
			g.Run(10*time.Millisecond, "the backlog", func() bool { return g.Count(event.Delivered) == n })
			wantArrivalOrder(t, g, app, n)
		})
	}
}
