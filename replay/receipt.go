package replay

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/wire"
)

// How much of the latest previews is remembered: at most 8 MiB.
const (
	keptReceipts = 256
	keptMarks    = 1 << 20
)

// receipt is what one preview selected. A submission with its as_of takes nothing else.
type receipt struct {
	digest   string
	asOf     time.Time
	checksum checksum
	marks    []checksum        // sorted
	leads    map[string]string // each connection's destination
}

// checksum is a sum of marks, and so the same in any order.
type checksum uint64

func (c checksum) String() string { return fmt.Sprintf("%016x", uint64(c)) }

// mark stands for c as it was shown, in any process. It differs once c would go elsewhere,
// has been delivered since, or has another risk.
func (c *choice) mark() checksum { return c.markWith(c.Sent, c.risky) }

func (c *choice) markWith(sent int, risky bool) checksum {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s %q %q %d %t", c.Op, c.ID, c.Connection, c.Destination, sent, risky))
	return checksum(binary.BigEndian.Uint64(sum[:]))
}

func (r *receipt) add(c *choice) {
	mark := c.mark()
	if r.checksum += mark; len(r.marks) <= keptMarks {
		r.marks = append(r.marks, mark)
	}
	if c.Op == event.OpReplay {
		r.leads[c.Connection] = c.Destination
	}
}

// check says why c is not as it was counted. One that has only become safe is.
func (r *receipt) check(c *choice) event.Skip {
	has := func(sent int, risky bool) bool {
		_, found := slices.BinarySearch(r.marks, c.markWith(sent, risky))
		return found
	}
	switch counted, known := r.leads[c.Connection]; {
	case has(c.Sent, c.risky), has(c.Sent, true):
		return ""
	case known && counted != c.Destination:
		return event.SkipElsewhere
	case has(0, false) && c.risky:
		return event.SkipUnsafe
	case has(0, true):
		return event.SkipChanged
	}
	return skipUncounted
}

// receipts are kept in memory, since a preview writes nothing.
type receipts struct {
	mu    sync.Mutex
	kept  []*receipt // oldest first
	marks int
}

// add returns the as_of that names r, which no other receipt has.
func (rs *receipts) add(r *receipt) time.Time {
	if len(r.marks) == 0 || len(r.marks) > keptMarks {
		return r.asOf
	}
	slices.Sort(r.marks)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for slices.ContainsFunc(rs.kept, func(other *receipt) bool { return other.asOf.Equal(r.asOf) }) {
		r.asOf = r.asOf.Add(time.Nanosecond)
	}
	rs.kept, rs.marks = append(rs.kept, r), rs.marks+len(r.marks)
	for len(rs.kept) > keptReceipts || rs.marks > keptMarks {
		rs.marks -= len(rs.kept[0].marks)
		rs.kept = slices.Delete(rs.kept, 0, 1)
	}
	return r.asOf
}

func (rs *receipts) find(digest string, asOf time.Time, counted string) *receipt {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.kept {
		if r.digest == digest && r.asOf.Equal(asOf) && (counted == "" || counted == r.checksum.String()) {
			return r
		}
	}
	return nil
}

// checkCounted says why c is no part of the count that the submission confirms, if it confirms one.
func (s *selection) checkCounted(c *choice) event.Skip {
	switch {
	case s.confirmed != nil:
		return s.confirmed.check(c)
	case s.AsOf.IsZero(), !c.changedAt.After(s.AsOf):
		return ""
	case c.State == event.Pending && c.Job == "": // it has waited ever since it arrived
		return ""
	}
	return skipUncounted
}

// checkCount refuses a confirmation that is void. Once the receipt is forgotten,
// the checksum can tell that something differs but not what, so nothing may.
func (s *selection) checkCount() error {
	switch {
	case s.Counted == "":
	case s.count.Selected == 0 && len(s.count.LeftOut) > 0:
		return wire.Errorf(wire.CodeNothingToDo,
			"nothing of what was counted is left to %s: %s", s.Kind, strings.Join(s.reasons(), "; "))
	case s.confirmed == nil && s.checksum.String() != s.Counted:
		return wire.Errorf(wire.CodeConflict,
			"what there is to %s, where it goes or how safe that is has changed since the count; "+
				"nothing was done, so count again", s.Kind)
	}
	return nil
}
