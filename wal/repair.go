package wal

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

// Repaired is what a repair did.
type Repaired struct {
	Loss
	Requests   int64       // in the new store
	OldStore   string      // where it is now
	Shrinkages []Shrinkage // that have not been dismissed
}

// Repair makes a new store of all that can be read of the one in o.Dir, which must not be in
// use, and keeps the old one aside, unchanged. If it is cut short, it can be run again.
func Repair(ctx context.Context, o Options) (done Repaired, err error) {
	old := newStore(o)
	files, staging := old.fs, o
	staging.Dir = files.PathJoin(o.Dir, repairFolder)
	if _, err := files.Stat(old.storeDir()); errors.Is(err, fs.ErrNotExist) {
		if _, err := files.Stat(files.PathJoin(staging.Dir, storeFolder)); err != nil {
			return done, fmt.Errorf("there is no store in %s", o.Dir)
		}
		return old.install(ctx, staging, nil) // it was cut short between the two renames
	}
	if old.lock, err = lockFolder(files, old.storeDir()); err != nil {
		return done, err
	}
	defer func() { err = errors.Join(err, old.lock.Close()) }()
	if err := files.RemoveAll(staging.Dir); err != nil {
		return done, err
	}
	if err = old.requireRoom(); err == nil {
		fresh := newStore(staging)
		err = fresh.unlessHalted(func() error { return fresh.merge(ctx, old) })
	}
	if err == nil {
		aside := files.PathJoin(o.Dir, asidePrefix+old.stamp())
		done, err = old.install(ctx, staging, func() error { return files.Rename(old.storeDir(), aside) })
		done.OldStore = aside
	}
	if _, there := files.Stat(old.storeDir()); err != nil && there == nil {
		_ = files.RemoveAll(staging.Dir) // the next repair does, if this fails
	}
	return done, err
}

func (s *Store) requireRoom() error {
	var u Usage
	if err := s.measure(s.storeDir(), false, &u, map[string]int64{}); err != nil {
		return err
	}
	if disk, err := s.fs.GetDiskUsage(s.dir); err == nil && disk.AvailBytes < uint64(u.Used) {
		return fmt.Errorf("a second copy of the store needs %d MiB, and the disk has %d MiB free: "+
			"copy the data folder to a larger disk, and repair it there", 1+u.Used>>20, disk.AvailBytes>>20)
	}
	return nil
}

// install has the staged store rebuild its indexes, and puts it in s's place, which makeWay frees.
func (s *Store) install(ctx context.Context, staging Options, makeWay func() error) (done Repaired, err error) {
	fresh, err := Open(staging)
	if err != nil {
		return done, err
	}
	err = fresh.awaitHealed(ctx)
	done.Shrinkages = fresh.Shrinkages()
	for _, l := range fresh.Losses() {
		if !l.HealedAt.Before(done.HealedAt) {
			done.Loss = l
		}
	}
	for b, n := range fresh.Counts() {
		if b.Class.RequestState() != 0 {
			done.Requests += n
		}
	}
	if err := errors.Join(err, fresh.Close()); err != nil {
		return done, err
	}
	if staging.FS == nil {
		err = handOver(fresh.storeDir(), s.dir)
	}
	if err == nil && makeWay != nil {
		err = makeWay()
	}
	if err == nil {
		err = s.fs.Rename(fresh.storeDir(), s.storeDir())
	}
	if err != nil {
		return done, err
	}
	return done, errors.Join(syncDir(s.fs, s.dir), s.fs.RemoveAll(staging.Dir))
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
