package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
)

func rigOn(t *testing.T, disk *disktest.Disk) *rig {
	return newRig(t, Options{Dir: "/data", FS: disk.FS()})
}

// spoilText flips a bit of the first table that holds text.
func (g *rig) spoilText(disk *disktest.Disk, text []byte) {
	g.t.Helper()
	tables, err := g.tables()
	g.ok(err)
	for _, t := range tables {
		path := g.fs.PathJoin(g.storeDir(), t.name)
		data, err := readFile(g.fs, path)
		g.ok(err)
		if i := bytes.Index(data, text); i >= 0 {
			g.ok(disk.Flip(path, int64(i), 1))
			return
		}
	}
	g.t.Fatalf("no table holds %q", text)
}

// rottenLog has 100 pending events a second apart, and a bad bit in the 50th.
func rottenLog(t *testing.T) (*rig, *disktest.Disk, []*event.Request) {
	disk := disktest.New()
	g := rigOn(t, disk)
	var requests []*event.Request
	for i := range 100 {
		g.clock.Advance(time.Second)
		requests = append(requests, g.add(fmt.Sprintf("evt-%d.", i), randomBytes(2000)))
	}
	g.ok(g.db.Flush())
	g.spoilText(disk, []byte("evt-50."))
	return g, disk, requests
}

func (g *rig) checkHole(requests []*event.Request) {
	g.t.Helper()
	losses := g.Losses()
	if len(losses) != 1 {
		g.t.Fatalf("the losses are %+v", losses)
	}
	l, gone := losses[0], int64(0)
	for _, r := range requests {
		got, err := g.Load(r.ID, nil)
		if errors.Is(err, ErrNotFound) {
			if gone++; r.ID.Time().Before(l.First.Time()) || r.ID.Time().After(l.Last.Time()) {
				g.t.Errorf("%s is gone, outside %+v", r.EventID, l)
			}
		} else if err != nil || !bytes.Equal(got.Body, r.Body) {
			g.t.Fatalf("%s came back changed: %v", r.EventID, err)
		}
	}
	if gone == 0 || gone > 9 || l.Events != gone || l.Undelivered != gone || l.Sources["src"] != gone || l.To.Sub(l.From) > 12*time.Second {
		g.t.Errorf("%d are gone, and the loss is %+v", gone, l)
	}
	if n := g.Count(Bucket{Class: DeliveriesQueued, Name: "app"}); n != 100-gone {
		g.t.Errorf("%d are counted as queued", n)
	}
}

func TestDamageCostsOneBlock(t *testing.T) {
	g, _, requests := rottenLog(t)
	if _, err := g.Load(requests[50].ID, nil); !errors.Is(err, ErrHealing) {
		t.Fatalf("Load returned %v", err)
	}
	g.ok(g.awaitHealed(t.Context()))
	g.checkHole(requests)
	if again, repeat := g.add("evt-50.", nil), g.add("evt-1.", nil); again.State != event.Accepted || repeat.State != event.Duplicate {
		t.Errorf("a lost event sent again is %s, and a kept one %s", again.State, repeat.State)
	}
	if kept, _ := g.fs.List("/data/" + damagedFolder); len(kept) != 1 {
		t.Errorf("the evidence is %v", kept)
	}
}

func TestBackupGoesRoundAHole(t *testing.T) {
	g, _, requests := rottenLog(t)
	var archive bytes.Buffer
	g.ok(g.Backup(t.Context(), &archive))
	dir := t.TempDir()
	g.ok(Restore(&archive, dir, func(*Tx) error { return nil }))
	newRig(t, Options{Dir: dir}).checkHole(requests)
}

func TestHealingSurvivesAPowerCutAtEachWrite(t *testing.T) {
	g, disk, requests := rottenLog(t)
	cuts := make(chan *disktest.Disk, 1000)
	disk.Intercept(func(op disktest.Op) error {
		if op.Sync {
			cuts <- disk.PowerCut(nil)
		}
		return nil
	})
	g.ok(errors.Join(g.Scrub(t.Context()), g.awaitHealed(t.Context())))
	disk.Intercept(nil)
	if len(cuts) < 10 {
		t.Fatalf("only %d cuts", len(cuts))
	}
	for range len(cuts) {
		after := rigOn(t, <-cuts)
		after.ok(errors.Join(after.Scrub(t.Context()), after.awaitHealed(t.Context())))
		after.checkHole(requests)
		after.ok(after.Close())
	}
}

