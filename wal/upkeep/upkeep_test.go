package upkeep

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/leaktest"
	"holdfast/internal/testkit/storetest"
	"holdfast/internal/webhook"
	"holdfast/wal"
)

const day = 24 * time.Hour

var (
	flowMiB  = flag.Int64("flow-mib", 32, "max_size in BenchmarkFlow")
	flowBody = flag.Int("flow-body", 4096, "bytes in a body in BenchmarkFlow")
)

// node is a store with its Keeper running.
type node struct {
	*Keeper
	t    testing.TB
	dir  string
	stop func()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func limits(maxSize int64) *config.Config {
	return &config.Config{
		Storage: config.Storage{Retention: 30 * day, MaxSize: maxSize},
		Sources: map[string]*config.Source{"src": {DedupeWindow: 40 * day}},
	}
}

func start(t testing.TB, o wal.Options) *node {
	t.Helper()
	store, err := wal.Open(o)
	check(t, err)
	n := &node{Keeper: New(Options{Store: store, Clock: o.Clock}), t: t, dir: o.Dir}
	n.Configure(limits(o.MaxSize))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { n.Run(ctx) })
	n.stop = func() {
		cancel()
		running.Wait()
		check(t, store.Close())
	}
	t.Cleanup(n.stop)
	return n
}

func newClock() *clock.Fake { return clock.NewFake(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)) }

func (n *node) send(size int) (*event.Request, error) {
	r := &event.Request{
		Request: webhook.Request{Method: "POST", Body: make([]byte, size)},
		State:   event.Accepted, Source: "src", EventID: rand.Text(), ReceivedAt: n.Clock.Now(),
		Routes: []event.Route{{Connection: "conn", Destination: "app"}},
	}
	_, _ = rand.Read(r.Body)
	return r, n.Store.Append(r, wal.Admission{DedupeKeys: []string{r.EventID}, DedupeWindow: 40 * day})
}

func (n *node) end(id event.ID, state event.DeliveryState) error {
	first := event.DeliveryID{Request: id}
	if state != event.Discarded {
		return storetest.Do(n.Store, &wal.RecordAttempt{ID: first, Outcome: event.Outcome{Attempt: event.Attempt{Decision: state}}})
	}
	d, err := n.Store.Delivery(first)
	return errors.Join(err, n.Store.StepJob(wal.JobStep{
		Tasks:  []event.Task{event.TaskFor(event.OpDiscard, &d)},
		Record: func([]event.Skip) []wal.Write { return nil },
	}))
}

func (n *node) has(id event.ID) bool {
	n.t.Helper()
	_, err := n.Store.Load(id, nil)
	if !errors.Is(err, wal.ErrNotFound) {
		check(n.t, err)
	}
	return err == nil
}

// await moves the fake clock on by step until the loops, which do real I/O, have brought done about.
func (n *node) await(what string, step time.Duration, done func() bool) {
	n.t.Helper()
	for wait := new(await.Wait); !done(); {
		if !wait.Pause() {
			n.t.Fatalf("gave up waiting for %s; the disk is %+v", what, n.Disk())
		}
		await.Lull()
		n.Clock.(*clock.Fake).Advance(step)
	}
}

func (n *node) accepting() bool { return n.Store.Healthy() == nil }

// fill sends undelivered requests until they are refused, and returns them.
func (n *node) fill() (ids []event.ID) {
	n.t.Helper()
	for range 5000 {
		r, err := n.send(32 << 10)
		if errors.Is(err, wal.ErrNoSpace) {
			return ids
		}
		check(n.t, err)
		ids = append(ids, r.ID)
	}
	n.t.Fatalf("nothing was refused; the disk is %+v", n.Disk())
	return nil
}

// folderSize measures as du does, without the store's help.
func folderSize(dir string) (total int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += max(info.Size(), info.Sys().(*syscall.Stat_t).Blocks*512)
		}
		return nil
	})
	return total
}

func smallDisk(t *testing.T) string {
	leaktest.Excuse(t) // a store halts if it starts or stops on a full disk
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		t.Skip("needs root on Linux, to mount a small tmpfs")
	}
	dir := t.TempDir()
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", dir).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a small tmpfs: %v: %s", err, out)
	}
	t.Cleanup(func() { check(t, exec.Command("umount", "--lazy", dir).Run()) })
	return dir
}

