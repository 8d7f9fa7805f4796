package wal

// QuarantineCost is what a rejected request counts against its source's limit. One that is not stored yet needs its BodySize.
func (r *Request) QuarantineCost() int64 { return r.quarantineCost() }

// RemoveRejected removes rejected requests, and passes over those that have gone already.
func (s *Store) RemoveRejected(ids []ID) error {
	const perGroup = 1024
	for ; len(ids) > 0; ids = ids[min(len(ids), perGroup):] {
		group := ids[:min(len(ids), perGroup)]
		err := s.Apply(func(tx *Tx) error {
			for _, id := range group {
				if r, err := tx.Request(id); err == nil && r.State == Rejected {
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
