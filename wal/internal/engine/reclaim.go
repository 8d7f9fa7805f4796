package engine

import (
	"context"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// Range is the keys from Start up to but not including End.
type Range = pebble.KeyRange

// Reclaim returns the space of what has been deleted in ranges to the disk. The caller holds Upkeep.
func (e *Engine) Reclaim(ctx context.Context, ranges ...Range) error {
	return e.unlessHalted(func() error {
		for _, r := range ranges {
			if err := e.db.Compact(ctx, r.Start, r.End, false); err != nil {
				return err
			}
		}
		defer e.awaitDeletions(ctx)
		return e.dropOversizedLogs()
	})
}

// Flush moves what only the WAL holds into tables.
func (e *Engine) Flush() error {
	return e.unlessHalted(func() error { return e.withDB((*pebble.DB).Flush) })
}

// TryFlush is Flush for a caller that can do without. It gives up if the disk lacks the room, or is slow.
func (e *Engine) TryFlush() {
	var flushed <-chan struct{}
	if !e.hasRoomToFlush() || e.unlessHalted(func() error {
		return e.withDB(func(db *pebble.DB) (err error) { flushed, err = db.AsyncFlush(); return err })
	}) != nil {
		return
	}
	select {
	case <-flushed:
	case <-time.After(stuckAfter):
	}
}

// awaitDeletions gives Pebble a moment to delete the tables that it has replaced.
// A caller that measured before then would remove more than it needs to.
func (e *Engine) awaitDeletions(ctx context.Context) {
	for range 200 {
		if t := e.db.Metrics().Table; t.ObsoleteSize+t.ZombieSize == 0 || sleep(ctx, 5*time.Millisecond) != nil {
			return
		}
	}
}

// dropOversizedLogs turns over the WALs that a burst of large values has grown,
// which Pebble would keep for reuse; see pebbleFS.ReuseForWrite.
func (e *Engine) dropOversizedLogs() error {
	for range 2 * memTables {
		names, err := e.FS.List(e.storeDir())
		if !slices.ContainsFunc(numbered(names, logSuffix), func(log numberedFile) bool {
			return e.oversized(e.path(storeFolder, log.name))
		}) {
			return err
		}
		if err := e.db.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) oversized(log string) bool {
	info, err := e.FS.Stat(log)
	return err == nil && info.Size() > 2*e.MemTableSize()
}
