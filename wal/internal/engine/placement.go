package engine

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// Most of a store is a log, whose keys only grow. Its tables are cut so that they overlap
// nothing, and can then go down Pebble's levels without being written again.

// maxWaitingTables is how many may wait for moveTablesDown. Pebble sees to any beyond them.
const maxWaitingTables = 64

// tableCuts says, for each key space, where its tables must end.
type tableCuts struct {
	logEnd  [256]atomic.Pointer[[]byte] // above all of a log's keys that are in tables
	deleted [256]atomic.Pointer[[]byte]
	flushed chan pebble.KeyRange // new tables of a log
}

// LogEndsAt says that the key space of end is a log, whose new keys will all lie above it.
func (e *Engine) LogEndsAt(end []byte) { e.cuts.logEnd[end[0]].Store(&end) }

// DeletingBelow says where deletions in a key space are about to end. A table with both those
// and new keys would overlap the whole space, and compacting it would rewrite all of that.
func (e *Engine) DeletingBelow(end []byte) { e.cuts.deleted[end[0]].Store(&end) }

// tableEnd returns where the table that starts at start must end.
func (e *Engine) tableEnd(start []byte) (end []byte) {
	endAt := func(k *[]byte) {
		if k != nil && bytes.Compare(start, *k) < 0 && (end == nil || bytes.Compare(*k, end) < 0) {
			end = *k
		}
	}
	for _, space := range e.Layout.Edges {
		endAt(&[]byte{space})
	}
	if len(start) > 0 {
		endAt(e.cuts.deleted[start[0]].Load())
		endAt(e.cuts.logEnd[start[0]].Load())
	}
	return end
}

// noteFlush picks out the tables that only lengthen a log. One that reaches back,
// with a deletion say, would take all that it spans along if it were moved.
// It is called under a lock of Pebble's, and so must not wait.
func (e *Engine) noteFlush(info pebble.FlushInfo) {
	if e.backoffs.flushEnded(info.Err); info.Err != nil {
		return
	}
	for _, table := range info.Output {
		low, high := table.Smallest.UserKey, keyAfter(table.Largest.UserKey)
		end := e.cuts.logEnd[low[0]].Load()
		if end == nil || bytes.Compare(high, *end) <= 0 {
			continue
		}
		e.cuts.logEnd[low[0]].Store(&high)
		if bytes.Compare(low, *end) >= 0 {
			select {
			case e.cuts.flushed <- pebble.KeyRange{Start: slices.Clone(low), End: high}:
			default:
			}
		}
	}
}

// moveTablesDown moves each new table of a log out of L0 by itself, which copies nothing. Left there, such tables
// are rewritten along with the indexes, or else pile up until their number has those compacted at every flush.
//
// Without it, 2 KiB events are 9% slower and write 18% more bytes (medians of five rounds of 10 s).
func (e *Engine) moveTablesDown(ctx context.Context) {
	for {
		select {
		case table := <-e.cuts.flushed:
			_ = e.withDB(func(db *pebble.DB) error { // Pebble reports failures itself
				return db.Compact(ctx, table.Start, table.End, false)
			})
		case <-ctx.Done():
			return
		}
	}
}
