package gateway_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
)

// waitForRoom is how long, in real time, an event waits for history to be removed.
const waitForRoom = 2 * time.Second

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
				// On a slow machine, making room may outlast the wait for it. Only then is a refusal right.
				g.Await("the small source to be taken", func() bool {
					began := time.Now()
					status := post("small", c.innocent)
					if status != http.StatusOK && time.Since(began) < waitForRoom {
						t.Errorf("request %d is answered %d: %v", i, status, g.Store.Takes("small"))
						return true
					}
					return status == http.StatusOK
				})
				g.Await("its delivery", func() bool { return g.Count(event.Pending) == 0 })
			}
			if t.Log(taken.Load()); taken.Load() < 3<<20 || taken.Load() > 14<<20 {
				t.Errorf("the greedy source has stored %d bytes", taken.Load())
			}
		})
	}
}

func TestManyLargeBodiesAtOnceKeepTheFolderWithinItsBound(t *testing.T) {
	slow(t)
	const maxSize, senders, size = 16 << 20, 32, 1_000_000
	g := gatewaytest.Start(t, fmt.Sprintf("storage.max_size = %d\nsources.src.provider = 'none'", maxSize))
	var mu sync.Mutex
	var peak int64
	store := g.Store
	g.Disk.Intercept(func(op disktest.Op) error {
		if op.Sync && strings.HasSuffix(op.Path, ".sst") { // a new table stands beside its WAL
			usage, _ := store.Usage()
			mu.Lock()
			defer mu.Unlock()
			peak = max(peak, usage.Used)
		}
		return nil
	})
	var ready, burst sync.WaitGroup
	ready.Add(senders)
	for range senders {
		body := make([]byte, size)
		_, _ = rand.Read(body)
		request := gatewaytest.Wire(g.Event("src", body))
		burst.Go(func() {
			ready.Done()
			ready.Wait()
			_, _, _ = gatewaytest.Exchange(g.IngestURL(), request) // about half are refused
		})
	}
	burst.Wait()
	gatewaytest.Check(t, g.Stop(t.Context()))
	mu.Lock()
	defer mu.Unlock()
	if t.Log(peak); peak < maxSize/2 || peak > maxSize*12/10+senders*size/2 {
		t.Errorf("the folder reached %d bytes", peak)
	}
}
