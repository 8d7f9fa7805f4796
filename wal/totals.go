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

// JobTotals returns the counts of one job.
func (s *Store) JobTotals(id string) JobTotals { return s.totals(id).Jobs[id] }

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
func (t *SourceTotals) add(b Bucket, n int64) bool {
	switch b.Class {
	case RequestsAccepted:
		t.Accepted = n
	case RequestsDuplicate:
		t.Duplicate = n
	case RequestsHandshake:
		t.Handshake = n
	case RequestsRejected:
		t.Rejected = n
	case RequestsConflicting:
		t.Conflicting = n
	case RequestsUnrouted:
		t.Unrouted = n
	case QuarantineBytes:
		t.QuarantineBytes = n
	default:
		return false
	}
	return true
}

// add takes in a bucket's count, if the bucket is a destination's.
func (t *DestinationTotals) add(b Bucket, n int64) bool {
	switch b.Class {
	case DeliveriesQueued:
		t.Queued = n
	case DeliveriesWaiting:
		t.Waiting = n
	case DeliveriesHeld:
		t.Held, t.HeldByConnection = t.Held+n, with(t.HeldByConnection, b.Cause, n)
	case DeliveriesDead:
		t.Dead, t.DeadByCause = t.Dead+n, with(t.DeadByCause, b.Cause, n)
	case DeliveriesDelivered:
		t.Delivered = n
	case DeliveriesFiltered:
		t.Filtered = n
	case DeliveriesDiscarded:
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
func (t *JobTotals) add(b Bucket, n int64) bool {
	switch b.Class {
	case JobOpen:
		t.Open = n
	case JobDelivered:
		t.Delivered = n
	case JobFailed:
		t.Failed = n
	case JobSkipped:
		t.Skipped = n
	default:
		return false
	}
	return true
}

func (tx *Tx) jobTotals(id string) JobTotals {
	count := func(class Class) int64 { return tx.Count(Bucket{Class: class, Name: id}) }
	return JobTotals{count(JobOpen), count(JobDelivered), count(JobFailed), count(JobSkipped)}
}
