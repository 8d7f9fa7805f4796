package wal

import (
	"cmp"
	"context"
	"time"

	"holdfast/internal/event"
	"holdfast/wal/internal/timeline"
)

// The commands in this file change a whole backlog, backlogSlice deliveries to a group, so that ingest goes on.
// The functions that they are given are called on the writer.
const backlogSlice = 512

// HoldWhere holds the stranded ones among the pending deliveries of the chosen destinations.
// It holds none once ctx has ended.
func (s *Store) HoldWhere(
	ctx context.Context, chosen func(destination string) bool, stranded func(event.Delivery) bool,
) error {
	return s.moveAll(ctx, event.Hold, stranded, func(b bucket) bool {
		return (b.Class == deliveriesQueued || b.Class == deliveriesWaiting) && chosen(b.Name)
	})
}

// ReleaseHeld puts back where they were the sendable ones among the held deliveries on the chosen routes.
func (s *Store) ReleaseHeld(chosen func(event.Route) bool, sendable func(event.Delivery) bool) error {
	return s.moveAll(context.Background(), event.Unhold, sendable, func(b bucket) bool {
		return b.Class == deliveriesHeld && chosen(event.Route{Connection: b.Cause, Destination: b.Name})
	})
}

// moveAll makes a transition on the wanted members of the chosen buckets.
func (s *Store) moveAll(
	ctx context.Context, move transition, wanted func(event.Delivery) bool, chosen func(bucket) bool,
) error {
	ifWanted := func(d event.Delivery) (event.Delivery, bool) {
		if !wanted(d) {
			return d, false
		}
		return move(d)
	}
	// After this barrier the counts include every change that was handed over earlier.
	if err := s.Barrier(); err != nil {
		return err
	}
	for b := range s.counts() {
		var rest Span
		for more := chosen(b); more; {
			err := s.apply(func(tx *txn) error {
				if err := ctx.Err(); err != nil {
					return err
				}
				ids, err := tx.listMembers(b, rest, backlogSlice)
				for _, id := range ids {
					_, moveErr := tx.move(id, ifWanted)
					err, rest.Low = cmp.Or(err, unlessMoot(moveErr)), id.Next()
				}
				more = len(ids) == backlogSlice
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Hasten brings each of a destination's retries forward, as far as earliest allows. It does not
// wait. A delivery that cannot be read just waits out its backoff.
func (s *Store) Hasten(destination string, earliest func(event.Delivery) time.Time) {
	var slice func(tx *txn, from IndexEntry)
	slice = func(tx *txn, from IndexEntry) {
		entries, _ := tx.scanDue(destination, Scan{From: from, Limit: backlogSlice})
		for _, e := range entries {
			_, _ = tx.move(e.ID, func(d event.Delivery) (event.Delivery, bool) {
				return event.Hasten(d, timeline.Later(earliest(d), tx.now))
			})
		}
		if len(entries) == backlogSlice {
			s.post(true, func(tx *txn) { slice(tx, entries[backlogSlice-1].Next()) })
		}
	}
	s.post(true, func(tx *txn) { slice(tx, tx.firstFuture()) })
}
