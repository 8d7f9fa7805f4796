package wal

import (
	"fmt"
	"testing"
	"time"
)

func TestNewTablesLeaveL0WithoutBeingCopied(t *testing.T) {
	g := newRig(t, Options{})
	const flushes = 3
	for n := range flushes {
		// Each evicts the one before, whose deletion reaches back into the log.
		junk, admission := g.request("", nil)
		rejected(junk)
		admission.Quarantine = QuarantineCost(junk)
		g.ok(g.Append(junk, admission))
		g.add(fmt.Sprint("small", n), []byte("in its request"))
		g.add(fmt.Sprint("large", n), make([]byte, 2*maxInlineBody))
		g.ok(g.db.Flush())
		for end := time.Now().Add(time.Minute); g.db.Metrics().Compact.MoveCount < int64(2*(n+1)); time.Sleep(time.Millisecond) {
			if time.Now().After(end) {
				t.Fatalf("after %d flushes:\n%s", n+1, g.db.Metrics())
			}
		}
	}
	if copying := g.db.Metrics().Compact.DefaultCount; copying > 0 {
		t.Errorf("%d compactions copied tables", copying)
	}
}
