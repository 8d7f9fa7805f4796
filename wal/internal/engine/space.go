package engine

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"holdfast/internal/clock"

	"github.com/cockroachdb/pebble/v2"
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
func (e *Engine) Usage() (Usage, error) {
	e.sizes.mu.Lock()
	defer e.sizes.mu.Unlock()
	var u Usage
	known := make(map[string]int64, len(e.sizes.known))
	if err := e.measure(e.Dir, false, &u, known); err != nil {
		return u, err
	}
	e.sizes.known = known
	disk, err := e.FS.GetDiskUsage(e.Dir)
	if err != nil && !errors.Is(err, vfs.ErrUnsupported) {
		return u, err
	}
	u.Free, u.Total = int64(disk.AvailBytes), int64(disk.TotalBytes)
	return u, nil
}

func (e *Engine) measure(dir string, inBackup bool, u *Usage, known map[string]int64) error {
	names, err := e.FS.List(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		path := e.FS.PathJoin(dir, name)
		if size, ok := e.sizes.known[path]; ok {
			u.Used, known[path] = u.Used+size, size
			continue
		}
		info, err := e.FS.Stat(path)
		if err != nil {
			continue // deleted since the listing, or not ours to see
		}
		if setAside(name) {
			continue
		}
		if info.IsDir() {
			err := e.measure(path, inBackup || name == backupFolder, u, known)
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

// SizeOf estimates how much the tables hold of some ranges of keys.
func (e *Engine) SizeOf(ranges ...Range) (total int64, err error) {
	err = e.withDB(func(db *pebble.DB) error {
		for _, r := range ranges {
			// Not EstimateDiskUsage, whose cache races with Pebble's choice of compactions.
			levels, err := db.SSTables(pebble.WithKeyRangeFilter(r.Start, r.End), pebble.WithApproximateSpanBytes())
			if err != nil {
				return err
			}
			for _, table := range slices.Concat(levels...) {
				total += int64(table.ApproximateSpanBytes)
			}
		}
		return nil
	})
	return total, err
}

func (e *Engine) hasRoomToFlush() bool {
	disk, err := e.FS.GetDiskUsage(e.Dir)
	return err != nil || disk.TotalBytes == 0 || disk.AvailBytes >= memTables*e.pebble.MemTableSize
}

// growth tells one listener when a number of bytes has been written.
type growth struct {
	left    atomic.Int64
	reached clock.Signal
}

func (g *growth) wrote(n int64) {
	if left := g.left.Add(-n); left <= 0 && left+n > 0 {
		g.reached.Send()
	}
}

// AfterWriting returns a channel that receives once the engine has written n
// more bytes, or after WantRoom. Each call replaces the one before.
func (e *Engine) AfterWriting(n int64) <-chan struct{} {
	e.growth.left.Store(n)
	return e.growth.reached
}

// WantRoom says that something could not be stored for lack of it.
func (e *Engine) WantRoom() { e.growth.reached.Send() }
