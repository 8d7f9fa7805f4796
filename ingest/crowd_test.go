package ingest

import (
	"net"
	"testing"

	"holdfast/internal/clock"
	"holdfast/internal/sockets"
)

// crowded returns a budget that one spool has filled, its overdraft's holder, and n more that wait in turn.
func crowded(t *testing.T, n int) (b *budget, holder *spool, waiting []*spool) {
	b = newBudget(clock.NewFake(clock.System{}.Now()))
	newSpool := func() *spool {
		socket, _ := net.Pipe()
		s := &spool{conn: newConn(sockets.New(socket), nil), size: maxPiece}
		t.Cleanup(s.conn.Abort)
		return s
	}
	holder = newSpool()
	b.charge(newSpool(), spoolBytes)
	b.charge(holder, maxPiece)
	for i := range n {
		s := newSpool()
		waiting = append(waiting, s)
		go b.charge(s, maxPiece)
		eventually(t, "it waits", func() bool {
			b.mu.Lock()
			defer b.mu.Unlock()
			return len(b.waiting) > i
		})
	}
	return b, holder, waiting
}

func TestSilenceIsBorneBrieflyOnlyInACrowd(t *testing.T) {
	for _, c := range []struct {
		waiting, sweeps int
		drips           bool
	}{{crowd - 1, stallSweeps, false}, {crowd, silentSweeps, false}, {crowd, stallSweeps, true}} {
		b, holder, _ := crowded(t, c.waiting)
		sweeps := 0
		for ; !holder.evicted.Load() && sweeps < 100; sweeps++ {
			holder.heard.Store(c.drips)
			b.sweep()
		}
		equal(t, "sweeps", sweeps, c.sweeps)
	}
}

func TestLateUploadsPassACrowdWhoseOldestIsNotStarved(t *testing.T) {
	b, _, waiting := crowded(t, 2*crowd)
	for i := 1; i < oldestEveryInCrowd; i++ {
		b.release(b.overdraft)
		equal(t, "the newest has the overdraft", b.overdraft == waiting[len(waiting)-i], true)
	}
	b.release(b.overdraft)
	equal(t, "the oldest has the overdraft", b.overdraft == waiting[0], true)
}
