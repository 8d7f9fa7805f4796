package wal

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"holdfast/wal/internal/engine"
)

// BenchmarkDamage times a rebuild and a repair of delivered requests of 1 KB. Run it with -benchtime 1x.
func BenchmarkDamage(b *testing.B) {
	for _, n := range []int{50_000, 200_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			g := newRig(b, Options{Dir: b.TempDir()})
			g.fill("evt", n, 1000)
			measure := func(what string, work func() error) {
				var before, after syscall.Rusage
				began := time.Now()
				g.ok(errors.Join(syscall.Getrusage(0, &before), work(), syscall.Getrusage(0, &after)))
				cpu := after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()
				b.ReportMetric(time.Since(began).Seconds(), what+"-s")
				b.ReportMetric(time.Duration(cpu).Seconds(), what+"-cpu-s")
			}
			g.ok(g.engine.Flush())
			lost := engine.Gap{Low: key{spaceRequest}, High: key{spaceRequest, 0}}
			measure("rebuild", func() error { return hooks{g.Store}.Rebuild(&engine.Damage{ID: "bench", Gaps: []engine.Gap{lost}}) })
			g.ok(g.Close())
			measure("repair", func() error {
				_, err := Repair(b.Context(), Options{Dir: g.engine.Dir})
				return err
			})
		})
	}
}
