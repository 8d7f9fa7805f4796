package scheduler

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/wal"
)

var noon = time.Unix(1_800_000_000, 0)

func id(n int) event.DeliveryID { return event.DeliveryID{Request: event.ID{Seq: uint64(n)}} }

func queuedItem(n int) item { return item{IndexEntry: wal.IndexEntry{ID: id(n)}} }

func dueEntry(n int, due time.Time) wal.IndexEntry {
	return wal.IndexEntry{ID: id(n), Scheduled: true, Micros: due.UnixMicro(), Routed: true}
}

// indexes stands in for a lane and its store. Reads wait until serve.
type indexes struct {
	*window
	time    time.Time
	alarm   time.Time
	entries []wal.IndexEntry
	reads   []func()
	all     atomic.Int64
}

func newIndexes(withExpressions ...string) *indexes {
	x, connections := &indexes{time: noon}, map[string]expressions{}
	for _, name := range withExpressions {
		connections[name] = expressions{}
	}
	x.window = newWindow(x, connections, &x.all)
	return x
}

func (x *indexes) now() time.Time { return x.time }

func (x *indexes) wakeBy(at time.Time) {
	if x.alarm.IsZero() || at.Before(x.alarm) {
		x.alarm = at
	}
}

func (x *indexes) read(c *cursor, install func([]wal.IndexEntry)) {
	scan := c.beginRead()
	found := slices.DeleteFunc(slices.Clone(x.entries), func(e wal.IndexEntry) bool {
		return e.Scheduled != scan.From.Scheduled || e.Compare(scan.From) < 0
	})
	slices.SortFunc(found, wal.IndexEntry.Compare)
	x.reads = append(x.reads, func() { install(found[:min(len(found), scan.Limit)]) })
}

func (x *indexes) serve() {
	for x.refill(); len(x.reads) > 0; x.refill() {
		x.reads[0]()
		x.reads = x.reads[1:]
	}
}

func (x *indexes) arrive(n int, connection string) {
	it := queuedItem(n)
	it.connection, x.entries = connection, append(x.entries, it.IndexEntry)
	x.queued(it)
}

func (x *indexes) schedule(n int, wait time.Duration) {
	x.entries = append(x.entries, dueEntry(n, x.time.Add(wait)))
	x.scheduled(x.entries[len(x.entries)-1])
}

// drain takes all that is ready, or becomes so by reading.
func (x *indexes) drain() (taken []int) {
	for x.serve(); x.hasReady(); x.serve() {
		taken = append(taken, int(x.takeReady().ID.Request.Seq))
	}
	return taken
}

func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i + 1
	}
	return all
}

func TestWindowIsBoundedAndLosesNoArrival(t *testing.T) {
	x := newIndexes()
	x.serve()
	want := upTo(3 * windowSize)
	for _, n := range want {
		x.arrive(n, "plain")
	}
	if x.fresh.len() != windowSize {
		t.Errorf("%d are in memory", x.fresh.len())
	}
	if got := x.drain(); !slices.Equal(got, want) {
		t.Errorf("%d of %d came out, or not in order", len(got), len(want))
	}
}

func TestArrivalThatAReadHasFoundIsNotAdmittedAgain(t *testing.T) {
	x := newIndexes()
	x.entries = append(x.entries, queuedItem(1).IndexEntry)
	x.serve()
	x.queued(queuedItem(1))
	if got := x.drain(); !slices.Equal(got, []int{1}) {
		t.Errorf("got %v", got)
	}
}

func TestRetriesAndNewEventsTakeTurns(t *testing.T) {
	x := newIndexes()
	x.serve()
	for n := 1; n <= 3; n++ {
		x.arrive(n, "plain")
		x.schedule(10+n, 0)
	}
	if got, want := x.drain(), []int{11, 1, 12, 2, 13, 3}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRetriesComeAtTheirTimeFromWheelOrDisk(t *testing.T) {
	x := newIndexes()
	x.serve()
	x.schedule(1, time.Second)
	x.schedule(2, time.Hour)
	if x.wheel.size != 1 {
		t.Errorf("the wheel has %d", x.wheel.size)
	}
	var came []time.Duration
	for x.serve(); !x.alarm.IsZero(); {
		x.time, x.alarm = x.alarm, time.Time{}
		x.tick()
		for range x.drain() {
			came = append(came, x.time.Sub(noon).Truncate(2*wheelTick))
		}
	}
	if want := []time.Duration{time.Second, time.Hour}; !slices.Equal(came, want) {
		t.Errorf("they came after %v", came)
	}
}

// A slow lane whose deliveries keep failing takes in retries faster than it makes them.
func TestRetriesStayOnDiskWhileTheDueListIsFull(t *testing.T) {
	x := newIndexes()
	x.serve()
	for _, n := range upTo(windowSize + 1) {
		x.schedule(n, 0)
	}
	x.schedule(windowSize+2, time.Second)
	if x.due.len() != windowSize || x.wheel.size != 0 {
		t.Errorf("%d are ready and %d in the wheel", x.due.len(), x.wheel.size)
	}
	if got := x.drain(); !slices.Equal(got, upTo(windowSize+1)) || x.wheel.size != 1 {
		t.Errorf("%d came out, and %d are in the wheel", len(got), x.wheel.size)
	}
}

func TestRewindVoidsTheReadUnderWay(t *testing.T) {
	c := cursor{next: dueEntry(5, noon)}
	c.beginRead()
	c.rewind(dueEntry(2, noon))
	c.endRead(nil, nil)
	if !c.wantsRead() || c.beginRead().From != dueEntry(2, noon) {
		t.Errorf("the cursor is %+v", c)
	}
}

func TestStuckRouterHoldsUpNoOtherAndCatchesUpInOrder(t *testing.T) {
	x := newIndexes("slow")
	x.serve()
	want := upTo(2 * windowSize)
	for _, n := range want {
		x.arrive(n, "slow")
	}
	other := len(want) + 1
	x.arrive(other, "plain")
	r := x.routers["slow"]
	if got := x.drain(); !slices.Equal(got, []int{other}) || r.items.len() != windowSize {
		t.Fatalf("%v are ready, and the router has %d", got, r.items.len())
	}
	var got []int
	for ; !r.caughtUp(); x.serve() {
		for _, it := range r.beginRound() {
			got = append(got, int(it.ID.Request.Seq))
		}
		r.endRound(nil, nil, 0)
	}
	if !slices.Equal(got, append(want, other)) { // a round passes over the other's entry
		t.Errorf("the router got %d of %d, or not in order", len(got), len(want))
	}
}

func TestKnownConnectionWaitsBehindAnUnknownOne(t *testing.T) {
	x := newIndexes("ordered")
	x.entries = append(x.entries, queuedItem(1).IndexEntry)
	x.serve()
	x.arrive(2, "ordered")
	if x.unsorted.len() != 2 || len(x.routers) > 0 {
		t.Errorf("%d are unsorted, and there are %d routers", x.unsorted.len(), len(x.routers))
	}
}

func TestHandedOverBodiesAreBounded(t *testing.T) {
	x := newIndexes()
	x.serve()
	large := &event.Request{}
	large.Body = make([]byte, handoverBytes)
	for n := 1; n <= 2; n++ {
		it := queuedItem(n)
		it.request = large
		x.queued(it)
	}
	if kept := x.fresh.all(); kept[0].request == nil || kept[1].request != nil {
		t.Error("one body of any size may wait, and no second")
	}
	if x.dropBodies(); x.takeReady().request != nil || x.all.Load() != 0 || x.bodies.own != 0 {
		t.Errorf("%d bytes are still counted", x.all.Load())
	}
}
