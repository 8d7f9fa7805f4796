package scheduler

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/wal"
)

const (
	pauseNotes wal.Notes = "pause"
	// restoredNote asks for every destination to be paused. No destination has this name.
	restoredNote = "*"
)

// ErrUnknownDestination says that no configured destination has the given name.
var ErrUnknownDestination = errors.New("no such destination")

// pause is a destination's stored pause state, on the store's clock.
type pause struct {
	Since time.Time     `json:"since,omitzero"` // zero unless paused
	Total time.Duration `json:"total"`          // of the pauses that have ended
}

func (p pause) active() bool { return !p.Since.IsZero() }

// running reads the clock by which deliveries age, which stands still during a pause and while Holdfast is stopped.
func (p pause) running(store *wal.Store, now time.Time) time.Time {
	if p.active() && p.Since.Before(now) {
		now = p.Since
	}
	return store.Running(now).Add(-p.Total)
}

type noteReader interface {
	Note(space wal.Notes, name string) ([]byte, error)
}

func loadPause(notes noteReader, destination string) (p pause, err error) {
	stored, err := notes.Note(pauseNotes, destination)
	if errors.Is(err, wal.ErrNotFound) {
		return p, nil
	}
	if err == nil {
		err = json.Unmarshal(stored, &p)
	}
	return p, err
}

func (s *Scheduler) storePause(tx *wal.Tx, destination string, paused bool) (pause, error) {
	p, err := loadPause(tx, destination)
	if err != nil || p.active() == paused {
		return p, err
	}
	if paused {
		p.Since = tx.Now()
	} else {
		p = pause{Total: p.Total + s.store.Running(tx.Now()).Sub(s.store.Running(p.Since))}
	}
	stored, err := json.Marshal(p)
	if err == nil {
		tx.SetNote(pauseNotes, destination, stored)
	}
	return p, err
}

// Pause stops a destination's attempts and the ageing of its deliveries, across restarts.
func (s *Scheduler) Pause(destination string) error { return s.setPaused(destination, true) }

// Resume ends a pause and any hold by a Retry-After, and has a destination that is down tried at once.
func (s *Scheduler) Resume(destination string) error { return s.setPaused(destination, false) }

func (s *Scheduler) setPaused(destination string, paused bool) error {
	l := s.lane(destination)
	if l == nil || l.plan.Load() == nil {
		return fmt.Errorf("%w: %q", ErrUnknownDestination, destination)
	}
	return s.store.Update(func(tx *wal.Tx) error {
		p, err := s.storePause(tx, destination, paused)
		if err != nil {
			return err
		}
		tx.After(func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.pause = p; !paused {
				l.pace.heldUntil = 0
				l.tryAgain(l.clock.Uptime())
			}
			l.advance()
		})
		return nil
	})
}

// PauseAll makes the next start pause every destination. It is for a store
// restored from a backup, whose pending deliveries may have been sent since.
func PauseAll(tx *wal.Tx) error {
	tx.SetNote(pauseNotes, restoredNote, nil)
	return nil
}

func (s *Scheduler) pauseIfRestored(cfg *config.Config) error {
	if _, err := s.store.Note(pauseNotes, restoredNote); errors.Is(err, wal.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	s.log.Warn("this store was restored from a backup, so every destination is paused; `holdfast resume --all` starts them")
	counts := s.store.Counts()
	return s.store.Update(func(tx *wal.Tx) error {
		var errs []error
		pause := func(destination string) {
			_, err := s.storePause(tx, destination, true)
			errs = append(errs, err)
		}
		for name := range cfg.Destinations {
			pause(name)
		}
		for b := range counts { // a destination may be configured only later
			if b.Class.DeliveryState() == event.Pending {
				pause(b.Name)
			}
		}
		if err := errors.Join(errs...); err != nil {
			return err
		}
		tx.DeleteNote(pauseNotes, restoredNote)
		return nil
	})
}
