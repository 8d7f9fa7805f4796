package monitor_test

import (
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/ui/monitor"
	"holdfast/wal"
)

func TestLossIsToldWithoutFalseComfort(t *testing.T) {
	at := time.Date(2027, 1, 4, 16, 46, 10, 0, time.UTC)
	id := event.FirstID(at)
	for want, text := range map[string]string{
		"after the newest that is left (4 Jan 16:46 UTC)": monitor.Describe(&wal.Loss{OpenEnd: true, End: at}),
		"if any events arrived, they are gone":            monitor.Describe(&wal.Loss{OpenEnd: true}),
		"at least 2 events":                               monitor.Describe(&wal.Loss{OpenEnd: true, Events: 2}),
		"may be lost; their number is not known":          monitor.Describe(&wal.Loss{AtLeast: true, First: id}),
		"decisions may have been undone":                  monitor.DescribeShrinkage(wal.Shrinkage{}),
		"Dedupe keys may be gone":                         monitor.Describe(&wal.Loss{Keys: true, AtLeast: true}),
		"from 4 Jan 16:46 UTC to 4 Jan 16:47 UTC":         monitor.Describe(&wal.Loss{Events: 1, From: at, To: at.Add(time.Second)}),
		"arrived on 4 Jan 16:46 UTC":                      monitor.DescribeShrinkage(wal.Shrinkage{Events: 1, From: at, To: at.Add(time.Second)}),
		"`witness` could not be read":                     monitor.DescribeShrinkage(wal.Shrinkage{Unchecked: true}),
		".log file was empty":                             monitor.DescribeShrinkage(wal.Shrinkage{EmptyLog: true, From: at}),
	} {
		if !strings.Contains(text, want) || strings.Contains(text, "No event was lost") {
			t.Errorf("%q does not say %q", text, want)
		}
	}
}
