package wal

import (
	"cmp"
	"errors"

	"holdfast/internal/event"
	"holdfast/wal/internal/engine"
)

func backlogBucket(source, connection string) bucket {
	return bucket{Class: unfinishedBytes, Name: source, Cause: connection}
}

// countBacklog brings the backlog, and the size that d carries, into line with a change.
func (tx *txn) countBacklog(old, d *event.Delivery) {
	size := cmp.Or(old.Size, d.Size)
	if size == 0 && (old.Unfinished() || d.Unfinished()) {
		if r, err := tx.Request(d.ID.Request); err == nil { // damage is followed by a recount
			size = r.Size
		}
	}
	if old.Unfinished() {
		tx.add(backlogBucket(old.Source, old.Connection), -size)
	}
	if d.Size = 0; d.Unfinished() {
		d.Size = size
		tx.add(backlogBucket(d.Source, d.Connection), size)
	}
}

// backlogOf gives add what a request adds to the backlogs.
func backlogOf(r *event.Request, unrouted bool, deliveries []event.Delivery, add func(bucket, int64)) {
	if unrouted || r.State == event.Conflicting {
		add(backlogBucket(r.Source, ""), r.Size)
	}
	for i := range deliveries {
		if d := &deliveries[i]; d.Unfinished() {
			add(backlogBucket(d.Source, d.Connection), r.Size)
		}
	}
}

// countFormerBacklogs counts the backlogs of a store of format 1, from indexes that must be complete.
// It gives up at a damaged table, since the healing ends with a recount. After an error, it has changed nothing.
func (tx *txn) countFormerBacklogs() error {
	counts := map[bucket]int64{}
	add := func(b bucket, n int64) { counts[b.detached()] += n }
	for row, err := range tx.under(newKey(spaceMember)) {
		if err == nil && bucketClass(row.key[1]) != requestsRejected {
			err = tx.backlogOfMember(bucketClass(row.key[1]), lastDelivery(row.key), add)
		}
		if errors.Is(err, ErrHealing) {
			break
		} else if unlessNotFound(err) != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
	}
	for b, n := range counts {
		tx.add(b, n)
	}
	return nil
}

func (tx *txn) backlogOfMember(class bucketClass, id event.DeliveryID, add func(bucket, int64)) error {
	r, err := tx.Request(id.Request)
	if err != nil {
		return err
	}
	if class == requestsUnrouted {
		backlogOf(r, true, nil, add)
		return nil
	}
	d, err := tx.DeliveryOf(r, id)
	if err == nil {
		backlogOf(r, false, []event.Delivery{d}, add)
	}
	return err
}

// Backlog is the room that a source's unfinished requests take.
type Backlog struct {
	// Bytes is exact unless its connections wait on different requests, and then it is too low.
	Bytes int64
	// Connection holds the most of it. It is "" if unrouted and conflicting requests do.
	Connection string
	// Inherited is the part of Bytes that is stored under other names.
	Inherited int64
}

// Backlogs returns the backlog of each source that has one, by the names that requests are stored under.
func (s *Store) Backlogs() map[string]Backlog {
	return s.BacklogsBy(func(source, _ string) string { return source })
}

// BacklogsBy is Backlogs where owner says whose the requests are that wait under a name on a connection, or on "".
func (s *Store) BacklogsBy(owner func(source, connection string) string) map[string]Backlog {
	type part struct {
		owner, stored string
		routed        bool
	}
	parts, largest := map[part]int64{}, map[string]Backlog{}
	for b, n := range s.tallies.counts() {
		if b.Class != unfinishedBytes || n <= 0 {
			continue
		}
		p := part{owner(b.Name, b.Cause), b.Name, b.Cause != ""}
		parts[p] = max(parts[p], n) // connections share a request, so no sum
		if most := largest[p.owner]; n > most.Bytes || n == most.Bytes && b.Cause < most.Connection {
			largest[p.owner] = Backlog{Bytes: n, Connection: b.Cause}
		}
	}
	backlogs := map[string]Backlog{}
	for p, n := range parts {
		b := backlogs[p.owner]
		if b.Bytes, b.Connection = b.Bytes+n, largest[p.owner].Connection; p.stored != p.owner {
			b.Inherited += n
		}
		backlogs[p.owner] = b
	}
	return backlogs
}

// FinishedBytes estimates how much removing every finished request would free.
func (s *Store) FinishedBytes() (int64, error) {
	total, err := s.engine.SizeOf(
		engine.Range{Start: key{spaceAttempt}, End: key{spaceDelivery + 1}},
		engine.Range{Start: key{spaceRequest}, End: key{spaceRequest + 1}},
		engine.Range{Start: key{spaceOutput}, End: key{spaceOutput + 1}})
	if err != nil {
		return 0, err
	}
	total += s.engine.MemTableSize() // for what is not in tables yet; asking for that would wait for a stalled disk
	for _, backlog := range s.Backlogs() {
		total -= backlog.Bytes
	}
	return max(total, 0), nil
}
