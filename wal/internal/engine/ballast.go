package engine

import (
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// The ballast is space held back for the day that something else fills the
// disk. It is let go a slice at a time, as writes need it, so that whatever
// filled the disk cannot take it all.
const (
	ballastFolder     = "ballast"
	slicesPerMemTable = 4
	ballastSlices     = 6 * slicesPerMemTable
	// startingSlices are left for the next start, which must flush the WALs.
	startingSlices = 2 * slicesPerMemTable

	// fullDiskPause paces real I/O, so it runs on the real clock.
	fullDiskPause = 200 * time.Millisecond
)

func (e *Engine) ballastSlice(n int) string {
	return e.path(ballastFolder, strconv.Itoa(n))
}

// FillBallast makes up what the ballast lacks, using no more than spare bytes.
func (e *Engine) FillBallast(spare int64) error {
	e.Upkeep.Lock()
	defer e.Upkeep.Unlock()
	size := e.MemTableSize() / slicesPerMemTable
	var filler []byte
	for n := 0; n < ballastSlices && spare >= size; n++ {
		if info, err := e.FS.Stat(e.ballastSlice(n)); err == nil && info.Size() == size {
			continue
		}
		if filler == nil {
			filler = RandomBytes(int(size)) // which no file system can compress
			if err := e.FS.MkdirAll(e.path(ballastFolder), 0o700); err != nil {
				return err
			}
		}
		f, err := e.FS.Create(e.ballastSlice(n), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		_, err = f.Write(filler)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
		spare -= size
	}
	return nil
}

func diskIsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// retryWrite reports whether a write that failed with err should be tried
// again. If the disk is full it first frees ballast or, failing that, pauses.
func (e *Engine) retryWrite(err error, vital bool) bool {
	if !diskIsFull(err) {
		return false
	}
	e.WantRoom()
	if !vital {
		time.Sleep(fullDiskPause) // Pebble would start over at once
		return false
	}
	keep, starting := startingSlices, !e.started.Load()
	if starting {
		keep = 0
	}
	for n := ballastSlices - 1; n >= keep; n-- {
		if e.FS.Remove(e.ballastSlice(n)) == nil {
			return true
		}
	}
	if starting || e.closing.Load() {
		e.halt(fmt.Errorf("the disk is full: free %d MiB on it, but delete nothing in %s",
			1+memTables*e.MemTableSize()>>20, e.storeDir()))
	}
	e.fullDiskLog.Do(func() {
		e.Log.Error("the disk is full and the ballast is spent: all writes wait until space is freed", "folder", e.Dir)
	})
	time.Sleep(fullDiskPause)
	return true
}
