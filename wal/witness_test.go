package wal

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"holdfast/internal/clock"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/disktest"
	"holdfast/wal/internal/engine"
)

func harmLastLog(t *testing.T, dir string, edit func([]byte) []byte) {
	logs := storeFiles(t, dir, "*.log")
	rewrite(t, logs[len(logs)-1], edit)
}

func removeAll(t *testing.T, dir, pattern string) {
	for _, path := range storeFiles(t, dir, pattern) {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
}

func (g *rig) awaitWitness(events uint64) {
	g.t.Helper()
	await.Until(g.t, "the witness", func() bool {
		w, _ := engine.ReadWitness[witness](g.engine)
		return w != nil && w.Events == events
	})
}

func TestLogCutShortAfterACrashIsNoticed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	crash(t, dir, func(g *rig) {
		for i := range 40 {
			g.add(fmt.Sprint(i), engine.RandomBytes(2000))
		}
		g.awaitWitness(40)
	})
	harmLastLog(t, dir, func(data []byte) []byte { return data[:len(data)/2] })
	g := newRig(t, Options{Dir: dir})
	if lost, left := g.Shrinkages(), g.countRequests(); len(lost) != 1 || left == 40 || lost[0].Events != 40-left {
		t.Errorf("%d are left, and the store says %+v", left, lost)
	}
}

func TestWitnessRaisesNoFalseAlarmAndRestsWhenIdle(t *testing.T) {
	disk, pace := disktest.New(), clock.NewFake(newYear)
	g := newRig(t, Options{Dir: "/data", FS: disk.FS(), witnessClock: pace})
	elapse := func() {
		await.Idle(t)
		pace.Advance(witnessDelay)
		await.Idle(t)
	}
	cuts := make(chan *disktest.Disk, 1000)
	disk.Intercept(func(op disktest.Op) error {
		if op.OfWitness() {
			cuts <- disk.PowerCut(nil)
		}
		return nil
	})
	const events = 20
	for i := range events {
		g.add(fmt.Sprint(i), nil)
		pace.Advance(witnessDelay / 4) // so that witnesses are written while events arrive
	}
	elapse()
	if w, err := engine.ReadWitness[witness](g.engine); w == nil || w.Events != events || len(cuts) == 0 {
		t.Fatalf("after %d power cuts, the witness is %+v (%v)", len(cuts), w, err)
	}
	var writes atomic.Int64
	disk.Intercept(func(disktest.Op) error { writes.Add(1); return nil })
	if elapse(); writes.Load() > 0 {
		t.Errorf("%d writes while idle", writes.Load())
	}
	for len(cuts) > 0 {
		if lost := rigOn(t, <-cuts).Shrinkages(); len(lost) > 0 {
			t.Errorf("after a power cut: %+v", lost)
		}
	}
}

func TestUnreadableWitnessIsToldOfOnce(t *testing.T) {
	for _, edit := range []func([]byte) []byte{
		func([]byte) []byte { return nil },
		func(data []byte) []byte { return bytes.Replace(data, []byte(`"Events":1`), []byte(`"Events":0`), 1) },
	} {
		g := newRig(t, Options{Dir: t.TempDir()})
		g.add("evt", nil)
		g.ok(g.Close())
		rewrite(t, filepath.Join(g.engine.Dir, witnessFile), edit)
		for range 2 {
			g = newRig(t, Options{Dir: g.engine.Dir})
			if lost := g.Shrinkages(); len(lost) != 1 || !lost[0].Unchecked {
				t.Errorf("%+v", lost)
			}
			g.ok(g.Close())
		}
	}
}

func copyOfFixture(t *testing.T) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(fixtureDir)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestEmptiedLogOfFormat1IsNoticed(t *testing.T) {
	if lost := openFixture(t).Shrinkages(); len(lost) > 0 {
		t.Errorf("a whole store: %+v", lost)
	}
	emptied, onlyAnOlder := copyOfFixture(t), copyOfFixture(t)
	harmLastLog(t, emptied, func([]byte) []byte { return nil })
	log := storeFiles(t, onlyAnOlder, "*.log")[0]
	if err := os.Rename(log, filepath.Join(filepath.Dir(log), "000002.log")); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{emptied, onlyAnOlder} {
		if lost := newRig(t, Options{Dir: dir}).Shrinkages(); len(lost) != 1 || !lost[0].EmptyLog {
			t.Errorf("%+v", lost)
		}
	}
}

