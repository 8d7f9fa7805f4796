package wal

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"holdfast/internal/clock"
	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
)

const aYear = 365 * 24 * time.Hour

func TestStoreOfFormat1WithItsClockAYearAhead(t *testing.T) {
	disk, c := disktest.New(), clock.NewFake(time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC))
	s, err := Open(Options{Dir: "/data", FS: disk.FS(), Clock: c})
	if err != nil {
		t.Fatal(err)
	}
	arrived, ahead := c.Now(), c.Now().Add(aYear)
	r := &event.Request{ID: event.FirstID(ahead), State: event.Handshake, Source: "src", ReceivedAt: arrived}
	err = s.update(func(tx *txn) error {
		tx.putRequest(r, nil)
		tx.enter(requestBucket(r), event.DeliveryID{Request: r.ID})
		return nil
	})
	var old encoder
	old.id(r.ID)
	old.time(ahead)
	old.id(r.ID.Next())
	old.duration(aYear)
	if err := errors.Join(err, s.Close(), s.engine.FS.Remove("/data/"+witnessFile)); err != nil {
		t.Fatal(err)
	}
	editClosed(t, disk.FS(), "/data", func(db *pebble.DB) error {
		return errors.Join(db.Set(headKey(), old, nil), db.Delete(timelineKey(), nil))
	})

	c.Advance(time.Hour)
	if s, err = Open(Options{Dir: "/data", FS: disk.PowerCut(nil).FS(), Clock: c}); err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if !s.Between(arrived, arrived.Add(time.Second)).Holds(event.DeliveryID{Request: r.ID}) {
		t.Error("it is not found by its time")
	}
	if off := s.Wall(r.ID.Time()).Sub(arrived); off.Abs() > time.Hour {
		t.Errorf("it is placed %v off", off)
	}
	for _, want := range []int{0, 1} {
		c.Advance(4 * 24 * time.Hour)
		if swept, err := s.Sweep(t.Context(), 7*24*time.Hour, math.MaxInt64); err != nil || swept.Removed != want {
			t.Fatalf("after %v, %d were removed, %v", c.Uptime(), swept.Removed, err)
		}
	}
}

// Steps come while it runs, in any number, and between runs, each put right before the next.
func TestNothingAgesFasterThanTimePasses(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := clock.NewFake(time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC))
		options := Options{Dir: "/data", FS: disktest.New().FS(), Clock: c}
		s, err := Open(options)
		restart := func(meanwhile func()) {
			err = errors.Join(err, s.Close())
			meanwhile()
			if err == nil {
				s, err = Open(options)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		type moment struct {
			store  time.Time
			uptime time.Duration
		}
		var moments []moment
		var wrong time.Duration
		for range 40 {
			moments = append(moments, moment{s.Now(), c.Uptime()})
			d := time.Duration(1+random.IntN(3)) * [...]time.Duration{time.Hour, 24 * time.Hour, aYear}[random.IntN(3)]
			step := -wrong
			if wrong == 0 {
				step = d * time.Duration(1-2*random.IntN(2))
			}
			switch random.IntN(4) {
			case 0:
				c.Advance(d % aYear)
			case 1:
				restart(func() { c.Advance(d % aYear) })
			case 2:
				c.Step(step)
				wrong += step
			default:
				restart(func() { c.Step(step) })
				wrong += step
			}
			c.Advance(time.Second)
			for i, m := range moments {
				age, passed := s.time.Age(m.store, s.Now()), c.Uptime()-m.uptime
				if age > passed || age <= 0 || s.time.Cutoff(age).Before(m.store) || !s.time.Cutoff(age+time.Millisecond).Before(m.store) {
					t.Fatalf("seed %d: moment %d of %d is %v old after %v, with a cutoff %v off", seed, i, len(moments), age, passed, s.time.Cutoff(age).Sub(m.store))
				}
			}
		}
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRestoredStoreHasNotShrunk(t *testing.T) {
	g := newRig(t, Options{Dir: t.TempDir()})
	g.fill("backed up", 2, 10)
	var backup strings.Builder
	g.ok(g.Backup(t.Context(), &backup))
	g.fill("later", 2, 10)
	g.ok(g.Close())
	for _, name := range []string{storeFolder, backupFolder} {
		g.ok(os.RemoveAll(filepath.Join(g.engine.Dir, name)))
	}
	g.ok(Restore(strings.NewReader(backup.String()), g.engine.Dir))
	for range 2 {
		g = newRig(t, Options{Dir: g.engine.Dir})
		if lost := g.Shrinkages(); len(lost) > 0 {
			t.Fatalf("%+v", lost)
		}
		g.ok(g.Close())
	}
}