func TestRetentionAndDedupeWindow(t *testing.T) {
	c := newClock()
	n := start(t, wal.Options{Dir: "/data", FS: disktest.New().FS(), Clock: c})
	done, err := n.send(10)
	check(t, errors.Join(err, n.end(done.ID, event.Delivered)))
	dead, err := n.send(10)
	check(t, errors.Join(err, n.end(dead.ID, event.Dead)))
	indexed := func() bool { ids, _ := n.Store.ByEventID(done.EventID); return len(ids) > 0 }

	c.Advance(30 * day)
	n.await("retention", time.Minute, func() bool { return !n.has(done.ID) })
	if !indexed() || !n.has(dead.ID) {
		t.Fatal("the dedupe key or the dead letter went too")
	}
	c.Advance(10 * day)
	n.await("the end of the window", time.Hour, func() bool { return !indexed() })
}

func TestIdleWritesNothing(t *testing.T) {
	c, disk := newClock(), disktest.New()
	n := start(t, wal.Options{Dir: "/data", FS: disk.FS(), Clock: c, MaxSize: 32 << 20})
	dead, err := n.send(10)
	check(t, errors.Join(err, n.end(dead.ID, event.Dead), n.Store.Sync()))
	check(t, n.Store.FillBallast(1<<30))
	n.await("Pebble to delete the files that opening replaced", 0, func() bool {
		names, _ := disk.FS().List("/data/store")
		return len(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "OPTIONS") })) == 1
	})
	var writes atomic.Int32
	disk.Intercept(func(op disktest.Op) error {
		if !op.OfWitness() {
			writes.Add(1)
		}
		return nil
	})
	until := c.Now().Add(60 * day)
	n.await("two months", day, func() bool { return c.Now().After(until) })
	if writes.Load() > 0 {
		t.Fatalf("%d writes", writes.Load())
	}
}

func TestFullOfBacklogRefusesAndRecovers(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for name, options := range map[string]func(*testing.T) wal.Options{
		"max_size":   func(t *testing.T) wal.Options { return wal.Options{Dir: t.TempDir(), MaxSize: 32 << 20} },
		"small disk": func(t *testing.T) wal.Options { return wal.Options{Dir: smallDisk(t)} },
	} {
		t.Run(name, func(t *testing.T) {
			o := options(t)
			o.Clock = newClock()
			n := start(t, o)
			// The clock stands still, so only the writes themselves can wake the guard.
			ids := n.fill()
			if disk := n.Disk(); !disk.Full || !disk.Low || len(ids) < 500 || o.MaxSize > 0 && folderSize(o.Dir) > o.MaxSize*12/10 {
				t.Fatalf("after %d requests the folder holds %d and the disk is %+v", len(ids), folderSize(o.Dir), disk)
			}
			t.Logf("%d requests: %+v", len(ids), n.Disk())
			for _, id := range ids {
				if !n.has(id) {
					t.Fatalf("%s is lost", id)
				}
			}
			for _, id := range ids {
				check(t, n.end(id, event.Delivered))
			}
			n.await("recovery", time.Second, func() bool { return n.accepting() && !n.Disk().Low })
			if n.has(ids[0]) || !n.has(ids[len(ids)-1]) {
				t.Fatal("the oldest did not go first")
			}
		})
	}
}

func TestLowComesBeforeFull(t *testing.T) {
	n := start(t, wal.Options{Dir: t.TempDir(), Clock: newClock(), MaxSize: 32 << 20})
	n.await("the ballast", time.Second, func() bool { return n.Disk().Used > 3<<20 })
	n.Configure(limits(n.Disk().Used * 21 / 20))
	n.await("the warning", time.Second, func() bool { return n.Disk().Low })
	if !n.accepting() {
		t.Fatalf("refusing already: %+v", n.Disk())
	}
	n.Configure(limits(0))
	if n.Disk().Low {
		t.Fatalf("still low: %+v", n.Disk())
	}
}

func TestLateRetryOutlastsOthersWhenSpaceIsShort(t *testing.T) {
	c := newClock()
	n := start(t, wal.Options{Dir: t.TempDir(), Clock: c, MaxSize: 32 << 20})
	var ids []event.ID
	for i := range 500 {
		r, err := n.send(32 << 10)
		if check(t, err); i > 0 {
			check(t, n.end(r.ID, event.Delivered))
		}
		ids = append(ids, r.ID)
	}
	c.Advance(day)
	check(t, n.end(ids[0], event.Delivered))
	n.Configure(limits(18 << 20))
	n.await("room", time.Millisecond, func() bool { return !n.has(ids[1]) && n.accepting() })
	if !n.has(ids[0]) {
		t.Fatal("the request that had just been delivered went first")
	}
}

