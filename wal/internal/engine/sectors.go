package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"
)

// A read error may pass, so at first it costs nothing. A few sectors of a table are given up, and healed like
// any other damage, only if they fail at every try for sectorPatience, while the disk reads others and takes a write.
const (
	sectorSize     = 4096
	sectorPatience = 30 * time.Second
	sectorTries    = 7
	// maxBadSectors is what a healing may give up of a table. More than that is for a person to decide, with a repair.
	maxBadSectors = 64
)

// patchyFile is what has been read of a file. Its bad sectors hold zeros, which no checksum passes.
type patchyFile struct {
	data []byte
	bad  []int // offsets
}

// readPatchy reads a file of the store, and leaves out the sectors that fail with EIO.
func (e *Engine) readPatchy(name string) (f patchyFile, err error) {
	path := e.path(storeFolder, name)
	if f.data, err = readFile(e.FS, path); !errors.Is(err, syscall.EIO) {
		return f, err
	}
	info, err := e.FS.Stat(path)
	if err != nil {
		return f, err
	}
	f.data = make([]byte, info.Size())
	for at := 0; at < len(f.data); at += sectorSize {
		f.bad = append(f.bad, at)
	}
	return e.readAgain(name, f)
}

// readAgain tries the bad sectors once more.
func (e *Engine) readAgain(name string, f patchyFile) (patchyFile, error) {
	file, err := e.FS.Open(e.path(storeFolder, name))
	if errors.Is(err, syscall.EIO) {
		return f, nil
	} else if err != nil {
		return f, err
	}
	defer file.Close()
	var still []int
	for _, at := range f.bad {
		sector := f.data[at:min(at+sectorSize, len(f.data))]
		if _, err := file.ReadAt(sector, int64(at)); errors.Is(err, syscall.EIO) {
			clear(sector)
			still = append(still, at)
		} else if err != nil {
			return f, err
		}
	}
	return patchyFile{f.data, still}, nil
}

// readStubbornly tries the bad sectors of a file until none is left, or they have failed
// sectorTries times over at least patience. It stops early if hopeless says so.
func (e *Engine) readStubbornly(
	ctx context.Context, name string, patience time.Duration, hopeless func(patchyFile) bool,
) (patchyFile, error) {
	var retry backoff
	began, uptime := time.Now(), e.Clock.Uptime()
	f, err := e.readPatchy(name)
	for tries := 1; err == nil && len(f.bad) > 0; tries++ {
		if hopeless(f) {
			return f, fmt.Errorf("reading %s: %w", name, syscall.EIO)
		}
		if tries >= sectorTries && max(time.Since(began), e.Clock.Uptime()-uptime) >= patience {
			e.Log.Error("sectors stay unreadable", "file", e.path(storeFolder, name),
				"sectors", len(f.bad), "from", f.bad[0])
			break
		}
		if err = sleep(ctx, retry.fail(pauseStep, 2*time.Second)); err == nil {
			f, err = e.readAgain(name, f)
		}
	}
	return f, err
}

// noteReadError has a table looked into, if err is one that a bad sector gives.
func (e *Engine) noteReadError(name string, err error) {
	if errors.Is(err, syscall.EIO) {
		select {
		case e.healing.unreadable <- name:
		default: // its next read tells again
		}
	}
}

// watchSectors runs for as long as the writer does.
func (e *Engine) watchSectors(ctx context.Context) {
	var retry backoff
	for {
		select {
		case name := <-e.healing.unreadable:
			if e.checkSectors(ctx, name, Gap{}) != nil { // its readers tell of that
				_ = sleep(ctx, retry.fail(pauseStep, 2*time.Second))
			}
		case <-ctx.Done():
			return
		}
	}
}

// checkAllSectors is watchSectors for a start, which cannot go on meanwhile.
func (e *Engine) checkAllSectors() error {
	for n := len(e.healing.unreadable); n > 0 && !e.Healing().Busy; n-- {
		if err := e.checkSectors(context.Background(), <-e.healing.unreadable, Gap{}); err != nil {
			return err
		}
	}
	return nil
}

// checkSectors returns nil once a table has been read after all, or is to be healed.
func (e *Engine) checkSectors(ctx context.Context, name string, bounds Gap) error {
	f, err := e.readStubbornly(ctx, name, sectorPatience, func(f patchyFile) bool {
		noneRead := len(f.bad)*sectorSize >= len(f.data)
		return len(f.bad) > maxBadSectors || noneRead && !e.readsAnotherTable(name)
	})
	switch {
	case err != nil:
	case len(f.bad) > 0:
		e.suspect(name, suspect{bounds, f})
	case !tableIsWhole(f.data, e.pebble): // the healing reads it anew, as it may have been replaced between the tries
		e.suspect(name, suspect{bounds: bounds})
	}
	return err
}

func (e *Engine) readsAnotherTable(name string) bool {
	names, _ := e.FS.List(e.storeDir()) // without a list, it does not
	return slices.ContainsFunc(numbered(names, tableSuffix), func(other numberedFile) bool {
		_, err := readFile(e.FS, e.path(storeFolder, other.name))
		return err == nil && other.name != name
	})
}
