package upkeep

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/wal"
)

// sharedDisk reports a size of 128 MiB, of which another program holds some. Its reserve is 16 MiB.
type sharedDisk struct {
	wal.FS
	taken atomic.Int64
}

const sharedSize = 128 << 20

func (d *sharedDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	free := sharedSize - d.taken.Load()
	for _, dir := range []string{"/data/store", "/data/ballast"} {
		names, _ := d.List(dir)
		for _, name := range names {
			if info, err := d.Stat(d.PathJoin(dir, name)); err == nil {
				free -= info.Size()
			}
		}
	}
	return vfs.DiskUsage{AvailBytes: uint64(max(free, 0)), TotalBytes: sharedSize}, nil
}

func TestHistoryGoesOnlyWhenThatHelps(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for name, c := range map[string]struct {
		historyMiB int
		lasts      time.Duration
		restart    bool
		removed    bool
	}{
		"a blip":                     {historyMiB: 48, lasts: 20 * time.Second},
		"a start within a blip":      {historyMiB: 48, lasts: 20 * time.Second, restart: true},
		"too little history to help": {historyMiB: 4, lasts: 2 * time.Minute},
		"enough history to help":     {historyMiB: 48, lasts: 2 * time.Minute, removed: true},
	} {
		t.Run(name, func(t *testing.T) {
			clock, disk := newClock(), &sharedDisk{FS: disktest.New().FS()}
			o := wal.Options{Dir: "/data", FS: disk, Clock: clock}
			n := start(t, o)
			var ids []event.ID
			for range c.historyMiB * 4 {
				r, err := n.send(256 << 10)
				check(t, err)
				check(t, n.end(r.ID, event.Delivered))
				ids = append(ids, r.ID)
			}
			check(t, n.Store.FillBallast(1<<30))
			disk.taken.Add(n.look().Free)
			if c.restart {
				n.stop()
				n = start(t, o)
			}
			n.Configure(limits(0))
			if n.accepting() {
				t.Fatalf("a full disk takes requests: %+v", n.Disk())
			}
			end := clock.Now().Add(c.lasts)
			n.await("the time to pass", time.Second, func() bool { return clock.Now().After(end) })
			if !c.removed {
				disk.taken.Store(0)
			}
			n.await("room", time.Second, n.accepting)
			if n.has(ids[0]) == c.removed || !n.has(ids[len(ids)-1]) {
				t.Errorf("the oldest is there: %t, and the newest: %t", n.has(ids[0]), n.has(ids[len(ids)-1]))
			}
		})
	}
}

func TestStartOnADiskThatAnotherProgramFilled(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for name, c := range map[string]struct {
		historyMiB, backlogMiB int
		lasts                  time.Duration
	}{
		"briefly":  {historyMiB: 24, backlogMiB: 24, lasts: 20 * time.Second},
		"for long": {historyMiB: 1, backlogMiB: 4, lasts: 2 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			clock, disk := newClock(), &sharedDisk{FS: disktest.New().FS()}
			o := wal.Options{Dir: "/data", FS: disk, Clock: clock}
			n := start(t, o)
			var history []event.ID
			for i := range (c.historyMiB + c.backlogMiB) * 4 {
				r, err := n.send(256 << 10)
				if check(t, err); i < c.historyMiB*4 {
					check(t, n.end(r.ID, event.Delivered))
					history = append(history, r.ID)
				}
			}
			check(t, n.Store.FillBallast(1<<30))
			disk.taken.Add(n.look().Free)
			n.stop()
			n = start(t, o)
			// The folder grows after its first measurement, as it does when the store sets to work.
			f, err := disk.Create("/data/ballast/growth", vfs.WriteCategoryUnspecified)
			check(t, err)
			_, err = f.Write(make([]byte, 2<<20))
			check(t, errors.Join(err, f.Close()))
			disk.taken.Add(-2 << 20)
			two := limits(0)
			two.Sources["other"] = two.Sources["src"]
			n.Configure(two)

			end := clock.Now().Add(c.lasts)
			n.await("the time to pass", time.Second, func() bool {
				check(t, (&sweeper{Keeper: n.Keeper, applied: two}).makeRoom(t.Context()))
				if d := n.Disk(); !d.Full || len(d.Refused) > 0 || !n.has(history[0]) {
					t.Fatalf("the history is there: %t, and the disk is %+v", n.has(history[0]), d)
				}
				return clock.Now().After(end)
			})
		})
	}
}
