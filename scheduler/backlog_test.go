package scheduler

import (
	"testing"
	"time"

	"holdfast/wal"
)

// A slow lane whose deliveries keep failing takes in retries faster than it makes them.
func TestRetriesStayOnDiskWhileTheDueListIsFull(t *testing.T) {
	var l lane
	for range window {
		l.due.push(item{})
	}
	now := time.Unix(1e9, 0)
	for _, wait := range []time.Duration{0, time.Second} {
		if l.takeDue(wal.DueEntry{Micros: now.Add(wait).UnixMicro()}, now) {
			t.Errorf("an entry due in %v was taken into memory", wait)
		}
	}
}
