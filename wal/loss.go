package wal

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"holdfast/internal/event"
)

const (
	keptLosses  = 100
	namedEvents = 100
)

// Loss is what some damage cost. It is stored as JSON.
type Loss struct {
	ID        string
	HealedAt  time.Time // zero until then
	Files     []string
	Dismissed bool // someone has seen it

	// Events is how many accepted or conflicting requests are gone, and Others how many of any other kind.
	Events, Others int64
	// AtLeast says that the counts were hit too, so that more may be gone.
	AtLeast bool
	// Undelivered is how many of those requests are known to have been pending, dead or waiting for a person.
	Undelivered int64
	// Sources are where they came from, and EventIDs the first few IDs that are still known.
	Sources  map[string]int64
	EventIDs []string
	// They lie from First to Last, and arrived from From to To.
	First, Last event.ID
	From, To    time.Time

	// Restored counts the unfinished deliveries whose records were made again from the indexes,
	// and Outcomes the finished ones of which it is no longer known how they ended.
	Restored, Outcomes int64
	// Doubted counts the deliveries that may have finished, and were made dead letters for a person to decide on.
	Doubted int64
	// Writes says that whole writes are missing, so that a delivery that one of them ended is unfinished again.
	Writes bool
	// Notes says that pauses, jobs or the record of actions may be missing or out of date.
	Notes bool
	// Keys says that dedupe keys were hit. Those of requests that had been removed cannot be made again.
	Keys bool
	// OpenEnd says that events may be gone from the end of the log, uncounted: any
	// that arrived after End, which is zero if no request is known at all.
	OpenEnd bool
	End     time.Time
}

// Hole reports whether requests are gone, or may be.
func (l *Loss) Hole() bool { return l.Events+l.Others > 0 || l.AtLeast && !l.First.IsZero() }

// span widens the period to hold id.
func (l *Loss) span(id event.ID) {
	if l.First.IsZero() || id.Compare(l.First) < 0 {
		l.First = id
	}
	if id.Compare(l.Last) > 0 {
		l.Last = id
	}
}

func (l *Loss) holds(id event.ID) bool { return id.Compare(l.First) >= 0 && id.Compare(l.Last) <= 0 }

func lossesKey() key { return metaKey("loss") }

func (tx *txn) putLoss(l *Loss) error {
	encoded, err := json.Marshal(l)
	if err == nil {
		tx.set(lossesKey().text(l.ID), encoded)
	}
	return err
}

// storedLosses includes that of an unfinished rebuild.
func (r reader) storedLosses() (losses []Loss, err error) {
	for row, err := range r.under(lossesKey()) {
		if err != nil {
			return nil, err
		}
		var l Loss
		if json.Unmarshal(row.value, &l) == nil {
			losses = append(losses, l)
		}
	}
	return losses, nil
}

func (s *Store) loadLosses() error {
	losses, err := s.storedLosses()
	if err == nil {
		s.losses.Store(new(slices.DeleteFunc(losses, func(l Loss) bool { return l.HealedAt.IsZero() })))
	}
	return err
}

// DismissLosses marks all losses as seen.
func (s *Store) DismissLosses() error {
	err := s.update(func(tx *txn) (err error) {
		for _, l := range s.Losses() {
			if !l.Dismissed {
				l.Dismissed = true
				err = errors.Join(err, tx.putLoss(&l))
			}
		}
		return err
	})
	return errors.Join(err, s.loadLosses())
}

// Losses returns what each healing or repair of this store has cost, oldest first. It does no I/O.
func (s *Store) Losses() []Loss { return slices.Clone(*s.losses.Load()) }
