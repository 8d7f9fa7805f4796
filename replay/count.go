package replay

import (
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"holdfast/wal"
)

// How much of the latest previews is remembered: at most 8 MiB.
const (
	keptCounts = 256
	keptMarks  = 1 << 20
)

// count is what one preview selected. A submission with its as_of takes nothing else.
type count struct {
	digest string
	asOf   time.Time
	marks  []uint64 // sorted
}

var markSeed = maphash.MakeSeed()

// mark stands for u as it was shown. It differs once u would go elsewhere or has been delivered since.
func (u *unit) mark(risky bool) uint64 {
	return maphash.Comparable(markSeed, unit{
		Op: u.Op, ID: u.ID, Connection: u.Connection, Destination: u.Destination, Sent: u.Sent, Risky: risky,
	})
}

// holds is false for a unit that was counted as safe and no longer is.
func (c *count) holds(u *unit) bool {
	_, asItIs := slices.BinarySearch(c.marks, u.mark(u.Risky))
	_, withWarning := slices.BinarySearch(c.marks, u.mark(true))
	return asItIs || withWarning
}

// counts are kept in memory, since a preview writes nothing.
type counts struct {
	mu    sync.Mutex
	kept  []*count // oldest first
	marks int
}

// add returns the as_of that names c, which no other count has.
func (cs *counts) add(c *count) time.Time {
	if len(c.marks) == 0 || len(c.marks) > keptMarks {
		return c.asOf
	}
	slices.Sort(c.marks)
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for slices.ContainsFunc(cs.kept, func(other *count) bool { return other.asOf.Equal(c.asOf) }) {
		c.asOf = c.asOf.Add(time.Nanosecond)
	}
	cs.kept, cs.marks = append(cs.kept, c), cs.marks+len(c.marks)
	for len(cs.kept) > keptCounts || cs.marks > keptMarks {
		cs.marks -= len(cs.kept[0].marks)
		cs.kept = slices.Delete(cs.kept, 0, 1)
	}
	return c.asOf
}

func (cs *counts) find(digest string, asOf time.Time) *count {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.kept {
		if c.digest == digest && c.asOf.Equal(asOf) {
			return c
		}
	}
	return nil
}

// counted reports whether u was part of the count that the submission confirms, if it confirms one.
func (s *selection) counted(u *unit) bool {
	switch {
	case s.AsOf.IsZero():
		return true
	case s.confirmed != nil:
		return s.confirmed.holds(u)
	}
	// The count is forgotten, so go by the time. One that has waited ever since it arrived was waiting then too.
	return !u.ChangedAt.After(s.AsOf) || u.State == wal.Pending && u.Job == ""
}
