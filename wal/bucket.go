package wal

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"holdfast/internal/event"
)

// bucketClass is a kind of thing that the store counts. The values are stored.
type bucketClass byte

// Requests, named by source.
const (
	requestsAccepted    bucketClass = 'a'
	requestsDuplicate   bucketClass = 'b'
	requestsHandshake   bucketClass = 'c'
	requestsRejected    bucketClass = 'd' // indexed
	requestsUnrouted    bucketClass = 'e' // indexed; these are also counted as accepted
	quarantineBytes     bucketClass = 'f'
	requestsConflicting bucketClass = 'g' // indexed
	unfinishedBytes     bucketClass = 'h' // Cause is the connection, or "" for unrouted and conflicting requests
)

// Deliveries, named by destination.
const (
	deliveriesQueued    bucketClass = 'k' // indexed
	deliveriesWaiting   bucketClass = 'l' // indexed; scheduled or blocked
	deliveriesHeld      bucketClass = 'm' // indexed; Cause is the connection
	deliveriesDead      bucketClass = 'n' // indexed; Cause is the delivery's
	deliveriesDelivered bucketClass = 'o'
	deliveriesFiltered  bucketClass = 'p'
	deliveriesDiscarded bucketClass = 'q'
)

// Deliveries that a job made pending, named by job. Each moves from open to one of the others.
const (
	jobOpen      bucketClass = 'u'
	jobDelivered bucketClass = 'v'
	jobFailed    bucketClass = 'w'
	jobSkipped   bucketClass = 'x' // filtered, discarded, or taken over by another retry
)

// requestState returns the state that c counts, or 0.
func (c bucketClass) requestState() event.RequestState {
	return event.RequestState(max(slices.Index(requestClasses[:], c), 0))
}

var requestClasses = [...]bucketClass{
	event.Accepted: requestsAccepted, event.Duplicate: requestsDuplicate, event.Handshake: requestsHandshake,
	event.Rejected: requestsRejected, event.Conflicting: requestsConflicting,
}

// deliveryState returns the state that c counts, or 0.
func (c bucketClass) deliveryState() event.DeliveryState {
	switch c {
	case deliveriesQueued, deliveriesWaiting, deliveriesHeld:
		return event.Pending
	case deliveriesDead:
		return event.Dead
	case deliveriesDelivered:
		return event.Delivered
	case deliveriesFiltered:
		return event.Filtered
	case deliveriesDiscarded:
		return event.Discarded
	}
	return 0
}

// indexed reports whether listMembers can list buckets of this class.
func (c bucketClass) indexed() bool {
	return c == requestsRejected || c == requestsUnrouted || c == requestsConflicting ||
		c >= deliveriesQueued && c <= deliveriesDead
}

// bucket is a set of stored things with an exact count.
type bucket struct {
	Class bucketClass
	Name  string
	Cause string
}

func requestBucket(r *event.Request) bucket {
	return bucket{Class: requestClasses[r.State], Name: r.Source}
}

func unroutedBucket(r *event.Request) bucket { return bucket{Class: requestsUnrouted, Name: r.Source} }

// bucketOf returns the one bucket that d is counted in.
func bucketOf(d *event.Delivery) bucket {
	b := bucket{Name: d.Destination}
	switch {
	case d.State == event.Delivered:
		b.Class = deliveriesDelivered
	case d.State == event.Filtered:
		b.Class = deliveriesFiltered
	case d.State == event.Discarded:
		b.Class = deliveriesDiscarded
	case d.State == event.Dead:
		b.Class, b.Cause = deliveriesDead, d.Cause
	case d.Stage == event.Queued:
		b.Class = deliveriesQueued
	case d.Stage == event.Held:
		b.Class, b.Cause = deliveriesHeld, d.Connection
	default:
		b.Class = deliveriesWaiting
	}
	return b
}

func (b bucket) countKey() key {
	return append(newKey(spaceCount), byte(b.Class)).name(b.Name).text(b.Cause)
}

func (b bucket) members() key {
	return append(newKey(spaceMember), byte(b.Class)).name(b.Name).name(b.Cause)
}

func (b bucket) member(id event.DeliveryID) key { return b.members().delivery(id) }

// tally is a bucket's count. No member is below floor, which lets a scan start
// past the tombstones of those that left.
type tally struct {
	n     int64
	floor event.DeliveryID
}

func (t *tally) decode(value []byte) error {
	d := decoder{rest: string(value)}
	t.n, t.floor = d.int(), d.delivery()
	return d.err
}