func TestRepairVouchesForTheEndOnlyAfterACleanStop(t *testing.T) {
	stopped := func(t *testing.T) string {
		g := newRig(t, Options{Dir: t.TempDir()})
		g.add("evt", nil)
		g.ok(g.Close())
		return g.engine.Dir
	}
	for name, c := range map[string]struct {
		store   func(*testing.T) string
		witness func(path string) error
		open    bool
		shrunk  int
	}{
		"clean stop":         {store: stopped},
		"no witness":         {store: stopped, witness: os.Remove, open: true},
		"unreadable witness": {store: stopped, witness: func(path string) error { return os.Truncate(path, 9) }, open: true, shrunk: 1},
		"crash":              {store: closedStore, open: true, shrunk: 1},
		"format 1":           {store: copyOfFixture, open: true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := c.store(t)
			removeAll(t, dir, "*.log")
			if c.witness != nil {
				if err := c.witness(filepath.Join(dir, witnessFile)); err != nil {
					t.Fatal(err)
				}
			}
			done, err := Repair(t.Context(), Options{Dir: dir})
			if err != nil || done.OpenEnd != c.open || len(done.Shrinkages) != c.shrunk {
				t.Fatalf("Repair returned %+v, %v", done, err)
			}
			if g := newRig(t, Options{Dir: dir}); g.Losses()[0].OpenEnd != c.open || len(g.Shrinkages()) != c.shrunk {
				t.Errorf("the store says %+v and %+v", g.Losses(), g.Shrinkages())
			}
		})
	}
}

func TestRaisingADamagedStoreStopsAtTheDamage(t *testing.T) {
	g, disk, requests := rottenLog(t)
	g.ok(g.update(func(tx *txn) error { tx.indexAllFresh(); tx.set(formatKey(), []byte("1")); return nil }))
	g.ok(g.Close())
	g = rigOn(t, disk)
	g.ok(g.engine.AwaitHealed(t.Context()))
	if met := g.DamageMet(); g.format != 1 || met == 0 || met > 10 {
		t.Errorf("opened as format %d, it met the damage %d times", g.format, met)
	}
	g.checkHole(requests)
	g.checkCounts()
}

func TestLostDedupeKeysAreToldOf(t *testing.T) {
	for _, space := range []byte{spaceEvent, spaceRequest} {
		disk := disktest.New()
		g := rigOn(t, disk)
		g.fill("evt", 50, 100)
		g.ok(g.engine.Flush())
		g.spoilText(disk, map[byte][]byte{spaceEvent: eventPrefix("evt25")[3:], spaceRequest: []byte("evt25")}[space])
		g.ok(errors.Join(g.Scrub(t.Context()), g.engine.AwaitHealed(t.Context())))
		if losses := g.Losses(); len(losses) != 1 || losses[0].Keys != (space == spaceEvent) {
			t.Errorf("damage in %c: %+v", space, losses)
		}
	}
}

// lines passes on what is logged.
type lines chan string

func (l lines) Write(p []byte) (int, error) { l <- string(p); return len(p), nil }

func TestSlowStartSaysWhatItIsDoing(t *testing.T) {
	t.Parallel()
	disk, logged := disktest.New(), make(lines, 100)
	g := rigOn(t, disk)
	g.ok(g.Close())
	said := sync.OnceValue(func() string { // called by the store, so it cannot end the test
		for wait := new(await.Wait); len(logged) == 0; {
			if !wait.Pause() {
				return "nothing"
			}
		}
		return <-logged
	})
	disk.InterceptReads(func(disktest.Read) error { said(); return nil })
	newRig(t, Options{Dir: "/data", FS: disk.FS(), Log: slog.New(slog.NewTextHandler(logged, nil))})
	if !strings.Contains(said(), "checking its files") {
		t.Errorf("it logged %s", said())
	}
}
