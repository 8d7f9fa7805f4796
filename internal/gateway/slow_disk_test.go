package gateway_test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/gateway/gatewaytest"
	"holdfast/wal/disktest"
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
