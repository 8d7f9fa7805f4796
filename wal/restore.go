package wal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// restoreFolder is the data folder in which a restore is put together, inside the real one.
const restoreFolder = "restore.tmp"

// Restore unpacks a backup into an empty data folder, which it creates if need
// be. prepare runs on the restored store before anyone else can open it. After an error there is no store.
func Restore(r io.Reader, dataDir string, prepare func(*Tx) error) (err error) {
	switch err := requireEmpty(dataDir); {
	case errors.Is(err, fs.ErrNotExist):
		defer func() { _ = os.Remove(dataDir) }() // fails, rightly, once it holds the store
	case err != nil:
		return err
	default:
		_ = os.Chmod(dataDir, 0o700) // fails on a mount point that another user owns
	}
	staging := filepath.Join(dataDir, restoreFolder)
	if err := os.MkdirAll(staging, 0o700); err != nil {
		return err
	}
	lock, err := lockFolder(vfs.Default, staging)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging), lock.Close()) }()

	staged := filepath.Join(staging, storeFolder)
	if err := unpack(r, staged); err != nil {
		return err
	}
	s, err := Open(Options{Dir: staging, fromBackup: true})
	if err != nil {
		return err
	}
	s.Post(true, func(tx *Tx) { tx.set(restoredKey(), nil) })
	if err := errors.Join(s.Update(prepare), s.Close()); err != nil {
		return err
	}
	if err := handOver(staged, dataDir); err != nil {
		return err
	}
	if err := os.Rename(staged, filepath.Join(dataDir, storeFolder)); err != nil {
		return err
	}
	_ = syncFolder(filepath.Dir(dataDir)) // as in makeFolders
	return syncFolder(dataDir)
}

func requireEmpty(dataDir string) error {
	entries, err := os.ReadDir(dataDir)
	if err != nil {
		return err
	}
	store := filepath.Join(dataDir, storeFolder)
	// Looking first, since locking would leave a file behind.
	if _, err := os.Stat(filepath.Join(store, "LOCK")); err == nil {
		lock, err := lockFolder(vfs.Default, store)
		if err != nil {
			return err
		}
		_ = lock.Close() // nothing was written
	}
	for _, entry := range entries {
		if name := entry.Name(); name != "lost+found" && name != restoreFolder && name != witnessFile {
			return fmt.Errorf("%s is not empty (it holds %q): move its contents aside, or set another data_dir", dataDir, name)
		}
	}
	return nil
}

func unpack(r io.Reader, dir string) error {
	if err := os.RemoveAll(dir); err != nil { // left by a restore that was killed
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	err := readBackup(r, func(name string, fill func(io.Writer) error) error {
		f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		return errors.Join(fill(f), f.Sync(), f.Close())
	})
	if err != nil {
		return err
	}
	return syncFolder(dir)
}

// handOver gives what root has restored to the owner of the data folder.
func handOver(store, dataDir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	var owner syscall.Stat_t
	if err := syscall.Stat(dataDir, &owner); err != nil {
		return err
	}
	return filepath.WalkDir(store, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(owner.Uid), int(owner.Gid))
	})
}

func syncFolder(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
