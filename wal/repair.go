package wal

import (
	"context"
	"errors"
	"fmt"
	"io"

	"holdfast/internal/event"
	"holdfast/wal/internal/engine"
)

// Repaired is what a repair did.
type Repaired struct {
	Loss
	Requests   int64       // in the new store
	OldStore   string      // where it is now
	Shrinkages []Shrinkage // that have not been dismissed
}

// Repair makes a new store of all that can be read of the one in o.Dir, which must not be in
// use, and keeps the old one aside, unchanged. If it is cut short, it can be run again.
func Repair(ctx context.Context, o Options) (done Repaired, err error) {
	old := o.newEngine()
	oldStore, err := old.Repair(ctx, engine.RepairHooks{
		Position: func(r engine.Reader) (string, error) {
			h, _, _, err := reader{from: r}.storedHead()
			return fmt.Sprint(h.last.String(), " ", h.events), err
		},
		Examine: func(r engine.Reader, d *engine.Damage) error { return examineMerged(old, reader{from: r}, d) },
		Rebuild: func(dir string) error {
			o.Dir = dir
			s, err := Open(o)
			if err != nil {
				return err
			}
			err = s.engine.AwaitHealed(ctx)
			done = s.repaired()
			return errors.Join(err, s.Close())
		},
	})
	done.OldStore = oldStore
	return done, err
}

// parsePosition reads the head that Repair gave as a position.
func parsePosition(position string) (h head) {
	var last string
	_, _ = fmt.Sscan(position, &last, &h.events) // the zero head, at worst, only widens the loss
	h.last, _ = event.ParseID(last)
	return h
}

// examineMerged notes what is in doubt beyond the damage that was seen.
func examineMerged(old *engine.Engine, merged reader, d *engine.Damage) error {
	h, _, _, err := merged.storedHead()
	// Only the witness of a clean stop shows that the log ends where it seems to.
	if w, _ := engine.ReadWitness[witness](old); w == nil || !w.Stopped || w.Batches != h.batches {
		d.OpenEnd = new(h.last.String())
	}
	formatted, formatErr := merged.has(formatKey())
	d.Unbounded = d.Unbounded || !formatted && !d.Touches(spaceMeta) // so tables are missing
	return errors.Join(err, formatErr)
}

func (s *Store) repaired() Repaired {
	done := Repaired{Shrinkages: s.Shrinkages()}
	for _, l := range s.Losses() {
		if !l.HealedAt.Before(done.HealedAt) {
			done.Loss = l
		}
	}
	for b, n := range s.counts() {
		if b.Class.requestState() != 0 {
			done.Requests += n
		}
	}
	return done
}

// KeptAside returns the folders in a data folder that hold damaged files.
func KeptAside(dataDir string) []string { return engine.KeptAside(dataDir) }

// VerifyBackup reads an archive to its end, and returns nil if it is whole.
func VerifyBackup(r io.Reader) error { return engine.VerifyBackup(r) }

// Restore unpacks a backup into an empty data folder, which it creates if need be. The writes
// are made in the restored store before anyone else can open it. After an error there is no store.
func Restore(r io.Reader, dataDir string, writes ...Write) error {
	return engine.Restore(r, dataDir, func(dir string) error {
		s, err := Open(Options{Dir: dir, fromBackup: true})
		if err != nil {
			return err
		}
		s.post(true, func(tx *txn) { tx.set(restoredKey(), nil) })
		return errors.Join(s.Save(writes...), s.Close())
	})
}
