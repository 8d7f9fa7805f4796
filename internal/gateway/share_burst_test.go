package gateway_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
)

func TestBurstOfLargeBodiesCostsNoOtherSourceARequest(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for _, c := range []struct{ greedy, innocent int }{{1_000_000, 1000}, {1_000_000, 1_000_000}, {3 << 20, 1000}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			app := gatewaytest.NewApp(t)
			g := gatewaytest.Start(t, fmt.Sprintf(`storage.max_size = '16MiB'
				sources = {big = {provider = 'none'}, small = {provider = 'none'}}
				destinations.app.url = '%s'
				connections.small = {source = 'small', destination = 'app'}
			`, app.URL))
			post := func(source string, size int) int {
				body := make([]byte, size)
				_, _ = rand.Read(body)
				status, _, _ := gatewaytest.Exchange(g.IngestURL(), gatewaytest.Wire(g.Event(source, body)))
				return status
			}
			var burst sync.WaitGroup
			var taken atomic.Int64
			for range 8 {
				burst.Go(func() {
					for taken.Load() < 16<<20 && post("big", c.greedy) == http.StatusOK {
						taken.Add(int64(c.greedy))
					}
				})
			}
			for i := range 10 {
				if i == 5 {
					burst.Wait()
				}
				if status := post("small", c.innocent); status != http.StatusOK {
					t.Errorf("request %d is answered %d: %v", i, status, g.Store.Takes("small"))
				}
				g.Await("its delivery", func() bool { return g.Count(event.Pending) == 0 })
			}
			if t.Log(taken.Load()); taken.Load() < 3<<20 || taken.Load() > 14<<20 {
				t.Errorf("the greedy source has stored %d bytes", taken.Load())
			}
		})
	}
}
