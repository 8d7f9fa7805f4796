package doctor

import (
	"time"

	"golang.org/x/sys/unix"
)

// clockError is the kernel's bound on how wrong its clock is. Unlike the STA_UNSYNC
// flag, which some time daemons set to spare the hardware clock, all of them keep it true.
func clockError() (time.Duration, error) {
	var state unix.Timex // with no Modes, the call changes nothing
	_, err := unix.Adjtimex(&state)
	return time.Duration(state.Maxerror) * time.Microsecond, err
}

func describe(stat *unix.Statfs_t) (kind string, blockSize int64) {
	kinds := map[uint32]string{
		unix.TMPFS_MAGIC: "tmpfs", unix.RAMFS_MAGIC: "ramfs", unix.OVERLAYFS_SUPER_MAGIC: "overlay",
	}
	return kinds[uint32(stat.Type)], int64(stat.Frsize) //nolint:unconvert // it is an int32 on ARM
}