func TestReadErrorIsNotDamage(t *testing.T) {
	for _, errno := range []error{syscall.EIO, syscall.EMFILE} {
		disk := disktest.New()
		g := rigOn(t, disk)
		r := g.add("evt", []byte("body"))
		g.ok(g.db.Flush())
		disk.InterceptReads(func(disktest.Read) error { return errno })
		_, loadErr := g.Load(r.ID, nil)
		for _, err := range []error{loadErr, g.Scrub(t.Context()), g.Backup(t.Context(), io.Discard)} {
			if !errors.Is(err, errno) || errors.Is(err, ErrDamaged) {
				t.Errorf("got %v, want %v", err, errno)
			}
		}
		g.ok(g.Close())
		if _, err := Open(Options{Dir: "/data", FS: disk.FS()}); !errors.Is(err, errno) || errors.Is(err, ErrDamaged) {
			t.Errorf("Open returned %v", err)
		}
		disk.InterceptReads(nil)
		g = rigOn(t, disk)
		if _, err := g.Load(r.ID, nil); err != nil || len(g.Losses()) > 0 {
			t.Errorf("afterwards: %v, %+v", err, g.Losses())
		}
	}
}

func TestScrubWritesNothing(t *testing.T) {
	disk := disktest.New()
	g := rigOn(t, disk)
	g.add("evt", nil)
	g.ok(errors.Join(g.db.Compact(t.Context(), key{0}, key{0xff}, false), g.Close()))
	g = rigOn(t, disk)
	g.awaitDeletions(t.Context())
	time.Sleep(2 * syncDelay)
	disk.Intercept(func(op disktest.Op) error {
		if !op.Close {
			t.Errorf("it changed %s", op.Path)
		}
		return nil
	})
	g.ok(g.Scrub(t.Context()))
	if disk.Intercept(nil); g.Scrubbed() == 0 {
		t.Error("it read nothing")
	}
}

func TestFailingFlushBacksOffAndDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	disk := disktest.New()
	g := newRig(t, Options{Dir: "/data", FS: disk.FS(), MaxSize: 1 << 20})
	var tries atomic.Int64
	disk.Intercept(func(op disktest.Op) error {
		if strings.HasSuffix(op.Path, tableSuffix) {
			tries.Add(1)
			return syscall.EIO
		}
		return nil
	})
	go func() {
		for i := 0; g.Append(g.request(fmt.Sprint(i), randomBytes(30_000))) == nil; i++ {
		}
	}()
	for tries.Load() == 0 {
		time.Sleep(time.Millisecond)
	}
	time.Sleep(time.Second)
	if n := tries.Load(); n > 20 {
		t.Errorf("%d tries in a second", n)
	}
	if err := g.Close(); !errors.Is(err, ErrUnavailable) {
		t.Errorf("Close returned %v", err)
	}
}

func TestFailingCompactionBacksOff(t *testing.T) {
	t.Parallel()
	disk := disktest.New()
	g := rigOn(t, disk)
	for i := range 2 {
		g.add(fmt.Sprint(i), nil)
		g.ok(g.db.Flush())
	}
	disk.Intercept(func(op disktest.Op) error {
		if strings.HasSuffix(op.Path, tableSuffix) {
			return syscall.EIO
		}
		return nil
	})
	began := time.Now()
	for range 4 {
		if err := g.db.Compact(t.Context(), key{spaceCount}, key{spaceNote}, false); !errors.Is(err, syscall.EIO) {
			t.Fatalf("Compact returned %v", err)
		}
	}
	if disk.Intercept(nil); time.Since(began) < time.Second {
		t.Errorf("four tries took %s", time.Since(began))
	}
}

func TestHealingIsNotStarvedByReaders(t *testing.T) {
	g, _, requests := rottenLog(t)
	var readers sync.WaitGroup
	for range 64 {
		readers.Go(func() {
			for len(g.Losses()) == 0 && g.Healing().Failure == nil {
				for r, err := range g.Requests(Span{}) {
					if err == nil {
						_, _ = g.Deliveries(r) // a read within a read
					}
				}
			}
		})
	}
	readers.Wait()
	g.checkHole(requests)
}
