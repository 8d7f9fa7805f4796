package doctor

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

func clockError() (time.Duration, error) { return 0, errors.New("only Linux says") }

func describe(stat *unix.Statfs_t) (kind string, blockSize int64) {
	if unix.ByteSliceToString(stat.Fstypename[:]) == "tmpfs" {
		kind = "tmpfs"
	}
	return kind, int64(stat.Bsize)
}
