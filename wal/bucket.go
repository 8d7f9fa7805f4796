package wal

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"holdfast/internal/event"
)

// Class is a kind of thing that the store counts. The values are stored.
type Class byte

// Requests, named by source.
const (
	RequestsAccepted    Class = 'a'
	RequestsDuplicate   Class = 'b'
	RequestsHandshake   Class = 'c'
	RequestsRejected    Class = 'd' // indexed
	RequestsUnrouted    Class = 'e' // indexed; these are also counted as accepted
	QuarantineBytes     Class = 'f'
	RequestsConflicting Class = 'g' // indexed
	UnfinishedBytes     Class = 'h' // Cause is the connection, or "" for unrouted and conflicting requests
)

// Deliveries, named by destination.
const (
	DeliveriesQueued    Class = 'k' // indexed
	DeliveriesWaiting   Class = 'l' // indexed; scheduled or blocked
	DeliveriesHeld      Class = 'm' // indexed; Cause is the connection
	DeliveriesDead      Class = 'n' // indexed; Cause is the delivery's
	DeliveriesDelivered Class = 'o'
	DeliveriesFiltered  Class = 'p'
	DeliveriesDiscarded Class = 'q'
)

// Deliveries that a job made pending, named by job. Each moves from open to one of the others.
const (
	JobOpen      Class = 'u'
	JobDelivered Class = 'v'
	JobFailed    Class = 'w'
	JobSkipped   Class = 'x' // filtered, discarded, or taken over by another retry
)

// RequestState returns the state that c counts, or 0.
func (c Class) RequestState() event.RequestState {
	return event.RequestState(max(slices.Index(requestClasses[:], c), 0))
}

var requestClasses = [...]Class{
	event.Accepted: RequestsAccepted, event.Duplicate: RequestsDuplicate, event.Handshake: RequestsHandshake,
	event.Rejected: RequestsRejected, event.Conflicting: RequestsConflicting,
}

// DeliveryState returns the state that c counts, or 0.
func (c Class) DeliveryState() event.DeliveryState {
	switch c {
	case DeliveriesQueued, DeliveriesWaiting, DeliveriesHeld:
		return event.Pending
	case DeliveriesDead:
		return event.Dead
	case DeliveriesDelivered:
		return event.Delivered
	case DeliveriesFiltered:
		return event.Filtered
	case DeliveriesDiscarded:
		return event.Discarded
	}
	return 0
}

// Indexed reports whether Members can list buckets of this class.
func (c Class) Indexed() bool {
	return c == RequestsRejected || c == RequestsUnrouted || c == RequestsConflicting || c >= DeliveriesQueued && c <= DeliveriesDead
}

// Bucket is a set of stored things with an exact count.
type Bucket struct {
	Class Class
	Name  string
	Cause string
}

func requestBucket(r *event.Request) Bucket {
	return Bucket{Class: requestClasses[r.State], Name: r.Source}
}

func unroutedBucket(r *event.Request) Bucket { return Bucket{Class: RequestsUnrouted, Name: r.Source} }

// BucketOf returns the one bucket that d is counted in.
func BucketOf(d *event.Delivery) Bucket {
	b := Bucket{Name: d.Destination}
	switch {
	case d.State == event.Delivered:
		b.Class = DeliveriesDelivered
	case d.State == event.Filtered:
		b.Class = DeliveriesFiltered
	case d.State == event.Discarded:
		b.Class = DeliveriesDiscarded
	case d.State == event.Dead:
		b.Class, b.Cause = DeliveriesDead, d.Cause
	case d.Stage == event.Queued:
		b.Class = DeliveriesQueued
	case d.Stage == event.Held:
		b.Class, b.Cause = DeliveriesHeld, d.Connection
	default:
		b.Class = DeliveriesWaiting
	}
	return b
}

func (b Bucket) countKey() key {
	return append(newKey(spaceCount), byte(b.Class)).name(b.Name).text(b.Cause)
}

func (b Bucket) members() key {
	return append(newKey(spaceMember), byte(b.Class)).name(b.Name).name(b.Cause)
}

func (b Bucket) member(id event.DeliveryID) key { return b.members().delivery(id) }

// tally is a bucket's count. No member is below floor, which lets a scan start
// past the tombstones of those that left.
type tally struct {
	n     int64
	floor event.DeliveryID
}

// tallies are kept twice: the writer's, and those of the last committed group for everyone else.
type tallies struct {
	working map[Bucket]*workingTally
	changed []*workingTally

	mu        sync.Mutex
	committed map[string]map[Bucket]tally // by name
}

type workingTally struct {
	tally
	bucket  Bucket
	changed bool
}

func (t *tallies) load(r reader) error {
	t.working, t.committed = map[Bucket]*workingTally{}, map[string]map[Bucket]tally{}
	for row, err := range r.under(newKey(spaceCount)) {
		if err != nil {
			return err
		}
		name, cause, _ := strings.Cut(string(row.key[2:]), "\x00")
		b, d := Bucket{Class(row.key[1]), name, cause}, decoder{rest: string(row.value)}
		t.working[b] = &workingTally{tally: tally{d.int(), d.delivery()}, bucket: b}
		t.commit(t.working[b])
		if d.err != nil {
			return d.err
		}
	}
	return nil
}

// detached copies b's names, which may be slices of a whole record that a map must not pin.
func (b Bucket) detached() Bucket {
	return Bucket{b.Class, strings.Clone(b.Name), strings.Clone(b.Cause)}
}

// change returns b's tally for the writer to alter.
func (t *tallies) change(b Bucket) *workingTally {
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

func (t *tallies) write(tx *Tx) {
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
		named = map[Bucket]tally{}
		t.committed[w.bucket.Name] = named
	}
	named[w.bucket] = w.tally
}

// counts yields, as of one moment, the buckets that are not empty: those with one
// of the names, or all if none is given. The loop's body holds up the writer.
func (t *tallies) counts(names ...string) iter.Seq2[Bucket, int64] {
	return func(yield func(Bucket, int64) bool) {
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

func (t *tallies) get(b Bucket) tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.committed[b.Name][b]
}

// Counts returns every bucket that is not empty, as of one moment.
func (s *Store) Counts() map[Bucket]int64 { return maps.Collect(s.tallies.counts()) }

// Count returns how many things b holds.
func (s *Store) Count(b Bucket) int64 { return s.tallies.get(b).n }

// Count returns how many things b holds.
func (tx *Tx) Count(b Bucket) int64 { return tx.tally(b).n }

func (tx *Tx) tally(b Bucket) tally {
	if w := tx.store.tallies.working[b]; w != nil {
		return w.tally
	}
	return tally{}
}

// Add changes the count of a bucket that has no index, such as a job's.
func (tx *Tx) Add(b Bucket, n int64) { tx.store.tallies.change(b).n += n }

// count adds id to b's count and leaves its index to the caller.
func (tx *Tx) count(b Bucket, id event.DeliveryID) {
	w := tx.store.tallies.change(b)
	if w.n == 0 || id.Compare(w.floor) < 0 {
		w.floor = id
	}
	w.n++
}

func (tx *Tx) enter(b Bucket, id event.DeliveryID) {
	tx.count(b, id)
	if b.Class.Indexed() {
		tx.set(b.member(id), nil)
	}
}

func (tx *Tx) leave(b Bucket, id event.DeliveryID) {
	tx.Add(b, -1)
	if b.Class.Indexed() {
		tx.delete(b.member(id))
	}
}

func (t *tallies) raiseFloor(b Bucket, floor event.DeliveryID) {
	w := t.working[b]
	w.floor = floor
	if !w.changed {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.commit(w)
	}
}
