package scheduler

import "holdfast/wal"

// readSize is how many index entries are read at once.
const readSize = 512

// cursor is how far one of a destination's indexes has been brought into memory.
type cursor struct {
	next    wal.IndexEntry // entries from here on are on disk only,
	atEnd   bool           // unless there are none
	reading bool
	rewound bool // since the read under way began, which makes that void
}

// dueIndex is the start of the due index. The zero entry is that of the other.
var dueIndex = wal.IndexEntry{Scheduled: true}

func (c *cursor) wantsRead() bool { return !c.atEnd && !c.reading }

// passed reports whether no read is going to find e.
func (c *cursor) passed(e wal.IndexEntry) bool { return c.atEnd || e.Compare(c.next) < 0 }

// rewind makes sure that a later read finds e.
func (c *cursor) rewind(e wal.IndexEntry) {
	if c.passed(e) {
		c.next, c.atEnd, c.rewound = e, false, true
	}
}

// beginRead returns the scan to make. It is followed by endRead or, if it fails, by clearing reading.
func (c *cursor) beginRead() wal.Scan {
	c.reading, c.rewound = true, false
	return wal.Scan{From: c.next, Limit: readSize}
}

// endRead moves past entries for as long as take accepts them.
func (c *cursor) endRead(entries []wal.IndexEntry, take func(wal.IndexEntry) bool) {
	if c.reading = false; c.rewound {
		return
	}
	for _, e := range entries {
		if c.next = e; !take(e) {
			return
		}
		c.next = e.Next()
	}
	c.atEnd = len(entries) < readSize
}
