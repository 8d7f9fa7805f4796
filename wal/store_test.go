package wal

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/leaktest"
	"holdfast/internal/webhook"
)

var newYear = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, disk *disktest.Disk, c clock.Clock) *Store {
	t.Helper()
	s, err := Open(Options{Dir: "/data", FS: disk.FS(), Clock: c})
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func newEvent(id string, body []byte) (*event.Request, Admission) {
	r := &event.Request{
		Request: webhook.Request{Method: "POST", Path: "/in/src", Body: body},
		State:   event.Accepted, Source: "src", EventID: id, ReceivedAt: newYear,
		Routes: []event.Route{{Connection: "conn", Destination: "app"}},
	}
	return r, Admission{DedupeKeys: []string{id}, DedupeWindow: time.Hour}
}

func appendEvent(t testing.TB, s *Store, id string) *event.Request {
	t.Helper()
	r, admission := newEvent(id, []byte("body of "+id))
	check(t, s.Append(r, admission))
	return r
}

func change(t testing.TB, s *Store, id event.DeliveryID, edit func(*event.Delivery)) {
	t.Helper()
	check(t, s.apply(func(tx *txn) error {
		return tx.change(id, func(d *event.Delivery) error { edit(d); return nil })
	}))
}

// checkCounts compares the counts and the indexes with a scan of the log.
func checkCounts(t testing.TB, s *Store) {
	t.Helper()
	scanned := map[bucket]int64{}
	for r, err := range s.Requests(Span{}) {
		check(t, err)
		deliveries, err := s.Deliveries(r)
		check(t, err)
		for _, d := range deliveries {
			scanned[bucketOf(&d)]++
		}
	}
	counted := s.counts()
	maps.DeleteFunc(counted, func(b bucket, _ int64) bool { return b.Class.deliveryState() == 0 })
	if !maps.Equal(scanned, counted) {
		t.Fatalf("scanned %v, counted %v", scanned, counted)
	}
	for b, n := range counted {
		if !b.Class.indexed() {
			continue
		}
		ids, err := s.listMembers([]bucket{b}, Span{}, int(n)+1)
		check(t, err)
		for _, id := range ids {
			if d, err := s.Delivery(id); err != nil || bucketOf(&d) != b {
				t.Fatalf("%v lists %s, which is in %v (%v)", b, id, bucketOf(&d), err)
			}
		}
		if int64(len(ids)) != n {
			t.Fatalf("%v counts %d and lists %d", b, n, len(ids))
		}
	}
}

func TestBodiesOfEverySizeComeBack(t *testing.T) {
	s := open(t, disktest.New(), nil)
	random := rand.NewChaCha8([32]byte{1})
	for _, size := range []int{0, 1, 64 << 10, 64<<10 + 1, 1 << 20, 1<<20 + 1, 3 << 20} {
		body := make([]byte, size)
		_, _ = random.Read(body)
		r, admission := newEvent(fmt.Sprint(size), body)
		r.Headers = webhook.Headers{{Name: "x-A", Value: "1"}, {Name: "X-a", Value: "\xff"}}
		check(t, s.Append(r, admission))
		got, err := s.Load(r.ID, nil)
		check(t, err)
		if !bytes.Equal(got.Body, body) || fmt.Sprint(got.Headers) != fmt.Sprint(r.Headers) {
			t.Errorf("a request with %d bytes came back changed", size)
		}
	}
}

func TestOneOfFiftyCopiesIsAccepted(t *testing.T) {
	disk, c := disktest.New(), clock.NewFake(newYear)
	s := open(t, disk, c)
	var accepted atomic.Int32
	var copies sync.WaitGroup
	for range 50 {
		copies.Go(func() {
			r, admission := newEvent("evt", nil)
			if err := s.Append(r, admission); err == nil && r.State == event.Accepted {
				accepted.Add(1)
			}
		})
	}
	copies.Wait()
	if accepted.Load() != 1 {
		t.Fatalf("%d copies were accepted", accepted.Load())
	}

	s = open(t, disk.PowerCut(nil), c)
	again := appendEvent(t, s, "evt")
	if linked, _ := s.Linked(again.Original, event.ID{}, 100); again.State != event.Duplicate || len(linked) != 50 {
		t.Fatalf("after a restart the copy is %s, and its original has %d duplicates", again.State, len(linked))
	}
	c.Advance(time.Hour)
	late := appendEvent(t, s, "evt")
	if ids, _ := s.ByEventID("evt"); late.State != event.Accepted || len(ids) != 2 {
		t.Fatalf("after the window the copy is %s, and the event ID finds %v", late.State, ids)
	}
}

func TestSeenTokenClaimsNoEventID(t *testing.T) {
	s := open(t, disktest.New(), nil)
	for i, step := range []struct {
		token, id string
		want      event.RequestState
	}{{"t1", "a", event.Accepted}, {"t1", "b", event.Duplicate}, {"t2", "b", event.Accepted}, {"t3", "b", event.Duplicate}, {"t3", "c", event.Duplicate}} {
		r, admission := newEvent(step.id, nil)
		admission.DedupeKeys = []string{"\x00" + step.token, step.id}
		check(t, s.Append(r, admission))
		if r.State != step.want {
			t.Errorf("step %d: %s, want %s", i, r.State, step.want)
		}
	}
}

func TestPowerCutAtEveryWriteKeepsWhatWasAcknowledged(t *testing.T) {
	type cut struct {
		disk  *disktest.Disk
		acked []event.ID
	}
	var (
		mu     sync.Mutex
		acked  []event.ID
		cuts   []cut
		random = rand.New(rand.NewPCG(1, 2))
		disk   = disktest.New()
	)
	s := open(t, disk, nil)
	disk.Intercept(func(disktest.Op) error {
		mu.Lock()
		defer mu.Unlock()
		cuts = append(cuts, cut{disk.PowerCut(random), acked})
		return nil
	})
	for i := range 30 {
		r := appendEvent(t, s, fmt.Sprint(i))
		mu.Lock()
		acked = append(acked, r.ID)
		mu.Unlock()
		if i%3 > 0 {
			change(t, s, event.DeliveryID{Request: r.ID}, func(d *event.Delivery) { d.State = event.Delivered + event.DeliveryState(i%2) })
		}
	}
	disk.Intercept(nil)
	mu.Lock()
	defer mu.Unlock()
	if len(cuts) < 60 {
		t.Fatalf("only %d cuts", len(cuts))
	}
	for _, cut := range cuts {
		recovered := open(t, cut.disk, nil)
		for _, id := range cut.acked {
			r, err := recovered.Load(id, nil)
			if err != nil || string(r.Body) != "body of "+r.EventID {
				t.Fatalf("%s is lost: %v", id, err)
			}
		}
		checkCounts(t, recovered)
	}
}

func TestFailedSyncIsNeverAcknowledged(t *testing.T) {
	leaktest.Excuse(t)
	disk := disktest.New()
	s := open(t, disk, nil)
	disk.Intercept(func(op disktest.Op) error {
		if op.SyncsLog() {
			return errors.New("bad sector")
		}
		return nil
	})
	for range 2 {
		if err := s.Append(newEvent("evt", nil)); !errors.Is(err, ErrUnavailable) {
			t.Fatalf("Append returned %v", err)
		}
	}
	<-s.Failed()
	if r := appendEvent(t, open(t, disk.PowerCut(nil), nil), "evt"); r.State != event.Accepted {
		t.Fatalf("the provider's retry is %s", r.State)
	}
}

func TestIDsGrowWhateverTheClockDoes(t *testing.T) {
	disk, c := disktest.New(), clock.NewFake(newYear)
	s := open(t, disk, c)
	first := appendEvent(t, s, "1")
	c.Step(-24 * time.Hour)
	second := appendEvent(t, s, "2")
	s = open(t, disk.PowerCut(nil), clock.NewFake(time.Unix(1, 0)))
	third := appendEvent(t, s, "3")
	if first.ID.String() >= second.ID.String() || second.ID.String() >= third.ID.String() {
		t.Fatalf("%s, %s, %s are out of order", first.ID, second.ID, third.ID)
	}
	id := event.DeliveryID{Request: third.ID, N: 12}
	if parsed, err := event.ParseDeliveryID(id.String()); err != nil || parsed != id {
		t.Fatalf("%s parsed as %s, %v", id, parsed, err)
	}
}

func TestOnlyTheEarliestOfAnOrderKeyIsScheduled(t *testing.T) {
	s := open(t, disktest.New(), nil)
	var ids []event.DeliveryID
	for i := range 3 {
		ids = append(ids, event.DeliveryID{Request: appendEvent(t, s, fmt.Sprint(i)).ID})
		change(t, s, ids[i], func(d *event.Delivery) { d.OrderKey = "k"; *d, _ = event.Retry(*d, "", s.Now()) })
	}
	expect := func(want string) {
		t.Helper()
		var stages []string
		for _, id := range ids {
			d, err := s.Delivery(id)
			check(t, err)
			stages = append(stages, d.Stage.String())
		}
		if got := fmt.Sprint(stages); got != want {
			t.Fatalf("stages are %s, want %s", got, want)
		}
		checkCounts(t, s)
	}
	expect("[scheduled blocked blocked]")
	change(t, s, ids[0], func(d *event.Delivery) { d.State = event.Dead })
	expect("[ scheduled blocked]")
	change(t, s, ids[0], func(d *event.Delivery) { *d, _ = event.Retry(*d, "", s.Now()) })
	expect("[scheduled blocked blocked]")
	change(t, s, ids[1], func(d *event.Delivery) { d.State = event.Discarded })
	change(t, s, ids[0], func(d *event.Delivery) { d.State = event.Delivered })
	expect("[  scheduled]")
}

func TestLongHistoryKeepsFirstAndLastThreeResponses(t *testing.T) {
	s := open(t, disktest.New(), nil)
	id := event.DeliveryID{Request: appendEvent(t, s, "evt").ID}
	for range 7 {
		check(t, s.apply(func(tx *txn) error {
			return tx.change(id, func(d *event.Delivery) error { return tx.record(d, event.Attempt{Status: 500, Body: []byte("x")}) })
		}))
	}
	d, err := s.Delivery(id)
	check(t, err)
	attempts, err := s.Attempts(&d, 1, 100)
	check(t, err)
	got := ""
	for _, a := range attempts {
		got += fmt.Sprintf("%d%s ", a.Number, a.Body)
	}
	if want := "1x 2 3 4 5x 6x 7x "; got != want {
		t.Fatalf("history is %q, want %q", got, want)
	}
}

func TestDataFolderIsPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	s, err := Open(Options{Dir: dir})
	check(t, err)
	check(t, s.Close())
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("the folder is %v, %v", info, err)
	}
}

