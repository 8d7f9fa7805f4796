// Package simulation_test runs whole gateways through random histories, and checks them against a small model.
//
// A seed fixes the choices of one world, but not how its goroutines interleave,
// so a failure may need its seed run many times: -seed N -cuts 25 -count 100.
package simulation_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
)

var (
	firstSeed = flag.Uint64("seed", 0, "seed of the first world; 0 draws one")
	totalCuts = flag.Int("cuts", 100, "how many power cuts to make")
)

// cutsPerWorld keeps a store small enough to scan after every cut.
const cutsPerWorld = 25

func TestSimulation(t *testing.T) {
	first := *firstSeed
	if first == 0 {
		first = 1 + rand.Uint64N(1e9)
	}
	total, began := tally{}, time.Now()
	for seed := first; total["power cuts"] < *totalCuts && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			newWorld(t, seed, total).run(min(cutsPerWorld, *totalCuts-total["power cuts"]))
		})
	}
	t.Logf("-seed %d, in %v: %v", first, time.Since(began).Round(time.Millisecond), total)
}

// world is one gateway, from an empty disk through many power cuts. Only the test's goroutine uses its own fields.
type world struct {
	*model
	g       *gatewaytest.Gateway
	app     *gatewaytest.App
	random  *rand.Rand
	senders sync.WaitGroup
}

func newWorld(t *testing.T, seed uint64, total tally) *world {
	w := &world{model: newModel(t, seed, total), app: gatewaytest.NewApp(t), random: rand.New(rand.NewPCG(seed, 0))}
	w.app.Handle(w.answer)
	w.g = gatewaytest.Start(t, w.layout().text(w.app.URL))
	t.Cleanup(w.stopWork)
	return w
}

func (w *world) run(cuts int) {
	armed := false
	for left := cuts - 1; left >= 0 && !w.t.Failed(); left-- {
		if !armed {
			w.arm(w.g.Disk)
		}
		for n := 0; n < 25 && !w.isCut(); n++ {
			w.act()
		}
		w.cut(w.g.Disk, "between writes")
		armed = left > 0 && w.random.IntN(10) == 0
		w.reboot(armed)
	}
	w.finish()
}

// arm cuts the power just before one of the next writes.
func (w *world) arm(disk *disktest.Disk) {
	n := 1 + w.random.IntN(40)
	var writing sync.Mutex
	disk.Intercept(func(op disktest.Op) error {
		if strings.Contains(op.Path, "ballast") {
			return nil
		}
		writing.Lock()
		defer writing.Unlock()
		if n--; n == 0 && !w.isCut() {
			// The disk stands still for a moment, so that whatever wrongly does not wait for it is seen.
			time.Sleep(time.Millisecond)
			w.cut(disk, "at a write")
		}
		return nil
	})
}

// stopWork lets the senders and the attempts end, so that none strays into the next life.
func (w *world) stopWork() {
	w.senders.Wait()
	gatewaytest.Check(w.t, w.g.Scheduler.Stop(context.Background()))
}

// reboot starts the gateway from what the cut left. If armed, the next cut may fall in its recovery.
func (w *world) reboot(armed bool) {
	w.stopWork()
	w.g.Kill()
	disk := w.restorePower()
	if armed {
		w.arm(disk)
	}
	if w.random.IntN(5) == 0 {
		w.rearrange()
	}
	w.g.BootFrom(disk)
	if !armed { // the cache is cold now, so reads reach the disk
		pick(w, w.failReads, w.rot, func() {}, func() {})()
	}
	w.checkPauses()
	w.audit()
}

// calm heals the destinations and lets time pass until nothing that could be sent is waiting.
// It tells the gateway nothing, so a lane that has missed a wake-up stays asleep.
func (w *world) calm(done func(*snapshot) bool) {
	w.senders.Wait()
	w.locked(func() {
		clear(w.moods)
		w.poisoned = false
	})
	for deadline, rest := time.Now().Add(time.Minute), time.Duration(0); !w.t.Failed(); rest = min(rest+time.Millisecond/4, 20*time.Millisecond) {
		s := w.audit()
		if s == nil {
			return
		}
		stuck := w.sendable(s)
		if len(stuck) == 0 && done(s) {
			return
		}
		if time.Now().After(deadline) {
			w.t.Fatalf("the gateway does not come to rest: waiting %+v; jobs %+v; lanes %+v; troubles %+v",
				stuck[:min(len(stuck), 3)], s.jobs, w.g.Scheduler.Lanes(), w.troubles())
		}
		w.advance(20 * time.Second)
		time.Sleep(rest)
	}
}

// finish puts everything back, after which every delivery, every job and every trouble must end.
func (w *world) finish() {
	if w.t.Failed() {
		return
	}
	w.calm(func(*snapshot) bool { return true })
	w.locked(func() { w.layouts = append(w.layouts, layout{renames: w.layout().renames}) })
	w.g.Reconfigure(w.layout().text(w.app.URL))
	for _, name := range destinations {
		w.setPaused(name, false)
	}
	w.calm(func(s *snapshot) bool {
		w.resumeJobs(s)
		return len(s.jobs) == 0 && len(s.pending) == 0
	})
	w.poisonRun()
	w.mend()
}
