package wal

import "holdfast/internal/event"

// Totals are the exact counts of what is stored, as of one moment.
// A name under which nothing is stored is left out.
type Totals struct {
	Sources      map[string]SourceTotals // by the name that a request arrived under
	Destinations map[string]DestinationTotals
	Jobs         map[string]JobTotals // the unfinished ones
}

// SourceTotals count a source's requests.
type SourceTotals struct {
	Accepted, Duplicate, Handshake, Rejected, Conflicting int64

	Unrouted        int64 // these are also among Accepted
	QuarantineBytes int64 // what the rejected ones take, by QuarantineCost
}

// ByState returns the counts under the names of the states, zeros included.
func (t SourceTotals) ByState() map[string]int64 {
	return map[string]int64{
		event.Accepted.String(): t.Accepted, event.Duplicate.String(): t.Duplicate,
		event.Handshake.String(): t.Handshake, event.Rejected.String(): t.Rejected,
		event.Conflicting.String(): t.Conflicting,
	}
}

// DestinationTotals count a destination's deliveries.
type DestinationTotals struct {
	Queued, Waiting, Held                int64 // Waiting is the scheduled and the blocked
	Delivered, Dead, Filtered, Discarded int64

	HeldByConnection, DeadByCause map[string]int64
}

// Pending is the sum of the stages.
func (t DestinationTotals) Pending() int64 { return t.Queued + t.Waiting + t.Held }

// ByState returns the counts under the names of the states, zeros included.
func (t DestinationTotals) ByState() map[string]int64 {
	return map[string]int64{
		event.Pending.String(): t.Pending(), event.Delivered.String(): t.Delivered, event.Dead.String(): t.Dead,
		event.Filtered.String(): t.Filtered, event.Discarded.String(): t.Discarded,
	}
}

// JobTotals count the deliveries that a job made pending. Each moves from Open to one of the others.
type JobTotals struct {
	Open, Delivered, Failed int64
	Skipped                 int64 // filtered, discarded, or taken over by another retry
}

// Totals returns the counts of every source, destination and job.
func (s *Store) Totals() Totals { return s.totals() }

// SourceTotals returns the counts of one source.
func (s *Store) SourceTotals(name string) SourceTotals { return s.totals(name).Sources[name] }

// DestinationTotals returns the counts of one destination.
func (s *Store) DestinationTotals(name string) DestinationTotals {
	return s.totals(name).Destinations[name]
}

func (s *Store) totals(names ...string) Totals {
	totals := Totals{map[string]SourceTotals{}, map[string]DestinationTotals{}, map[string]JobTotals{}}
	for b, n := range s.tallies.counts(names...) {
		if source := totals.Sources[b.Name]; source.add(b, n) {
			totals.Sources[b.Name] = source
		} else if destination := totals.Destinations[b.Name]; destination.add(b, n) {
			totals.Destinations[b.Name] = destination
		} else if job := totals.Jobs[b.Name]; job.add(b, n) {
			totals.Jobs[b.Name] = job
		}
	}
	return totals
}

// add takes in a bucket's count, if the bucket is a source's.
func (t *SourceTotals) add(b bucket, n int64) bool {
	switch b.Class {
	case requestsAccepted:
		t.Accepted = n
	case requestsDuplicate:
		t.Duplicate = n
	case requestsHandshake:
		t.Handshake = n
	case requestsRejected:
		t.Rejected = n
	case requestsConflicting:
		t.Conflicting = n
	case requestsUnrouted:
		t.Unrouted = n
	case quarantineBytes:
		t.QuarantineBytes = n
	default:
		return false
	}
	return true
}

// add takes in a bucket's count, if the bucket is a destination's.
func (t *DestinationTotals) add(b bucket, n int64) bool {
	switch b.Class {
	case deliveriesQueued:
		t.Queued = n
	case deliveriesWaiting:
		t.Waiting = n
	case deliveriesHeld:
		t.Held, t.HeldByConnection = t.Held+n, with(t.HeldByConnection, b.Cause, n)
	case deliveriesDead:
		t.Dead, t.DeadByCause = t.Dead+n, with(t.DeadByCause, b.Cause, n)
	case deliveriesDelivered:
		t.Delivered = n
	case deliveriesFiltered:
		t.Filtered = n
	case deliveriesDiscarded:
		t.Discarded = n
	default:
		return false
	}
	return true
}

func with(counts map[string]int64, name string, n int64) map[string]int64 {
	if counts == nil {
		counts = map[string]int64{}
	}
	counts[name] = n
	return counts
}

// add takes in a bucket's count, if the bucket is a job's.
func (t *JobTotals) add(b bucket, n int64) bool {
	switch b.Class {
	case jobOpen:
		t.Open = n
	case jobDelivered:
		t.Delivered = n
	case jobFailed:
		t.Failed = n
	case jobSkipped:
		t.Skipped = n
	default:
		return false
	}
	return true
}

func (tx *txn) jobTotals(id string) JobTotals {
	count := func(class bucketClass) int64 { return tx.count(bucket{Class: class, Name: id}) }
	return JobTotals{count(jobOpen), count(jobDelivered), count(jobFailed), count(jobSkipped)}
}
