package doctor

import (
	"context"
	"time"
)

// unsynchronised is where the kernel's estimate of its clock's error stops growing.
const unsynchronised = 16 * time.Second

func (e *exam) clock(context.Context) []Finding {
	drift, err := e.clockError()
	switch {
	case err != nil:
		return one(unknown("cannot tell whether it is synchronised: %v", err).fix("Check that the system sets its time from the network."))
	case drift >= unsynchronised:
		return one(warn("not synchronised; once it is minutes out, signed timestamps are rejected as stale").
			fix("Run `sudo timedatectl set-ntp true`, or install chrony. In a container, do so on the host."))
	}
	return one(ok("synchronised, to within %s", drift.Round(time.Millisecond)))
}