func TestDiskFilledBySomethingElse(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	mount := smallDisk(t)
	o := wal.Options{Dir: filepath.Join(mount, "data"), Clock: newClock()}
	n := start(t, o)
	var ids []event.ID
	for range 600 {
		r, err := n.send(4 << 10)
		check(t, err)
		ids = append(ids, r.ID)
	}
	n.await("the ballast", time.Second, func() bool { return folderSize(filepath.Join(o.Dir, "ballast")) >= 6<<20 })
	hog, err := os.Create(filepath.Join(mount, "hog"))
	check(t, err)
	defer hog.Close()
	takeAll := func() {
		for err := error(nil); err == nil; {
			_, err = hog.Write(make([]byte, 64<<10))
		}
	}
	takeAll()
	n.await("refusal", time.Second, func() bool { return !n.accepting() })

	for round := range 3 {
		for _, id := range ids[round*200:][:200] {
			takeAll()
			check(t, n.end(id, event.Dead))
		}
		n.stop()
		takeAll()
		n = start(t, o)
		if _, err := n.send(10); !errors.Is(err, wal.ErrNoSpace) {
			t.Fatalf("after a start on a full disk a request gets %v", err)
		}
	}
	if dead := n.Store.DestinationTotals("app").Dead; dead != 600 {
		t.Fatalf("%d outcomes were stored", dead)
	}
	for _, id := range ids[:300] {
		check(t, n.end(id, event.Discarded))
	}
	check(t, hog.Truncate(0))
	n.await("recovery", time.Second, n.accepting)
	n.await("new ballast", time.Second, func() bool { return folderSize(filepath.Join(o.Dir, "ballast")) >= 6<<20 })
	for _, id := range ids[300:] {
		if !n.has(id) {
			t.Fatalf("%s is lost", id)
		}
	}
}

func TestStartOnFullDiskWithoutBallastFailsPlainly(t *testing.T) {
	mount := smallDisk(t)
	_ = os.WriteFile(filepath.Join(mount, "hog"), make([]byte, 64<<20), 0o600)
	if _, err := wal.Open(wal.Options{Dir: filepath.Join(mount, "data")}); !errors.Is(err, wal.ErrUnavailable) {
		t.Fatalf("Open returned %v", err)
	}
}

// flow passes a multiple of max_size through, with a dead letter now and then. A nil pace is flat out.
func (n *node) flow(maxSize, times int64, body int, pace <-chan time.Time) (peak float64, refused int64) {
	var left, refusals, largest atomic.Int64
	left.Store(times * maxSize / int64(body))
	var senders sync.WaitGroup
	for range 32 {
		senders.Go(func() {
			for i := left.Add(-1); i >= 0; i = left.Add(-1) {
				if pace != nil {
					<-pace
				}
				r, err := n.send(body)
				for ; errors.Is(err, wal.ErrNoSpace); r, err = n.send(body) {
					refusals.Add(1)
					time.Sleep(10 * time.Millisecond)
				}
				state := event.Delivered
				if i%1000 == 0 {
					state = event.Dead
				}
				if err := errors.Join(err, n.end(r.ID, state)); err != nil {
					n.t.Error(err)
					return
				}
			}
		})
	}
	senders.Go(func() {
		for ; left.Load() > 0 && !n.t.Failed(); time.Sleep(5 * time.Millisecond) {
			largest.Store(max(largest.Load(), folderSize(n.dir)))
		}
	})
	senders.Wait()
	return float64(largest.Load()) / float64(maxSize), refusals.Load()
}

func TestBurstStaysWithinMaxSize(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	const maxSize = 32 << 20
	n := start(t, wal.Options{Dir: t.TempDir(), MaxSize: maxSize})
	peak, refused := n.flow(maxSize, 4, 8<<10, nil)
	if t.Logf("peak %.2f, refused %d", peak, refused); peak > 1.2 {
		t.Fatalf("the folder reached %.2f times max_size", peak)
	}
}

// BenchmarkFlow passes ten times max_size at 1,000 events a second.
func BenchmarkFlow(b *testing.B) {
	maxSize := *flowMiB << 20
	n := start(b, wal.Options{Dir: b.TempDir(), MaxSize: maxSize})
	pace := make(chan time.Time)
	go func() {
		for next := time.Now(); ; next = next.Add(time.Millisecond) {
			time.Sleep(time.Until(next))
			select {
			case pace <- next:
			case <-b.Context().Done():
				return
			}
		}
	}()
	peak, refused := n.flow(maxSize, 10, *flowBody, pace)
	b.ReportMetric(peak, "peak/max_size")
	b.ReportMetric(float64(refused), "refused")
	if peak > 1.2 || refused > 0 {
		b.Errorf("the folder reached %.2f times max_size, and %d requests were refused", peak, refused)
	}
}
