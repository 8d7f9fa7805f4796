package wal

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"time"

	"holdfast/internal/event"
)

const (
	// rebuildFile holds a damage, in the store's folder, from before a table is replaced until the rebuild has ended.
	rebuildFile = "REBUILD"
	keptLosses  = 100
	namedEvents = 100
)

// damage is what a rebuild has to allow for.
type damage struct {
	ID    string // names its Loss
	Files []string
	Gaps  []gap
	// Unbounded says that whole writes or tables are missing, so that any key may be.
	Unbounded bool
	// Missing bounds the requests that those held, where that is known.
	Missing []event.ID
	// Repair says that nothing vouches for the files, so that everything is checked.
	Repair bool
	// OpenEnd is the newest ID that a repair found, if nothing shows that no more came after it.
	OpenEnd *event.ID
}

// covers reports whether the entry under k was in a block that is lost.
func (d *damage) covers(k key) bool {
	return slices.ContainsFunc(d.Gaps, func(g gap) bool { return bytes.Compare(g.Low, k) <= 0 && bytes.Compare(k, g.High) < 0 })
}

func (g gap) overlaps(prefix key) bool {
	return bytes.Compare(g.Low, prefix.end()) < 0 && bytes.Compare(prefix, g.High) < 0
}

// touches reports whether any key that starts with prefix may be missing or stale.
func (d *damage) touches(prefix ...byte) bool {
	return d.Unbounded || slices.ContainsFunc(d.Gaps, func(g gap) bool { return g.overlaps(prefix) })
}

// mayHaveLost reports whether entries of a key space may be gone, as opposed to back from the dead.
func (d *damage) mayHaveLost(space byte) bool {
	return d.Unbounded || slices.ContainsFunc(d.Gaps, func(g gap) bool { return !g.Deletions && g.overlaps(key{space}) })
}

// touchesLog reports whether requests or their bodies may be missing.
func (d *damage) touchesLog() bool {
	return d.Repair || d.touches(spaceRequest) || d.touches(spaceBody)
}

// doubts reports whether a delivery's record may be missing, stale, or back from the dead.
func (d *damage) doubts(id event.DeliveryID) bool {
	return d.covers(deliveryKey(id)) || d.covers(requestKey(id.Request))
}

// recordDamage adds to the rebuild file. The engine must be closed.
func (s *Store) recordDamage(more damage) error {
	all := more
	all.ID = s.stamp() + "-" + hex.EncodeToString(randomBytes(4))
	if old := s.healing.pending(); old != nil {
		all = damage{
			old.ID, slices.Compact(slices.Concat(old.Files, more.Files)), slices.Concat(old.Gaps, more.Gaps),
			old.Unbounded || more.Unbounded, slices.Concat(old.Missing, more.Missing), old.Repair || more.Repair,
			cmp.Or(old.OpenEnd, more.OpenEnd),
		}
	}
	encoded, err := json.Marshal(all)
	if err != nil {
		return err
	}
	if err := replaceFile(s.fs, s.fs.PathJoin(s.storeDir(), rebuildFile), encoded); err != nil {
		return err
	}
	s.healing.update(func() { s.healing.damage = &all })
	return nil
}

// loadDamage picks up a rebuild that was cut short.
func (s *Store) loadDamage(dir string) error {
	encoded, err := readFile(s.fs, s.fs.PathJoin(dir, rebuildFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var d damage
	if json.Unmarshal(encoded, &d) != nil {
		d = damage{ID: rebuildFile, Files: []string{rebuildFile}, Unbounded: true}
	}
	s.healing.update(func() { s.healing.damage = &d })
	return nil
}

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

func (tx *Tx) putLoss(l *Loss) error {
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
		s.healing.update(func() { s.healing.losses = slices.DeleteFunc(losses, func(l Loss) bool { return l.HealedAt.IsZero() }) })
	}
	return err
}

// DismissLosses marks all losses as seen.
func (s *Store) DismissLosses() error {
	err := s.Update(func(tx *Tx) (err error) {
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
func (s *Store) Losses() []Loss {
	s.healing.mu.Lock()
	defer s.healing.mu.Unlock()
	return slices.Clone(s.healing.losses)
}