func TestRemovedDeliveryDoesNotPassForNew(t *testing.T) {
	c := clock.NewFake(newYear)
	s := open(t, disktest.New(), c)
	r := appendEvent(t, s, "evt")
	id := event.DeliveryID{Request: r.ID}
	change(t, s, id, func(d *event.Delivery) { d.State = event.Discarded })
	c.Advance(time.Hour)
	_, err := s.Sweep(t.Context(), time.Minute, 1<<20)
	check(t, err)
	if d, err := s.DeliveryOf(r, id); !errors.Is(err, ErrNotFound) {
		t.Errorf("the delivery is %s, %v", d.State, err)
	}
	if all, err := s.Deliveries(r); len(all) > 0 || err != nil {
		t.Errorf("the deliveries are %v, %v", all, err)
	}
}

func TestStaleCopyIsNotBelieved(t *testing.T) {
	s := open(t, disktest.New(), clock.NewFake(newYear))
	r := appendEvent(t, s, "one")
	id := event.DeliveryID{Request: r.ID}
	extend := func(d *event.Delivery) error { d.Detail += "x"; return nil }
	take := func() event.Delivery {
		d, err := s.DeliveryToSend(r, id)
		check(t, err)
		return d
	}
	change := func(tx *txn) error { return tx.change(id, extend) }
	check(t, s.apply(change))
	take()
	check(t, s.apply(change))
	check(t, s.apply(change))
	check(t, s.apply(func(tx *txn) error {
		err := change(tx)
		_, readErr := s.DeliveryToSend(r, id) // cannot see that change yet
		return errors.Join(err, readErr, change(tx))
	}))
	check(t, s.apply(change))
	if got := take().Detail; got != "xxxxxx" {
		t.Errorf("six changes left %q", got)
	}
}

func TestPowerCutWhileStartingLeavesAStoreThatOpens(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	disk := disktest.New()
	id := appendEvent(t, open(t, disk, nil), "evt").ID
	var mu sync.Mutex
	var cuts []*disktest.Disk
	random := rand.New(rand.NewPCG(3, 4))
	disk = disk.PowerCut(nil)
	disk.Intercept(func(disktest.Op) error {
		mu.Lock()
		defer mu.Unlock()
		for range 8 {
			cuts = append(cuts, disk.PowerCut(random))
		}
		return nil
	})
	check(t, open(t, disk, nil).Close())
	for _, cut := range cuts {
		s := open(t, cut, nil)
		_, err := s.Load(id, nil)
		check(t, errors.Join(err, s.Close()))
	}
}
