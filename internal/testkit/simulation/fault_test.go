package simulation_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

// Neither of these faults may cost an event, or repeat an attempt.

// failReads has a few reads of tables fail while events arrive and retries fall due.
func (w *world) failReads() {
	var left atomic.Int32
	left.Store(1 + w.random.Int32N(3))
	errno := pick(w, syscall.EIO, syscall.EMFILE)
	w.g.Disk.InterceptReads(func(r disktest.Read) error {
		if !strings.HasSuffix(r.Path, ".sst") || left.Add(-1) < 0 {
			return nil
		}
		w.locked(func() { w.total["failed reads"]++ })
		return errno
	})
	for range 3 {
		if len(w.events) > 0 {
			w.send(pick(w, w.events...))
		}
		w.advance(time.Minute)
	}
	w.senders.Wait()
	w.g.Disk.InterceptReads(nil)
	// Readers of one block share a read, so the audit could still be handed one that is failing.
	w.g.Await("the failing reads to end", func() bool {
		s := &snapshot{requests: map[event.ID]stored{}}
		_, err := w.g.Ops.Jobs(context.Background(), wire.Paging{})
		return !errors.Is(errors.Join(err, s.scan(w.g.Store)), errno)
	})
}

// rot flips a bit where that costs no record: in a table's filter, or in the queue or the due index.
// The gateway's sweep spoils the other blocks.
func (w *world) rot() {
	// From a copy, since tables come and go. One that has gone meanwhile is no longer there to rot.
	blocks, _ := w.g.Disk.PowerCut(nil).Blocks(filepath.Join(w.g.Config().DataDir, "store"))
	blocks = slices.DeleteFunc(blocks, func(b disktest.Block) bool {
		return !slices.Contains([]string{"filter", "data s", "data t"}, b.Kind)
	})
	if len(blocks) == 0 {
		return
	}
	b := pick(w, blocks...)
	if w.g.Disk.Flip(b.Path, b.Offset+w.random.Int64N(int64(len(b.Data))), 1<<w.random.IntN(8)) != nil {
		return
	}
	w.locked(func() { w.total["flipped bits"]++ })
	gatewaytest.Check(w.t, w.g.Store.Scrub(context.Background()))
	w.g.Await("the healing", func() bool { return !w.g.Store.Healing().Busy })
}