// tallies are kept twice: the writer's, and those of the last committed group for everyone else.
type tallies struct {
	working map[bucket]*workingTally
	changed []*workingTally

	mu        sync.Mutex
	committed map[string]map[bucket]tally // by name
}

type workingTally struct {
	tally
	bucket  bucket
	changed bool
}

func (t *tallies) load(r reader) error {
	t.working, t.committed = map[bucket]*workingTally{}, map[string]map[bucket]tally{}
	for row, err := range r.under(newKey(spaceCount)) {
		if err != nil {
			return err
		}
		name, cause, _ := strings.Cut(string(row.key[2:]), "\x00")
		w := &workingTally{bucket: bucket{bucketClass(row.key[1]), name, cause}}
		if err := w.decode(row.value); err != nil {
			return err
		}
		t.working[w.bucket] = w
		t.commit(w)
	}
	return nil
}

// detached copies b's names, which may be slices of a whole record that a map must not pin.
func (b bucket) detached() bucket {
	return bucket{b.Class, strings.Clone(b.Name), strings.Clone(b.Cause)}
}

// change returns b's tally for the writer to alter.
func (t *tallies) change(b bucket) *workingTally {
	w := t.working[b]
	if w == nil {
		b = b.detached()
		w = &workingTally{bucket: b}
		t.working[b] = w
	}
	if !w.changed {
		w.changed = true
		t.changed = append(t.changed, w)
	}
	return w
}

func (t *tallies) write(tx *txn) {
	for _, w := range t.changed {
		if w.n == 0 {
			tx.delete(w.bucket.countKey())
			continue
		}
		e := tx.encoder()
		e.int(w.n)
		e.delivery(w.floor)
		tx.set(w.bucket.countKey(), *e)
	}
}

func (t *tallies) publish() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.changed {
		w.changed = false
		if w.n != 0 {
			t.commit(w)
			continue
		}
		delete(t.working, w.bucket)
		if delete(t.committed[w.bucket.Name], w.bucket); len(t.committed[w.bucket.Name]) == 0 {
			delete(t.committed, w.bucket.Name)
		}
	}
	t.changed = t.changed[:0]
}

// commit shows w to readers. The caller holds mu.
func (t *tallies) commit(w *workingTally) {
	named := t.committed[w.bucket.Name]
	if named == nil {
		named = map[bucket]tally{}
		t.committed[w.bucket.Name] = named
	}
	named[w.bucket] = w.tally
}

// counts yields, as of one moment, the buckets that are not empty: those with one
// of the names, or all if none is given. The loop's body holds up the writer.
func (t *tallies) counts(names ...string) iter.Seq2[bucket, int64] {
	return func(yield func(bucket, int64) bool) {
		t.mu.Lock()
		defer t.mu.Unlock()
		chosen := slices.Values(names)
		if len(names) == 0 {
			chosen = maps.Keys(t.committed)
		}
		for name := range chosen {
			for b, tally := range t.committed[name] {
				if !yield(b, tally.n) {
					return
				}
			}
		}
	}
}

func (t *tallies) get(b bucket) tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.committed[b.Name][b]
}

// counts returns every bucket that is not empty, as of one moment.
func (s *Store) counts() map[bucket]int64 { return maps.Collect(s.tallies.counts()) }

func (tx *txn) count(b bucket) int64 { return tx.tally(b).n }

func (tx *txn) tally(b bucket) tally {
	if w := tx.store.tallies.working[b]; w != nil {
		return w.tally
	}
	return tally{}
}

// add changes the count of a bucket that has no index, such as a job's.
func (tx *txn) add(b bucket, n int64) { tx.store.tallies.change(b).n += n }

// countMember adds id to b's count and leaves its index to the caller.
func (tx *txn) countMember(b bucket, id event.DeliveryID) {
	w := tx.store.tallies.change(b)
	if w.n == 0 || id.Compare(w.floor) < 0 {
		w.floor = id
	}
	w.n++
}

func (tx *txn) enter(b bucket, id event.DeliveryID) {
	tx.countMember(b, id)
	if b.Class.indexed() {
		tx.set(b.member(id), nil)
	}
}

func (tx *txn) leave(b bucket, id event.DeliveryID) {
	tx.add(b, -1)
	if b.Class.indexed() {
		tx.delete(b.member(id))
	}
}

func (t *tallies) raiseFloor(b bucket, floor event.DeliveryID) {
	w := t.working[b]
	w.floor = floor
	if !w.changed {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.commit(w)
	}
}
