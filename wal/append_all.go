package wal

// Entry is a request with the terms on which it is taken in.
type Entry struct {
	Request   *Request
	Admission Admission
}

// AppendAll is Append for several requests, which get their IDs in the given order
// and share one fsync. After an error, only some first ones may have been stored.
func (s *Store) AppendAll(entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	buffer := compressBuffers.Get().(*[]byte)
	var lastChunks []byte // end to end
	ends := make([]int, len(entries))
	for i, e := range entries {
		r := e.Request
		if err := s.Admits(r); err != nil {
			return err
		}
		r.BodySize, r.bodyKey = len(r.Body), ID{}
		last, err := s.stageBody(r, buffer)
		if err != nil {
			return err
		}
		lastChunks = append(lastChunks, last...)
		ends[i] = len(lastChunks)
	}
	compressBuffers.Put(buffer)
	return s.Apply(func(tx *Tx) error {
		start := 0
		for i, e := range entries {
			if err := tx.append(e.Request, lastChunks[start:ends[i]], e.Admission); err != nil {
				return err
			}
			start = ends[i]
		}
		return nil
	})
}
