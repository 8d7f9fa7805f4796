package replay

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/wire"
)

// How much of the latest previews is remembered: at most 8 MiB.
const (
	keptCounts = 256
	keptMarks  = 1 << 20
)

// count is what one preview selected. A submission with its as_of takes nothing else.
type count struct {
	digest  string
	asOf    time.Time
	counted string
	marks   []uint64          // sorted
	leads   map[string]string // each connection's destination
}

// mark stands for u as it was shown, in any process. It differs once u would go elsewhere,
// has been delivered since, or has another risk.
func (u *unit) mark() uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s %q %q %d %t", u.Op, u.ID, u.Connection, u.Destination, u.Sent, u.Risky))
	return binary.BigEndian.Uint64(sum[:])
}

// tally is the sum of a selection's marks, and so the same in any order.
type tally uint64

func (t tally) String() string { return fmt.Sprintf("%016x", uint64(t)) }

func (c *count) add(u *unit) {
	if len(c.marks) <= keptMarks {
		c.marks = append(c.marks, u.mark())
	}
	if u.Op == opReplay {
		c.leads[u.Connection] = u.Destination
	}
}

func (c *count) has(u unit, sent int, risky bool) bool {
	u.Sent, u.Risky = sent, risky
	_, found := slices.BinarySearch(c.marks, u.mark())
	return found
}

// admit says why u is not as it was counted. One that has only become safe is.
func (c *count) admit(u *unit) error {
	switch counted, known := c.leads[u.Connection]; {
	case c.has(*u, u.Sent, u.Risky), c.has(*u, u.Sent, true):
		return nil
	case known && counted != u.Destination:
		return skipElsewhere
	case c.has(*u, 0, false) && u.Risky:
		return skipUnsafe
	case c.has(*u, 0, true):
		return skipChanged
	}
	return skipUncounted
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

func (cs *counts) find(digest string, asOf time.Time, counted string) *count {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.kept {
		if c.digest == digest && c.asOf.Equal(asOf) && (counted == "" || counted == c.counted) {
			return c
		}
	}
	return nil
}

// admit says why u is no part of the count that the submission confirms, if it confirms one.
func (s *selection) admit(u *unit) error {
	switch {
	case s.confirmed != nil:
		return s.confirmed.admit(u)
	case s.AsOf.IsZero(), !u.ChangedAt.After(s.AsOf):
		return nil
	case u.State == event.Pending && u.Job == "": // it has waited ever since it arrived
		return nil
	}
	return skipUncounted
}

// checkCount refuses a confirmation that is void. Once the count is forgotten, its digest can tell that something
// differs but not what, so nothing may.
func (s *selection) checkCount() error {
	switch {
	case s.Counted == "":
	case s.preview.Selected == 0 && len(s.preview.LeftOut) > 0:
		return wire.Errorf(wire.CodeNothingToDo, "nothing of what was counted is left to %s: %s", s.Kind, s.reasons())
	case s.confirmed == nil && s.tally.String() != s.Counted:
		return wire.Errorf(wire.CodeConflict,
			"what there is to %s, where it goes or how safe that is has changed since the count; nothing was done, so count again", s.Kind)
	}
	return nil
}

func (s *selection) reasons() string {
	return strings.Join(slices.Sorted(maps.Keys(s.preview.LeftOut)), "; ")
}
