package wal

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

func (s *Store) ballastSlice(n int) string {
	return s.fs.PathJoin(s.dir, ballastFolder, strconv.Itoa(n))
}

// FillBallast makes up what the ballast lacks, using no more than spare bytes.
func (s *Store) FillBallast(spare int64) error {
	s.sweep.mu.Lock()
	defer s.sweep.mu.Unlock()
	size := s.memTableSize / slicesPerMemTable
	var filler []byte
	for n := 0; n < ballastSlices && spare >= size; n++ {
		if info, err := s.fs.Stat(s.ballastSlice(n)); err == nil && info.Size() == size {
			continue
		}
		if filler == nil {
			filler = randomBytes(int(size)) // which no file system can compress
			if err := s.fs.MkdirAll(s.fs.PathJoin(s.dir, ballastFolder), 0o700); err != nil {
				return err
			}
		}
		f, err := s.fs.Create(s.ballastSlice(n), vfs.WriteCategoryUnspecified)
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

// retryWrite reports whether a write that failed with err should be tried
// again. If the disk is full it first frees ballast or, failing that, pauses.
func (s *Store) retryWrite(err error, vital bool) bool {
	if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
		return false
	}
	s.growth.notify()
	if !vital {
		time.Sleep(fullDiskPause) // Pebble would start over at once
		return false
	}
	keep, starting := startingSlices, !s.started.Load()
	if starting {
		keep = 0
	}
	for n := ballastSlices - 1; n >= keep; n-- {
		if s.fs.Remove(s.ballastSlice(n)) == nil {
			return true
		}
	}
	if starting || s.closing.Load() {
		s.halt(fmt.Errorf("the disk is full: free %d MiB on it, but delete nothing in %s", 1+memTables*s.memTableSize>>20, s.storeDir()))
	}
	s.fullDiskLog.Do(func() {
		s.log.Error("the disk is full and the ballast is spent: all writes wait until space is freed", "folder", s.dir)
	})
	time.Sleep(fullDiskPause)
	return true
}
