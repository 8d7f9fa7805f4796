package wal

import "math"

// Snapshot reads the store as Inspect has stopped it. It redacts nothing.
type Snapshot struct{ reader }

// Inspect calls look while the writer stands still and all is fsynced, so that records, totals and lists
// agree with one another. It is for audits: it holds up ingest, and look must not wait for a change.
func (s *Store) Inspect(look func(Snapshot) error) error {
	var lookErr error
	err := s.update(func(tx *txn) error {
		tx.after(func() {
			s.publishTickets()
			view := Snapshot{s.reader}
			view.redact = nil
			lookErr = look(view)
		})
		return nil
	})
	if err != nil {
		return err
	}
	return lookErr
}

// Due returns the whole of a destination's due index.
func (v Snapshot) Due(destination string) ([]IndexEntry, error) {
	all := newKey(spaceDue).name(destination)
	return v.readDue(destination, all, all.end(), false, math.MaxInt)
}
