package query

import "time"

// Start is Since as it was read.
func (f *Filter) Start() time.Time { return f.since }
