package gateway_test

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/testkit/leaktest"
)

// BenchmarkSlowFsync has 64 senders on a disk whose every fsync takes 20 ms, as an SD card's may.
func BenchmarkSlowFsync(b *testing.B) {
	g := gatewaytest.Start(b, pipeline(gatewaytest.NewApp(b), "", ""))
	g.Disk.Intercept(func(op disktest.Op) error {
		if op.Sync {
			time.Sleep(20 * time.Millisecond)
		}
		return nil
	})
	var sent atomic.Int64
	var senders sync.WaitGroup
	b.ResetTimer()
	for range 64 {
		senders.Go(func() {
			for sent.Add(1) <= int64(b.N) {
				if status, _, err := gatewaytest.Exchange(g.IngestURL(), gatewaytest.Wire(g.Event("src", make([]byte, 2048)))); status != http.StatusOK {
					b.Error(status, err)
				}
			}
		})
	}
	senders.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
}

func TestStopDoesNotWaitForSpace(t *testing.T) {
	leaktest.Excuse(t)
	g, _ := start(t, "", "")
	g.AwaitState(g.Send("src", ""), event.Delivered)
	var refused atomic.Bool
	g.Disk.Intercept(func(op disktest.Op) error {
		if op.Sync {
			return nil
		}
		refused.Store(true)
		return syscall.ENOSPC
	})
	defer g.Disk.Intercept(nil)
	status := make(chan int, 1)
	go func() {
		answer, _, _ := gatewaytest.Exchange(g.IngestURL(), gatewaytest.Wire(g.Event("src", nil)))
		status <- answer
	}()
	g.Await("a refused write", refused.Load)
	g.Clock.Advance(2 * time.Minute) // so that the background work waits on the store too
	if err := g.Stop(t.Context()); err == nil || !strings.Contains(err.Error(), "the disk is full") {
		t.Errorf("Stop returned %v", err)
	}
	if got := <-status; got == http.StatusOK {
		t.Error("a request was acknowledged without being stored")
	}
}
