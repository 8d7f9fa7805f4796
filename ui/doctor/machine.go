package doctor

import (
	"context"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"holdfast/internal/finding"
)

type fileSystem struct {
	kind        string // "tmpfs", "ramfs", "overlay", or "" for any other
	free, total int64
}

func statFileSystem(dir string) (fileSystem, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return fileSystem{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	kind, blockSize := describe(&stat)
	return fileSystem{kind, int64(stat.Bavail) * blockSize, int64(stat.Blocks) * blockSize}, nil
}

// unsynchronised is where the kernel's estimate of its clock's error stops growing.
const unsynchronised = 16 * time.Second

func (e *exam) clock(context.Context) []finding.Finding {
	drift, err := e.clockError()
	switch {
	case err != nil:
		return one(finding.Unknown.Saying("cannot tell whether it is synchronised: %v", err).
			Advise("Check that the system sets its time from the network."))
	case drift >= unsynchronised:
		return one(finding.Warn.Saying(
			"not synchronised; once it is minutes out, signed timestamps are rejected as stale").
			Advise("Run `sudo timedatectl set-ntp true`, or install chrony. In a container, do so on the host."))
	}
	return one(finding.OK.Saying("synchronised, to within %s", drift.Round(time.Millisecond)))
}
