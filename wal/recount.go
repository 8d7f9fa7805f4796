package wal

import (
	"maps"

	"holdfast/internal/event"
	"holdfast/wal/internal/engine"
)

// recount counts a snapshot of the log, away from the writer, and corrects each
// count by as much as it was wrong then. Changes since then stay counted.
func (b *rebuilding) recount() error {
	s := b.store
	var view engine.Reader
	var release func()
	var stored map[bucket]int64
	var refusal error
	err := s.apply(func(tx *txn) error {
		tx.after(func() {
			stored = s.counts()
			view, release, refusal = s.engine.Snapshot()
		})
		return nil
	})
	if err == nil {
		err = refusal
	}
	if err != nil {
		return err
	}
	corrections, err := s.countLog(reader{from: view})
	if release(); err != nil {
		return err
	}
	for bucket, n := range stored {
		if corrections[bucket] -= n; bucket.Class > jobOpen && bucket.Class <= jobSkipped {
			// the log does not tell how a job's deliveries ended
			delete(corrections, bucket)
		}
	}
	return s.apply(func(tx *txn) error {
		for bucket, n := range corrections {
			tx.add(bucket, n)
		}
		for bucket := range s.tallies.working { // one that is right in memory may be lost on the disk
			s.tallies.change(bucket).floor = event.DeliveryID{}
		}
		b.noteShortfall(corrections)
		return tx.putLoss(&b.loss)
	})
}

func (s *Store) countLog(view reader) (map[bucket]int64, error) {
	counts := map[bucket]int64{}
	add := func(b bucket, n int64) {
		if _, known := counts[b]; !known {
			b = b.detached()
		}
		counts[b] += n
	}
	for r, err := range view.Requests(Span{}) {
		if err != nil {
			return nil, err
		}
		if s.engine.Closing() {
			return nil, engine.ErrClosed
		}
		add(requestBucket(r), 1)
		if r.State == event.Rejected {
			add(bucket{Class: quarantineBytes, Name: r.Source}, QuarantineCost(r))
		}
		unrouted, err := view.Unrouted(r)
		if err != nil {
			return nil, err
		} else if unrouted {
			add(unroutedBucket(r), 1)
		}
		deliveries, err := view.Deliveries(r)
		if err != nil {
			return nil, err
		}
		backlogOf(r, unrouted, deliveries, add)
		for i := range deliveries {
			d := &deliveries[i]
			if add(bucketOf(d), 1); d.State == event.Pending && d.Job != "" {
				add(bucket{Class: jobOpen, Name: d.Job}, 1)
			}
		}
	}
	return counts, nil
}

// noteShortfall takes the requests that were counted and are not there as lost.
func (b *rebuilding) noteShortfall(corrections map[bucket]int64) {
	if b.loss.First.IsZero() && (!b.Repair || b.Touches(spaceCount)) {
		// no request was hit, so it is the counts that were wrong
		return
	}
	events, others := map[string]int64{}, int64(0)
	for bucket, n := range corrections {
		switch bucket.Class.requestState() {
		case 0:
		case event.Accepted, event.Conflicting:
			events[bucket.Name] -= n
		default:
			others -= n
		}
	}
	maps.DeleteFunc(events, func(_ string, n int64) bool { return n <= 0 })
	for source, n := range events {
		b.loss.Events += n
		events[source] += b.loss.Sources[source]
	}
	if b.loss.Sources == nil {
		b.loss.Sources = map[string]int64{}
	}
	maps.Copy(b.loss.Sources, events)
	b.loss.Others += max(others, 0)
}
