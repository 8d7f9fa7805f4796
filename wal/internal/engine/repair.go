package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	// repairFolder is the data folder in which a repaired store is put together, inside the real one.
	repairFolder = "repair.tmp"
	// asidePrefix starts the name under which a repair keeps the old store.
	asidePrefix = "store.damaged-"
)

// RepairHooks are the owner's part in a repair.
type RepairHooks struct {
	// Position tells how far the writes have got that r holds, in a form of the owner's.
	Position func(r Reader) (string, error)
	// Examine may add to the damage, once all that can be read is in r.
	Examine func(r Reader, d *Damage) error
	// Rebuild opens the new store in the data folder dir, waits until it is healed, and closes it.
	Rebuild func(dir string) error
}

// Repair makes a new store of all that can be read of e's, which must not be open, and returns
// where it keeps the old one, unchanged. If it is cut short, it can be run again.
func (e *Engine) Repair(ctx context.Context, hooks RepairHooks) (aside string, err error) {
	staging := e.Options
	staging.Dir = e.path(repairFolder)
	finish := func() error {
		if err := hooks.Rebuild(staging.Dir); err != nil {
			return err
		}
		return install(e.FS, staging.Dir, e.Dir, aside)
	}
	if _, err := e.FS.Stat(e.storeDir()); errors.Is(err, fs.ErrNotExist) {
		if !e.exists(repairFolder, storeFolder) {
			return "", fmt.Errorf("there is no store in %s", e.Dir)
		}
		if err := finish(); err != nil { // it was cut short between the two renames
			return "", err
		}
		return "", e.FS.RemoveAll(staging.Dir)
	}
	if e.pebble.Lock, err = lockFolder(e.FS, e.storeDir()); err != nil {
		return "", err
	}
	defer func() {
		if e.exists(storeFolder) { // otherwise the next repair needs it
			err = errors.Join(err, e.FS.RemoveAll(staging.Dir))
		}
		err = errors.Join(err, e.pebble.Lock.Close())
	}()
	if err := errors.Join(e.FS.RemoveAll(staging.Dir), e.requireRoom()); err != nil {
		return "", err
	}
	fresh := New(staging)
	if err := fresh.unlessHalted(func() error { return fresh.merge(ctx, e, hooks) }); err != nil {
		return "", err
	}
	aside = e.path(asidePrefix + e.stamp())
	return aside, finish()
}

func (e *Engine) requireRoom() error {
	var u Usage
	if err := e.measure(e.storeDir(), false, &u, map[string]int64{}); err != nil {
		return err
	}
	if disk, err := e.FS.GetDiskUsage(e.Dir); err == nil && disk.AvailBytes < uint64(u.Used) {
		return fmt.Errorf("a second copy of the store needs %d MiB, and the disk has %d MiB free: "+
			"copy the data folder to a larger disk, and repair it there", 1+u.Used>>20, disk.AvailBytes>>20)
	}
	return nil
}

// KeptAside returns the folders in a data folder that hold damaged files.
func KeptAside(dataDir string) (paths []string) {
	entries, _ := os.ReadDir(dataDir) // a folder that cannot be read shows none
	for _, entry := range entries {
		if name := entry.Name(); name == damagedFolder || setAside(name) {
			paths = append(paths, filepath.Join(dataDir, name))
		}
	}
	return paths
}

// setAside reports whether a folder is an old store, which max_size does not count.
func setAside(name string) bool { return strings.HasPrefix(name, asidePrefix) }
