package upkeep

import (
	"context"
	"errors"
	"time"

	"holdfast/internal/config"
	"holdfast/wal"
)

const (
	// A request outstays its retention by at most this share of it, and at most an hour.
	passesInRetention = 20
	// passBytes is the most that is removed before its space is reclaimed.
	passBytes = 64 << 20
	// formerWindow is the least that the dedupe keys of a source that left the configuration are kept.
	formerWindow = 7 * 24 * time.Hour
	// keyRoundRest is how many times as long as it took the sweep of dedupe keys rests, at least.
	keyRoundRest = 50
)

// sweeper is the loop that removes. Its times are uptimes.
type sweeper struct {
	*Keeper
	applied *config.Config

	nextExpiry time.Duration

	inKeyRound                  bool
	keyRoundBegan, nextKeyRound time.Duration
	keyRoundRested              time.Duration
}

func (s *sweeper) run(ctx context.Context) {
	for ctx.Err() == nil {
		s.mu.Lock()
		c, r, wasFull := s.config, s.room, s.full
		s.mu.Unlock()
		if c != s.applied {
			s.applied, s.nextExpiry, s.nextKeyRound = c, 0, 0
		}
		err := errors.Join(s.expire(ctx), s.expireKeys(ctx, r.shortfall() > 0), s.makeRoom(ctx))
		if wasFull {
			s.mu.Lock()
			s.inVain = s.exhausted || err != nil
			s.mu.Unlock()
			s.look()
		}
		switch {
		case ctx.Err() != nil:
		case err != nil:
			s.report("removing finished requests", err)
			s.wait(ctx, busyLook, nil, nil)
		case !s.inKeyRound:
			s.wait(ctx, min(s.nextExpiry, s.nextKeyRound)-s.Clock.Uptime(), s.wakeSweeper, nil)
		}
	}
}

// expire removes some of what has outlived its retention, if a pass is due.
func (s *sweeper) expire(ctx context.Context) error {
	now, retention := s.Clock.Uptime(), s.applied.Storage.Retention
	if now < s.nextExpiry {
		return nil
	}
	swept, err := s.Store.Sweep(ctx, retention, passBytes)
	if err != nil {
		return err
	}
	if swept.Bytes < passBytes {
		s.nextExpiry = now + min(max(retention/passesInRetention, time.Second), time.Hour)
	}
	return s.Store.Reclaim(ctx, false)
}

// expireKeys takes a step through the dedupe keys, if a round is due. A shortage
// of space brings the round forward, but never the end of a key's window.
func (s *sweeper) expireKeys(ctx context.Context, short bool) error {
	now := s.Clock.Uptime()
	if !s.inKeyRound {
		if now < s.nextKeyRound && (!short || now < s.keyRoundRested) {
			return nil
		}
		s.inKeyRound, s.keyRoundBegan = true, now
	}
	longest := formerWindow
	for _, source := range s.applied.Sources {
		longest = max(longest, source.DedupeWindow)
	}
	done, err := s.Store.SweepEventKeys(func(name string, claimed time.Time) time.Duration {
		if source := s.applied.SourceOf(name, claimed); source != nil {
			return source.DedupeWindow
		}
		return longest
	})
	if !done {
		return err
	}
	rest := max((s.Clock.Uptime()-s.keyRoundBegan)*keyRoundRest, time.Second)
	s.inKeyRound, s.keyRoundRested = false, now+rest
	s.nextKeyRound = now + max(rest, min(s.applied.Storage.Retention/passesInRetention, 24*time.Hour))
	return s.Store.Reclaim(ctx, false)
}

// makeRoom removes finished requests while space is short, and otherwise restores the ballast.
func (s *sweeper) makeRoom(ctx context.Context) error {
	r := s.look()
	if r.shortfall() <= 0 {
		return s.Store.FillBallast(r.aboveReserve + r.reserve/2)
	}
	// What is deleted already goes first.
	reclaimErr := s.Store.Reclaim(ctx, true)
	if r = s.look(); r.shortfall() <= 0 {
		return reclaimErr
	}
	finished, err := s.Store.FinishedBytes()
	if err != nil {
		return errors.Join(reclaimErr, err)
	}
	worth := s.worthFreeing(r, finished)
	if worth <= 0 {
		s.mu.Lock()
		s.exhausted = finished < r.shortfall()
		s.mu.Unlock()
		s.look()
		return reclaimErr
	}
	// Somewhat more than is needed, so that each rewrite of a table frees a fair amount.
	want := min(worth+r.lasting().margin()/2, passBytes)
	freed, err := s.removeOldest(ctx, want)
	if err == nil && freed > 0 {
		err = s.Store.Reclaim(ctx, true)
	}
	s.mu.Lock()
	s.exhausted = freed < want || err != nil
	s.mu.Unlock()
	if s.look().shortfall() > 0 && freed >= want {
		s.wakeSweeper.Send()
	}
	return errors.Join(reclaimErr, err)
}

// worthFreeing is the shortfall without the disk's part in it, if that may be
// brief, or is so large that requests would be refused with all history gone.
func (s *sweeper) worthFreeing(r room, finished int64) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	onDisk, lasting := r.aboveReserve+r.Backup, r.lasting()
	if r.stoppedByDip() || onDisk < 0 && onDisk+finished <= s.leastHeadroom(r) {
		return lasting.margin() - lasting.belowMaxSize
	}
	return lasting.shortfall()
}

// removeOldest halves the retention until it yields enough. A request that was
// retried a moment ago thus outlasts those that finished well before it.
func (s *sweeper) removeOldest(ctx context.Context, want int64) (freed int64, err error) {
	for age := s.applied.Storage.Retention; ; age /= 2 {
		if age < time.Second {
			age = 0
		}
		swept, err := s.Store.Sweep(ctx, age, want-freed)
		if age < s.applied.Storage.Retention {
			s.tellOfRemoval(swept)
		}
		if freed += swept.Bytes; err != nil || freed >= want || age == 0 {
			return freed, err
		}
	}
}

func (s *sweeper) tellOfRemoval(swept wal.Swept) {
	finished := swept.Removed
	for source, requests := range swept.Unspared {
		if finished -= requests; s.OnRejectedRemoval != nil {
			s.OnRejectedRemoval(source, requests)
		}
	}
	if finished > 0 && s.OnEarlyRemoval != nil {
		s.OnEarlyRemoval(finished)
	}
}
