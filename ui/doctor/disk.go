package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"holdfast/internal/finding"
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

// withDataDir gives a check the data folder or, before the first start, the folder that will hold it.
func (e *exam) withDataDir(run func(dir string) finding.Finding) func(context.Context) []finding.Finding {
	return func(context.Context) []finding.Finding {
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

func cannotLook(err error) finding.Finding {
	if errors.Is(err, fs.ErrPermission) {
		return finding.Unknown.Saying("%v", err).Advise("Run this with sudo, or as the user that runs the server.")
	}
	return finding.Fail.Saying("%v", err).
		Advise("Check that data_dir is a folder on a mounted, writable disk with room, " +
			"and look for disk errors in `dmesg`.")
}

func (e *exam) durability(dir string) finding.Finding {
	disk, err := e.fileSystem(dir)
	switch {
	case err != nil:
		return cannotLook(err)
	case disk.kind == "overlay":
		return finding.Warn.Saying(
			"%s is on an overlay, which goes with its container or, on a read-only Pi, at a reboot", dir).
			Advise("Mount a volume or a disk there.")
	case disk.kind != "":
		return finding.Fail.Saying("%s is on %s, which is memory: a reboot loses every acknowledged event", dir,
			disk.kind).
			Advise("Stop Holdfast, move the folder to a disk, and set data_dir.")
	}
	return finding.OK.Saying("%s is not on tmpfs, ramfs or an overlay", dir)
}

func (e *exam) fsync(dir string) finding.Finding {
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
	f := finding.OK.Saying("usually takes %s, and %s at worst of %d", usual, times[len(times)-1], len(times))
	if usual >= slowFsync {
		f.Result = finding.Warn
		if usual >= unusableFsync {
			f.Result = finding.Fail
		}
		f = f.Advise("Every answer waits for one, and providers give up after a few seconds. " +
			"Move data_dir to an SSD, or find what else keeps the disk busy.")
	}
	return f
}

func (e *exam) space(dir string) finding.Finding {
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
	f := finding.OK.Saying("%s used, %s free, and room for %s before %s", phrase.Size(room.Used),
		phrase.Size(room.Free), phrase.Size(room.Headroom), limit)
	if room.Low {
		f.Result = finding.Warn
		if room.Full {
			f.Result = finding.Fail
		}
		f = f.Advise("%s Or deliver or discard what `holdfast status` shows as "+
			"pending, dead, unrouted or conflicting. With no room, requests get 503.", remedy)
	}
	return f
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

// damage tells of what a healing or a repair has set aside, which outlasts its trouble and needs no server.
func (e *exam) damage(context.Context) []finding.Finding {
	kept := wal.KeptAside(e.Config.DataDir)
	if e.Config.DataDir == "" || len(kept) == 0 {
		return nil
	}
	return one(finding.Warn.Saying("this store has been damaged; what was replaced is in %s", strings.Join(kept, ", ")).
		Advise("Check the disk (`dmesg`, `smartctl`), and replace an SD card. Then delete those folders: " +
			"they hold payloads."))
}
