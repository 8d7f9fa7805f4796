package ingest

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"holdfast/internal/clock"
)

// Bodies take memory in three ways, each with its own bound.
const (
	// A body that declares at most smallBody is read straight into its final
	// buffer, as long as directBytes covers it. Nobody waits for this part.
	smallBody   = 1 << 20
	directBytes = 24 << 20
	// Any other is spooled in pieces, charged as its bytes arrive. The start of
	// a body may dip into spoolHeadroom, so that large ones do not hold up small ones.
	spoolBytes    = 16 << 20
	spoolHeadroom = 8 << 20
	// A large body that has arrived waits for joinedBytes, and is then copied into one buffer.
	joinedBytes = 32 << 20
)

const (
	// While others wait, a spool is evicted if stallSweeps sweeps in a row find it filling the same piece.
	sweepEvery  = 250 * time.Millisecond
	stallSweeps = 12
	// While a crowd waits, it is enough that silentSweeps in a row find that nothing at all has come.
	crowd        = 64
	silentSweeps = 2
	// One overdraft in so many goes to the spool that has waited longest; fewer in a crowd.
	oldestEvery        = 4
	oldestEveryInCrowd = 32
	// maxWait is longer than any provider waits for its answer.
	maxWait = 5 * time.Minute
)

// budget bounds the memory of the bodies being received.
//
// Partial uploads could fill it and then all wait for each other. So one of them at a time holds
// the overdraft: it may go past the bound, and never waits. Without that, none of the twenty uploads
// in the hostile benchmark's case uploads-random is accepted, even with three times the spoolBytes.
type budget struct {
	clock  clock.Clock
	direct atomic.Int64
	joined *semaphore.Weighted

	mu         sync.Mutex
	spooled    int64 // by all but the holder of the overdraft
	spools     map[*spool]struct{}
	waiting    []*spool
	overdraft  *spool
	overdrafts int // granted since the oldest had one
	tickets    int64
	sweeping   bool
}

// account is the budget's record of a spool, guarded by its lock.
type account struct {
	ticket  int64 // the order of arrival
	charged int64
	wanted  int64
	granted chan struct{}
	filling bool
	sweeps  int // that found it filling the current piece
	silent  int // the last of those, which found nothing new
}

func newBudget(c clock.Clock) *budget {
	return &budget{clock: c, joined: semaphore.NewWeighted(joinedBytes), spools: map[*spool]struct{}{}}
}

func (b *budget) takeDirect(n int) bool {
	if b.direct.Add(int64(n)) <= directBytes {
		return true
	}
	b.direct.Add(-int64(n))
	return false
}

// charge waits until s may fill n more bytes, and reports false if it gave up.
func (b *budget) charge(s *spool, n int) bool {
	b.mu.Lock()
	if s.ticket == 0 {
		b.tickets++
		s.ticket, b.spools[s] = b.tickets, struct{}{}
	}
	s.wanted, s.filling = int64(n), false
	if b.overdraft == nil && !b.affords(s) {
		b.grantOverdraft(s)
		defer b.rebalance()
	}
	if b.affords(s) {
		b.grant(s)
		b.mu.Unlock()
		return true
	}
	s.granted = make(chan struct{})
	at, _ := slices.BinarySearchFunc(b.waiting, s.ticket, func(w *spool, ticket int64) int {
		return cmp.Compare(w.ticket, ticket)
	})
	b.waiting = slices.Insert(b.waiting, at, s)
	if !b.sweeping {
		b.sweeping = true
		b.clock.AfterFunc(sweepEvery, b.sweep)
	}
	b.mu.Unlock()

	expired := make(chan struct{})
	defer b.clock.AfterFunc(maxWait, func() { close(expired) }).Stop()
	select {
	case <-s.granted:
		return true
	case <-expired:
	case <-s.conn.Aborted():
	}
	return false
}

func (b *budget) affords(s *spool) bool {
	limit := int64(spoolBytes)
	if s.size < maxPiece {
		limit += spoolHeadroom
	}
	return s == b.overdraft || b.spooled+s.wanted <= limit
}

func (b *budget) grant(s *spool) {
	s.charged += s.wanted
	if s != b.overdraft {
		b.spooled += s.wanted
	}
	s.filling, s.sweeps, s.silent = true, 0, 0
	s.conn.extendRead() // under the lock, so that it cannot undo an eviction
}

func (b *budget) grantOverdraft(s *spool) {
	b.overdraft = s
	b.spooled -= s.charged
}

// arrived says that s no longer depends on its sender.
func (b *budget) arrived(s *spool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s.filling = false
}

func (b *budget) release(s *spool) {
	defer b.rebalance()
	b.mu.Lock()
	defer b.mu.Unlock()
	if s == b.overdraft {
		b.overdraft = nil
	} else {
		b.spooled -= s.charged
	}
	delete(b.spools, s)
	b.waiting = slices.DeleteFunc(b.waiting, func(w *spool) bool { return w == s })
}

// rebalance hands what is free to those who wait.
func (b *budget) rebalance() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.overdraft == nil && len(b.waiting) > 0 {
		// Mostly the newest, so that a crowd about to stall cannot keep a later
		// upload behind it; now and then the oldest, so that nobody starves.
		next, every := b.waiting[len(b.waiting)-1], oldestEvery
		if len(b.waiting) >= crowd {
			every = oldestEveryInCrowd
		}
		if b.overdrafts++; b.overdrafts >= every {
			next, b.overdrafts = b.waiting[0], 0
		}
		b.grantOverdraft(next)
	}
	b.waiting = slices.DeleteFunc(b.waiting, func(s *spool) bool {
		if !b.affords(s) {
			return false
		}
		b.grant(s)
		close(s.granted)
		return true
	})
}

// sweep evicts the senders that sit on memory which others are waiting for.
func (b *budget) sweep() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sweeping = len(b.waiting) > 0
	for s := range b.spools {
		if !b.sweeping {
			s.sweeps, s.silent = 0, 0
		} else if s.filling && s.charged > 0 {
			if s.silent++; s.heard.Swap(false) {
				s.silent = 0
			}
			if s.sweeps++; s.sweeps >= stallSweeps || s.silent >= silentSweeps && len(b.waiting) >= crowd {
				s.evicted.Store(true)
				_ = s.conn.SetReadDeadline(time.Unix(1, 0)) // fails only once closed
			}
		}
	}
	if b.sweeping {
		b.clock.AfterFunc(sweepEvery, b.sweep)
	}
}
