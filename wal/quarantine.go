package wal

import "holdfast/internal/event"

// RemoveRejected removes rejected requests, and passes over those that have gone already.
func (s *Store) RemoveRejected(ids []event.ID) error {
	const perGroup = 1024
	for ; len(ids) > 0; ids = ids[min(len(ids), perGroup):] {
		group := ids[:min(len(ids), perGroup)]
		err := s.Apply(func(tx *Tx) error {
			for _, id := range group {
				if r, err := tx.Request(id); err == nil && r.State == event.Rejected {
					tx.removeRequest(r, nil)
				} else if unlessNotFound(err) != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
