package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/wal/internal/engine"
)

func rigOn(t *testing.T, disk *disktest.Disk) *rig {
	return newRig(t, Options{Dir: "/data", FS: disk.FS()})
}

func (g *rig) spoilText(disk *disktest.Disk, text []byte) {
	g.t.Helper()
	path, at := g.findText(disk.FS(), text)
	g.ok(disk.Flip(path, at, 1))
}

// findText returns where the oldest table that holds text does.
func (g *rig) findText(files FS, text []byte) (path string, at int64) {
	g.t.Helper()
	names, err := files.List("/data/store")
	g.ok(err)
	for _, name := range slices.Sorted(slices.Values(names)) {
		if !strings.HasSuffix(name, tableSuffix) {
			continue
		}
		path := "/data/store/" + name
		file, err := files.Open(path)
		if errors.Is(err, fs.ErrNotExist) { // it was obsolete
			continue
		}
		g.ok(err)
		data, err := io.ReadAll(file)
		g.ok(errors.Join(err, file.Close()))
		if i := bytes.Index(data, text); i >= 0 {
			return path, int64(i)
		}
	}
	g.t.Fatalf("no table holds %q", text)
	return "", 0
}

// pendingLog has 100 pending events a second apart, in a table.
func pendingLog(t *testing.T, files FS) (g *rig, requests []*event.Request) {
	g = newRig(t, Options{Dir: "/data", FS: files})
	for i := range 100 {
		g.clock.Advance(time.Second)
		requests = append(requests, g.add(fmt.Sprintf("evt-%d.", i), engine.RandomBytes(2000)))
	}
	g.ok(g.engine.Flush())
	return g, requests
}

// rottenLog is pendingLog with a bad bit in the 50th event.
func rottenLog(t *testing.T) (*rig, *disktest.Disk, []*event.Request) {
	disk := disktest.New()
	g, requests := pendingLog(t, disk.FS())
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
	if n := g.tallies.get(bucket{Class: deliveriesQueued, Name: "app"}).n; n != 100-gone {
		g.t.Errorf("%d are counted as queued", n)
	}
}

func TestDamageCostsOneBlock(t *testing.T) {
	g, _, requests := rottenLog(t)
	if _, err := g.Load(requests[50].ID, nil); !errors.Is(err, ErrHealing) {
		t.Fatalf("Load returned %v", err)
	}
	g.ok(g.engine.AwaitHealed(t.Context()))
	g.checkHole(requests)
	if again, repeat := g.add("evt-50.", nil), g.add("evt-1.", nil); again.State != event.Accepted || repeat.State != event.Duplicate {
		t.Errorf("a lost event sent again is %s, and a kept one %s", again.State, repeat.State)
	}
	if kept, _ := g.engine.FS.List("/data/" + damagedFolder); len(kept) != 1 {
		t.Errorf("the evidence is %v", kept)
	}
}

func TestBackupGoesRoundAHole(t *testing.T) {
	g, _, requests := rottenLog(t)
	var archive bytes.Buffer
	g.ok(g.Backup(t.Context(), &archive))
	dir := t.TempDir()
	g.ok(Restore(&archive, dir))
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
	g.ok(errors.Join(g.Scrub(t.Context()), g.engine.AwaitHealed(t.Context())))
	disk.Intercept(nil)
	if len(cuts) < 10 {
		t.Fatalf("only %d cuts", len(cuts))
	}
	for range len(cuts) {
		after := rigOn(t, <-cuts)
		after.ok(errors.Join(after.Scrub(t.Context()), after.engine.AwaitHealed(t.Context())))
		after.checkHole(requests)
		after.ok(after.Close())
	}
}

func TestReadErrorIsNotDamage(t *testing.T) {
	for _, errno := range []error{syscall.EIO, syscall.EMFILE} {
		disk := disktest.New()
		g := rigOn(t, disk)
		r := g.add("evt", []byte("body"))
		g.ok(g.engine.Flush())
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

func TestHealingIsNotStarvedByReaders(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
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
