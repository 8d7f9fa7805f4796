package route

import "time"

// protocol changes with the messages, which cross as gob. Where the binary is
// found by its path, a process that starts after an upgrade is of another version.
const protocol = 3

// job asks a jq process to run one rule on some requests.
type job struct {
	Spec  Spec
	Items []item
	// Each item's limits.
	ProcessorTime, WallTime time.Duration
	Memory                  int64
	// Traced has the process report before each expression, so that its sudden end can be placed.
	Traced bool
}

// item is an Input without what the rule does not read.
type item struct {
	Input    Input
	TooLarge bool // the body was over the limit as sent, and is left out
}

// reply is a jq process's message. Its first holds only Protocol.
type reply struct {
	Protocol int
	Setting  string    // that a traced job has come to; more follows
	Outcomes []Outcome // of the job's next items
	Overrun  *overrun  // of the item after those; the process has ended
}

// overrun is an item that was stopped at a limit.
type overrun struct {
	Setting string
	Limit   limit
	Spent   time.Duration // of processor time
}

// limit is what an item can run out of.
type limit uint8

const (
	ofProcessorTime limit = iota
	ofWallTime            // with processor time to spare, so the machine is to blame
	ofMemory
)
