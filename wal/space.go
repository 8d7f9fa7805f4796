package wal

import (
	"errors"
	"io/fs"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	tableSuffix = ".sst"
	logSuffix   = ".log"
)

// Usage is the space that the data folder takes and has, in bytes.
type Usage struct {
	Used int64
	// Backup is the part of Used that running backups alone hold.
	Backup int64
	// Free and Total are the file system's. Both are 0 if it does not tell.
	Free, Total int64
}

// tableSizes spares a large store the reading of thousands of sizes that cannot change.
type tableSizes struct {
	mu    sync.Mutex
	known map[string]int64
}

// Usage measures the data folder and its file system.
func (s *Store) Usage() (Usage, error) {
	s.sizes.mu.Lock()
	defer s.sizes.mu.Unlock()
	var u Usage
	known := make(map[string]int64, len(s.sizes.known))
	if err := s.measure(s.dir, false, &u, known); err != nil {
		return u, err
	}
	s.sizes.known = known
	disk, err := s.fs.GetDiskUsage(s.dir)
	if err != nil && !errors.Is(err, vfs.ErrUnsupported) {
		return u, err
	}
	u.Free, u.Total = int64(disk.AvailBytes), int64(disk.TotalBytes)
	return u, nil
}

func (s *Store) measure(dir string, inBackup bool, u *Usage, known map[string]int64) error {
	names, err := s.fs.List(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		path := s.fs.PathJoin(dir, name)
		if size, ok := s.sizes.known[path]; ok {
			u.Used, known[path] = u.Used+size, size
			continue
		}
		info, err := s.fs.Stat(path)
		if err != nil {
			continue // deleted since the listing, or not ours to see
		}
		if setAside(name) {
			continue
		}
		if info.IsDir() {
			err := s.measure(path, inBackup || name == backupFolder, u, known)
			if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
				return err
			}
			continue
		}
		size, shared := info.Size(), false
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			size, shared = max(size, stat.Blocks*512), stat.Nlink > 1 // WALs are preallocated
		}
		switch {
		case inBackup && shared:
			continue
		case inBackup:
			u.Backup += size
		case strings.HasSuffix(name, tableSuffix) && time.Since(info.ModTime()) > time.Hour:
			known[path] = size
		}
		u.Used += size
	}
	return nil
}
