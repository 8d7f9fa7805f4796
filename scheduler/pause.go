package scheduler

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"holdfast/internal/config"
	"holdfast/wal"
)

const (
	// pauses are by destination.
	pauses wal.Records[pause] = "pause"
	// restoredMark, under a key that no destination can have, asks for all of them to be paused.
	restoredMark wal.Records[[]byte] = "pause"
	restoredKey  string              = "*"
)

// pause is a destination's stored pause state, on the store's clock.
type pause struct {
	Since time.Time     `json:"since,omitzero"` // zero unless paused
	Total time.Duration `json:"total"`          // of the pauses that have ended
}

// runningClock converts a time on the store's clock to one that stands still while Holdfast is stopped.
type runningClock func(time.Time) time.Time

func (p pause) active() bool { return !p.Since.IsZero() }

// age converts a time to the clock by which deliveries age, which also stands still during a pause.
func (p pause) age(running runningClock, at time.Time) time.Time {
	if p.active() && p.Since.Before(at) {
		at = p.Since
	}
	return running(at).Add(-p.Total)
}

// set returns p after a pause or a resume.
func (p pause) set(paused bool, running runningClock, now time.Time) pause {
	switch {
	case p.active() == paused:
		return p
	case paused:
		return pause{Since: now, Total: p.Total}
	}
	return pause{Total: p.Total + running(now).Sub(running(p.Since))}
}

// storedPause returns a destination's pause state.
func (s *Scheduler) storedPause(destination string) (pause, error) {
	p, err := pauses.Get(s.store, destination)
	if errors.Is(err, wal.ErrNotFound) {
		err = nil
	}
	return p, err
}

// Pause stops a destination's attempts and the ageing of its deliveries, across restarts.
func (s *Scheduler) Pause(destination string) error { return s.setPaused(destination, true) }

// Resume ends a pause and any wait for a Retry-After, and has a destination that is down tried at once.
func (s *Scheduler) Resume(destination string) error { return s.setPaused(destination, false) }

// Paused reports whether a configured destination is paused.
func (s *Scheduler) Paused(destination string) bool {
	l := s.configured(destination)
	return l != nil && !l.status().PausedAt.IsZero()
}

func (s *Scheduler) setPaused(destination string, paused bool) error {
	l := s.configured(destination)
	if l == nil {
		return fmt.Errorf("no such destination: %q", destination)
	}
	s.pausing.Lock()
	defer s.pausing.Unlock()
	p := l.pause.set(paused, s.store.Running, s.store.Now())
	if p != l.pause {
		if err := s.store.Save(pauses.Put(destination, p)); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pause = p; !paused {
		now := l.clock.Uptime()
		if l.pace.waitUntil = 0; l.breaker.resume(now) {
			l.pace.startSlowly(now)
		}
	}
	l.advance()
	return nil
}

// PauseAll returns the write that makes the next start pause every destination. It is
// for a store restored from a backup, whose pending deliveries may have been sent since.
func PauseAll() wal.Write { return restoredMark.Put(restoredKey, nil) }

func (s *Scheduler) pauseIfRestored(cfg *config.Config) error {
	if _, err := restoredMark.Get(s.store, restoredKey); errors.Is(err, wal.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	s.log.Warn("this store was restored from a backup, so every destination is paused; " +
		"`holdfast resume --all` starts them")
	names := slices.Collect(maps.Keys(cfg.Destinations))
	for name, totals := range s.store.Totals().Destinations {
		if totals.Pending() > 0 { // it may be configured only later
			names = append(names, name)
		}
	}
	writes, now := []wal.Write{restoredMark.Delete(restoredKey)}, s.store.Now()
	for _, name := range names {
		p, err := s.storedPause(name)
		if err != nil {
			return err
		}
		writes = append(writes, pauses.Put(name, p.set(true, s.store.Running, now)))
	}
	return s.store.Save(writes...)
}
