package wal

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
)

func TestLostWriteUndoesNoDiscardAndLeavesNothingSafe(t *testing.T) {
	dir := t.TempDir()
	var discarded, waiting event.DeliveryID
	crash(t, dir, func(g *rig) {
		discarded.Request, waiting.Request = g.add("discarded", nil).ID, g.add("waiting", nil).ID
		g.ok(g.StepJob(JobStep{
			Job: "the-job", Tasks: []event.Task{{Op: event.OpDiscard, ID: discarded, State: event.Pending}},
			Record: func([]event.Skip) []Write { return nil },
		}))
		g.ok(g.FinishJob("the-job"))
		for i := range 10 {
			g.add(fmt.Sprint("later", i), nil)
		}
	})
	for _, log := range storeFiles(t, dir, "*.log") {
		rewrite(t, log, func(data []byte) []byte {
			return bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("the-job"), []byte("the-jab")), []byte("later3"), []byte("latex3"))
		})
	}
	done, err := Repair(t.Context(), Options{Dir: dir})
	if err != nil || !done.Writes {
		t.Fatalf("Repair returned %+v, %v", done, err)
	}
	g := newRig(t, Options{Dir: dir})
	if d, err := g.Delivery(discarded); err != nil || d.State != event.Discarded {
		t.Errorf("the discarded delivery is %s: %v", d.State, err)
	}
	if d, err := g.Delivery(waiting); err != nil || d.State != event.Pending || d.Safety != event.MaybeProcessed {
		t.Errorf("the other is %s and %s: %v", d.State, d.Safety, err)
	}
	g.checkCounts()
}

func TestRebuildMendsTheFlagsOfADueEntry(t *testing.T) {
	disk := disktest.New()
	g := rigOn(t, disk)
	id := event.DeliveryID{Request: g.add("evt", nil).ID}
	var want IndexEntry
	g.ok(g.update(func(tx *txn) error {
		d, err := tx.move(id, func(d event.Delivery) (event.Delivery, bool) { return event.Decide(d, "", false, tx.now) })
		want = DueEntryOf(&d)
		stale := want
		stale.Routed = false
		tx.schedule("app", stale)
		return err
	}))
	g.ok(g.engine.Flush())
	g.spoilText(disk, eventPrefix("evt")[3:])
	g.ok(errors.Join(g.Scrub(t.Context()), g.engine.AwaitHealed(t.Context())))
	found := make(chan []IndexEntry, 1)
	g.ScanIndexes("app", func(entries []IndexEntry, _ error) { found <- entries },
		Scan{From: IndexEntry{Scheduled: true}, Limit: 2})
	if entries := <-found; len(entries) != 1 || entries[0] != want {
		t.Errorf("the index has %+v, want %+v", entries, want)
	}
}
