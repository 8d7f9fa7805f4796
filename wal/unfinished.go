package wal

import "github.com/cockroachdb/pebble/v2"

// Backlog is the room that a source's unfinished requests take.
type Backlog struct {
	// Bytes is exact unless its connections wait on different requests, and then it is too low.
	Bytes int64
	// Connection holds the most of it. It is "" if unrouted and conflicting requests do.
	Connection string
}

// Backlogs returns the backlog of each source that has one.
func (s *Store) Backlogs() map[string]Backlog {
	backlogs, undecided := map[string]Backlog{}, map[string]int64{}
	s.tallies.mu.Lock()
	defer s.tallies.mu.Unlock()
	for b, t := range s.tallies.committed {
		switch most := backlogs[b.Name]; {
		case b.Class != UnfinishedBytes || t.n < 0:
		case b.Cause == "":
			undecided[b.Name] = t.n
		case t.n > most.Bytes || t.n == most.Bytes && b.Cause < most.Connection: // connections share a request, so no sum
			backlogs[b.Name] = Backlog{t.n, b.Cause}
		}
	}
	for source, n := range undecided {
		b := backlogs[source]
		if n > b.Bytes {
			b.Connection = ""
		}
		b.Bytes += n
		backlogs[source] = b
	}
	return backlogs
}

// FinishedBytes estimates how much removing every finished request would free. It errs on the high side.
func (s *Store) FinishedBytes() (int64, error) {
	if !s.gate.enter() {
		return 0, errClosed
	}
	defer s.gate.leave()
	total := int64(s.db.Metrics().WAL.Size)
	for _, spaces := range [...]pebble.KeyRange{
		{Start: key{spaceAttempt}, End: key{spaceDelivery + 1}},
		{Start: key{spaceRequest}, End: key{spaceRequest + 1}},
		{Start: key{spaceOutput}, End: key{spaceOutput + 1}},
	} {
		size, err := s.db.EstimateDiskUsage(spaces.Start, spaces.End)
		if err != nil {
			return 0, err
		}
		total += int64(size)
	}
	for _, backlog := range s.Backlogs() {
		total -= backlog.Bytes
	}
	return max(total, 0), nil
}
