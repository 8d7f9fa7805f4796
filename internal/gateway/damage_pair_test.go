package gateway_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

// The newest records are hit together with the index or the head, so that older versions of both come back.
func TestTwoDamagedTablesSendNothingFinished(t *testing.T) {
	for _, arrivedEarlier := range []bool{true, false} {
		g, app := start(t, "", "")
		app.Answer(400)
		dead := g.Send("src", "")
		g.AwaitState(dead, event.Dead)
		app.Answer(200)
		_, err := g.Ops.PauseAll(t.Context())
		check(t, err)
		if !arrivedEarlier {
			g.Restart()
		}
		discarded, delivered := g.Send("src", ""), g.Send("src", "")
		if arrivedEarlier {
			g.Restart()
		}
		decide(t, g, wire.Submission{Kind: wire.Discard, IDs: []string{dead.String(), discarded.String()}})
		_, err = g.Ops.ResumeAll(t.Context())
		check(t, err)
		g.AwaitState(delivered, event.Delivered)
		check(t, g.Stop(t.Context()))

		whole, sent, cameBack := g.Disk.PowerCut(nil), len(app.Received()), false
		blocks, err := whole.Blocks(storeFolder(g))
		check(t, err)
		for _, other := range [][]string{{"data s", "data t"}, {"data k"}} {
			disk := whole.PowerCut(nil)
			spoilNewest(t, disk, blocks, "data d")
			spoilNewest(t, disk, blocks, other...)
			g.BootFrom(disk)
			_, err = g.Ops.ResumeAll(t.Context())
			check(t, err)
			check(t, g.Store.Scrub(t.Context()))
			g.Run(time.Second, "the healing", func() bool {
				return !g.Store.Healing().Busy && g.Count(event.Pending) == 0
			})
			if again := len(app.Received()) - sent; again > 0 {
				t.Fatalf("with %v hit, %d were sent again", other, again)
			}
			cameBack = checkMarked(t, g, dead, discarded, delivered) || cameBack
			checkCountsAgainstLog(t, g)
		}
		if !cameBack {
			t.Error("the damage brought nothing back")
		}
	}
}

// spoilNewest hits the blocks of some kinds in the two newest tables that have any.
func spoilNewest(t *testing.T, disk *disktest.Disk, blocks []disktest.Block, kinds ...string) {
	tables := map[string]bool{}
	for _, b := range slices.Backward(blocks) {
		if slices.Contains(kinds, b.Kind) && len(tables) < 2 {
			tables[filepath.Base(b.Path)] = true
			check(t, disk.Flip(b.Path, b.Offset+10, 1))
		}
	}
}

// checkMarked reports whether any finished delivery is dead again, which it and the trouble must then say.
func checkMarked(t *testing.T, g *gatewaytest.Gateway, finished ...event.DeliveryID) (cameBack bool) {
	trouble, _ := listedTrouble(t, g, wire.StorageDamaged)
	for _, id := range finished {
		if d := g.Delivery(id); d.State == event.Dead {
			cameBack = true
			if d.Cause != event.CauseRecordLost || !strings.Contains(trouble.Text, "may have come back") {
				t.Errorf("a dead letter has the cause %q, and the trouble says %q", d.Cause, trouble.Text)
			}
		}
	}
	return cameBack
}
