package engine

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
// be. prepare is given a data folder that holds the restored store, before anyone
// else can open it. After an error there is no store.
func Restore(r io.Reader, dataDir string, prepare func(dir string) error) (err error) {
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
	if err := prepare(staging); err != nil {
		return err
	}
	return install(vfs.Default, staging, dataDir, "")
}

// install moves the store from one data folder to another. Any that is there already is renamed to aside.
func install(files FS, from, to, aside string) (err error) {
	staged, store := files.PathJoin(from, storeFolder), files.PathJoin(to, storeFolder)
	if files == vfs.Default {
		err = handOver(staged, to)
	}
	if err == nil && aside != "" {
		err = files.Rename(store, aside)
	}
	if err == nil {
		err = files.Rename(staged, store)
	}
	if err != nil {
		return err
	}
	_ = syncDir(files, files.PathDir(to)) // as in makeFolders
	return syncDir(files, to)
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
			return fmt.Errorf("%s is not empty (it holds %q): move its contents aside, or set another data_dir",
				dataDir, name)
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
	return syncDir(vfs.Default, dir)
}

// handOver gives what root has restored or repaired to the owner of the data folder.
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
