package replay_test

import (
	"fmt"
	"testing"

	"holdfast/internal/testkit/await"
	"holdfast/replay"
)

// BenchmarkJob takes each dead letter from selection to delivery. Give it a size: -benchtime 20000x.
func BenchmarkJob(b *testing.B) {
	for _, kind := range []replay.Kind{replay.Retry, replay.Replay} {
		b.Run(string(kind), func(b *testing.B) {
			w := newWorld(b)
			w.bury(0, b.N, "a")
			b.ReportAllocs()
			b.ResetTimer()
			w.do(ask{Kind: kind, Filter: allDead})
		})
	}
}

// BenchmarkWideDiscard should grow with the number of destinations, and not with its square.
func BenchmarkWideDiscard(b *testing.B) {
	for _, width := range []int{1000, 4000} {
		b.Run(fmt.Sprint(width), func(b *testing.B) {
			names := make([]string, width)
			for i := range names {
				names[i] = fmt.Sprint("d", i)
			}
			for range b.N {
				b.StopTimer()
				w := newWorld(b)
				w.bury(0, 6, names...)
				b.StartTimer()
				j := w.submit(ask{Kind: replay.Discard, Filter: allDead})
				await.Until(b, "the discard", func() bool { return w.dead(names[width-1]) == 0 })
				b.StopTimer()
				w.finish(j.ID)
				w.stop()
			}
		})
	}
}
