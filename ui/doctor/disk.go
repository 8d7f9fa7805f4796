package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"holdfast/internal/phrase"
	"holdfast/wal"
	"holdfast/wal/upkeep"
)

const (
	fsyncSamples = 15
	fsyncBudget  = 2 * time.Second
	slowFsync    = 100 * time.Millisecond
	// An answer may wait for two fsyncs, and the least patient providers give it three seconds.
	unusableFsync = time.Second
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

// withDataDir gives a check the data folder or, before the first start, the folder that will hold it.
func (e *exam) withDataDir(run func(dir string) Finding) func(context.Context) []Finding {
	return func(context.Context) []Finding {
		if e.Config.DataDir == "" {
			return e.lacking("data_dir")
		}
		dir := e.Config.DataDir
		for {
			if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
				return one(run(dir))
			}
			dir = filepath.Dir(dir)
		}
	}
}

func cannotLook(err error) Finding {
	if errors.Is(err, fs.ErrPermission) {
		return unknown("%v", err).fix("Run this with sudo, or as the user that runs the server.")
	}
	return fail("%v", err).fix("Check that data_dir is a folder on a mounted, writable disk with room, and look for disk errors in `dmesg`.")
}

func (e *exam) durability(dir string) Finding {
	disk, err := e.fileSystem(dir)
	switch {
	case err != nil:
		return cannotLook(err)
	case disk.kind == "overlay":
		return warn("%s is on an overlay, which goes with its container or, on a read-only Pi, at a reboot", dir).
			fix("Mount a volume or a disk there.")
	case disk.kind != "":
		return fail("%s is on %s, which is memory: a reboot loses every acknowledged event", dir, disk.kind).
			fix("Stop Holdfast, move the folder to a disk, and set data_dir.")
	}
	return ok("%s is not on tmpfs, ramfs or an overlay", dir)
}

func (e *exam) fsync(dir string) Finding {
	file, err := os.CreateTemp(dir, ".doctor-*")
	if err != nil {
		return cannotLook(err)
	}
	defer file.Close()
	// Unlinked at once, it is never left behind.
	if err := os.Remove(file.Name()); err != nil {
		return cannotLook(err)
	}
	block := make([]byte, 4<<10)
	rand.Read(block)
	var times []time.Duration
	for began := e.now(); len(times) < fsyncSamples && (times == nil || e.now().Sub(began) < fsyncBudget); {
		start := e.now()
		_, err := file.Write(block)
		if err = errors.Join(err, file.Sync()); err != nil {
			return cannotLook(err)
		}
		times = append(times, e.now().Sub(start).Round(10*time.Microsecond))
	}
	slices.Sort(times)
	usual := times[len(times)/2]
	finding := ok("usually takes %s, and %s at worst of %d", usual, times[len(times)-1], len(times))
	if usual >= slowFsync {
		finding.Result = Warn
		if usual >= unusableFsync {
			finding.Result = Fail
		}
		finding = finding.fix("Every answer waits for one, and providers give up after a few seconds. Move data_dir to an SSD, or find what else keeps the disk busy.")
	}
	return finding
}

func (e *exam) space(dir string) Finding {
	disk, err := e.fileSystem(dir)
	if err != nil {
		return cannotLook(err)
	}
	usage := wal.Usage{Free: disk.free, Total: disk.total}
	err = walk(e.Config.DataDir, func(_ string, info fs.FileInfo) error {
		usage.Used += info.Size()
		return nil
	})
	if err != nil {
		return cannotLook(err)
	}
	room := upkeep.Assess(usage, e.Config.Storage)
	limit, remedy := "the reserve of "+phrase.Size(room.Reserve), "Free space on that disk, or enlarge it."
	if room.MaxSize > 0 && room.MaxSize-room.Used < room.Free-room.Reserve {
		limit, remedy = "max_size", "Raise storage.max_size."
	}
	finding := ok("%s used, %s free, and room for %s before %s", phrase.Size(room.Used), phrase.Size(room.Free), phrase.Size(room.Headroom), limit)
	if room.Low {
		finding.Result = Warn
		if room.Full {
			finding.Result = Fail
		}
		finding = finding.fix("%s Or deliver or discard what `holdfast status` shows as pending, dead, unrouted or conflicting. With no room, requests get 503.", remedy)
	}
	return finding
}

// walk visits what is in a folder that a server may be changing, or may not have made yet.
func walk(dir string, visit func(path string, info fs.FileInfo) error) error {
	// The slash follows a data folder that is a link.
	return filepath.Walk(dir+"/", func(path string, info fs.FileInfo, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist), info != nil && info.Name() == "lost+found":
			return nil
		case err != nil:
			return err
		}
		return visit(path, info)
	})
}
