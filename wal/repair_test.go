package wal

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
)

func (g *rig) countRequests() (n int64) {
	for r, err := range g.Requests(Span{}) {
		g.ok(err)
		_, err = g.Load(r.ID, nil)
		g.ok(err)
		n++
	}
	return n
}

// checkRepair repairs a closedStore, which had 100 requests.
func checkRepair(t *testing.T, dir, harm string) {
	before := fingerprint(t, dir)
	done, err := Repair(t.Context(), Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	for path := range before {
		if _, err := os.Stat(filepath.Join(done.OldStore, filepath.Base(path))); err != nil {
			t.Error(err)
		}
	}
	least := map[string]int64{"no tables": 40, "WAL": 99, "end of WAL": 99, "short table": 80}[harm]
	if least == 0 {
		least = 100
	}
	g := newRig(t, Options{Dir: dir})
	if n := g.countRequests(); n < least || n != done.Requests || done.Events != 100-n || done.Hole() != (n < 100) {
		t.Errorf("%d requests are left, and the repair says %+v", n, done)
	}
	if len(g.Shrinkages()) > 0 {
		t.Errorf("the store passes for shrunk: %+v", g.Shrinkages())
	}
	g.add("new", nil)
}

// Pebble keeps flushed WALs for reuse, and they still hold what has been changed or removed since.
func TestRepairBringsNothingBack(t *testing.T) {
	disk := disktest.New()
	g := rigOn(t, disk)
	for round := range 8 {
		g.fill(fmt.Sprint("old", round), 20, 500)
		g.ok(g.engine.Flush())
	}
	g.clock.Advance(day)
	_, err := g.Sweep(t.Context(), 0, math.MaxInt64)
	g.ok(err)
	discarded := g.add("discarded", nil)
	g.ok(g.engine.Flush())
	g.end(discarded, event.Discarded)
	g.ok(g.Sync())
	for _, compacted := range []bool{false, true} {
		if compacted {
			g.ok(g.compact())
		}
		cut := disk.PowerCut(nil)
		done, err := Repair(t.Context(), Options{Dir: "/data", FS: cut.FS()})
		g.ok(err)
		after := rigOn(t, cut)
		if d, err := after.Delivery(event.DeliveryID{Request: discarded.ID}); err != nil || d.State != event.Discarded || done.Requests != 1 || done.Hole() {
			t.Errorf("the delivery is %s (%v), and the repair says %+v", d.State, err, done)
		}
	}
}

func TestRepairSurvivesAPowerCutAtEachWrite(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	g, disk, requests := rottenLog(t)
	g.ok(g.Close())
	var cuts []*disktest.Disk
	taken := make(chan *disktest.Disk, 1000)
	disk.Intercept(func(op disktest.Op) error {
		if op.Sync {
			taken <- disk.PowerCut(nil)
		}
		return nil
	})
	_, err := Repair(t.Context(), Options{Dir: "/data", FS: disk.FS(), Clock: g.clock})
	g.ok(err)
	for disk.Intercept(nil); len(taken) > 0; {
		cuts = append(cuts, <-taken)
	}
	for _, cut := range cuts {
		_, err := Repair(t.Context(), Options{Dir: "/data", FS: cut.FS(), Clock: g.clock})
		g.ok(err)
		after := rigOn(t, cut)
		after.checkHole(requests)
		after.ok(after.Close())
	}
}

func TestRepairBetweenItsRenamesIsFinished(t *testing.T) {
	dir := closedStore(t)
	staging := filepath.Join(dir, repairFolder)
	if err := errors.Join(os.Mkdir(staging, 0o700), os.Rename(filepath.Join(dir, storeFolder), filepath.Join(staging, storeFolder))); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "holdfast repair") {
		t.Fatalf("Open returned %v", err)
	}
	if done, err := Repair(t.Context(), Options{Dir: dir}); err != nil || done.Requests != 100 {
		t.Fatalf("Repair returned %+v, %v", done, err)
	}
}

func TestRepairOutlastsAPassingReadError(t *testing.T) {
	disk := disktest.New()
	g := rigOn(t, disk)
	r := g.add("evt", []byte("body"))
	g.ok(g.Close())
	failures := make(chan error, 3)
	for range cap(failures) {
		failures <- syscall.EIO
	}
	close(failures)
	disk.InterceptReads(func(read disktest.Read) error {
		if read.Open || !strings.HasSuffix(read.Path, tableSuffix) {
			return nil
		}
		return <-failures
	})
	done, err := Repair(t.Context(), Options{Dir: "/data", FS: disk.FS()})
	g.ok(err)
	if got, err := rigOn(t, disk).Load(r.ID, nil); err != nil || !bytes.Equal(got.Body, r.Body) || len(done.Files) > 0 {
		t.Errorf("Load returned %v, and the repair says %+v", err, done)
	}
}
