package engine

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/leaktest"
)

// rig is an engine whose owner keeps a log under 'r' and an index under 'e'.
type rig struct {
	*Engine
	t    *testing.T
	disk *disktest.Disk
}

type noHooks struct{}

func (noHooks) Check(Reader) error    { return nil }
func (noHooks) Load() error           { return nil }
func (noHooks) Recover() error        { return nil }
func (noHooks) Begin()                {}
func (noHooks) Finish()               {}
func (noHooks) Committed(bool, bool)  {}
func (noHooks) Announce()             {}
func (noHooks) Replacing()            {}
func (noHooks) Rebuild(*Damage) error { return nil }
func (noHooks) Closing()              {}
func (noHooks) Stopped()              {}

func newRig(t *testing.T, disk *disktest.Disk, maxSize int64) *rig {
	g := &rig{New(Options{Dir: "/data", FS: disk.FS(), MaxSize: maxSize, Layout: Layout{Edges: []byte("rs")}}), t, disk}
	g.ok(g.Open(noHooks{}))
	g.LogEndsAt([]byte("r0"))
	t.Cleanup(func() { _ = g.Close() })
	return g
}

func (g *rig) ok(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func logKey(n int) []byte { return fmt.Appendf(nil, "r%06d", n) }

func (g *rig) add(n int, value []byte) error {
	return g.Run(func() {
		g.Batch().Set(logKey(n), value, nil)
		g.Batch().Set([]byte("e"), logKey(n), nil)
		g.Batch().Sync()
	})
}

// failTables counts the tries.
func (g *rig) failTables() *atomic.Int64 {
	var tries atomic.Int64
	g.disk.Intercept(func(op disktest.Op) error {
		if strings.HasSuffix(op.Path, tableSuffix) {
			tries.Add(1)
			return syscall.EIO
		}
		return nil
	})
	return &tries
}

func TestNewTablesLeaveL0WithoutBeingCopied(t *testing.T) {
	g := newRig(t, disktest.New(), 0)
	for n := range 3 {
		g.ok(g.Run(func() { g.Batch().Delete(logKey(n - 1)) })) // which reaches back into the log
		g.ok(errors.Join(g.add(n, []byte("value")), g.Flush()))
		await.Until(t, "a move", func() bool { return g.db.Metrics().Compact.MoveCount > int64(n) })
	}
	if copying := g.db.Metrics().Compact.DefaultCount; copying > 0 {
		t.Errorf("%d compactions copied tables", copying)
	}
}

func TestScrubWritesNothing(t *testing.T) {
	g := newRig(t, disktest.New(), 0)
	g.ok(errors.Join(g.add(0, nil), g.Close()))
	// Read-only, so that Pebble has no work of its own.
	g = &rig{New(g.Options), t, g.disk}
	g.hooks, g.pebble.ReadOnly = noHooks{}, true
	g.ok(g.openFiles())
	defer g.db.Close()
	g.disk.Intercept(func(op disktest.Op) error {
		if !op.Close {
			t.Errorf("it changed %s", op.Path)
		}
		return nil
	})
	if g.ok(g.Scrub(t.Context())); g.Scrubbed() == 0 || g.Healing().Busy {
		t.Errorf("it read %d bytes, and left %+v", g.Scrubbed(), g.Healing())
	}
}

func TestFailingFlushBacksOffAndDoesNotHoldUpAStop(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for a stall")
	}
	leaktest.Excuse(t)
	g := newRig(t, disktest.New(), 1<<20)
	began, tries := time.Now(), g.failTables()
	go func() {
		for i := 0; g.add(i, RandomBytes(30_000)) == nil; i++ {
		}
	}()
	await.Until(t, "six tries", func() bool { return tries.Load() >= 6 })
	if took := time.Since(began); took < 31*pauseStep {
		t.Errorf("six tries took %s", took)
	}
	if err := g.Close(); !errors.Is(err, ErrUnavailable) {
		t.Errorf("Close returned %v", err)
	}
}

func TestFailingCompactionBacksOff(t *testing.T) {
	t.Parallel()
	g := newRig(t, disktest.New(), 0)
	for n := range 2 {
		g.ok(errors.Join(g.add(n, nil), g.Flush()))
	}
	g.failTables()
	began := time.Now()
	for range 4 {
		if err := g.Reclaim(t.Context(), Range{Start: []byte("e"), End: []byte("f")}); !errors.Is(err, syscall.EIO) {
			t.Fatalf("Reclaim returned %v", err)
		}
	}
	if g.disk.Intercept(nil); time.Since(began) < time.Second {
		t.Errorf("four tries took %s", time.Since(began))
	}
}
