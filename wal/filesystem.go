package wal

import (
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// roomyFS is the file system as Pebble sees it. It counts what is written, and
// a full disk delays the writes that Pebble could not survive the failure of.
// It also closes two gaps in which a crash would leave a store that does not open.
type roomyFS struct {
	vfs.FS
	store *Store
}

func (f roomyFS) Unwrap() vfs.FS { return f.FS }

func (f roomyFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := f.FS.Open(name, options...)
	switch {
	case !strings.HasSuffix(name, tableSuffix):
		return file, err
	case err != nil:
		f.store.backoffs.readFailed()
		return nil, err
	}
	return pacedFile{file, f.PathBase(name), f.store}, nil
}

func (f roomyFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	// Pebble syncs the folder only after a marker, which a crash could then leave pointing at a MANIFEST that is not there.
	if strings.HasPrefix(f.PathBase(name), "marker.") {
		if err := syncDir(f.FS, f.PathDir(name)); err != nil {
			return nil, err
		}
	}
	if err := f.store.awaitTurn(category); err != nil {
		return nil, err
	}
	vital := category != compactionCategory && strings.HasPrefix(name, f.store.storeDir())
	for {
		file, err := f.FS.Create(name, category)
		if err == nil {
			return &roomyFile{file, f.store, vital}, nil
		}
		if !f.store.retryWrite(err, vital) {
			return nil, err
		}
	}
}

// Remove spares the last WAL. While opening, Pebble drops the old ones before it
// makes the new one, and a store without any passes for damaged.
func (f roomyFS) Remove(name string) error {
	if strings.HasSuffix(name, logSuffix) && !f.store.started.Load() {
		names, err := f.List(f.PathDir(name))
		if err != nil || !slices.ContainsFunc(names, func(other string) bool { return strings.HasSuffix(other, logSuffix) && other != f.PathBase(name) }) {
			return err
		}
	}
	return f.FS.Remove(name)
}

func (f roomyFS) ReuseForWrite(oldName, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if f.store.swollen(oldName) {
		if err := f.Remove(oldName); err != nil {
			return nil, err
		}
		return f.Create(name, category)
	}
	file, err := f.FS.ReuseForWrite(oldName, name, category)
	if err != nil {
		return nil, err
	}
	return &roomyFile{file, f.store, true}, nil
}

type roomyFile struct {
	vfs.File
	store *Store
	vital bool
}

func (f *roomyFile) Write(p []byte) (written int, err error) {
	for {
		n, err := f.File.Write(p[written:])
		written += n
		f.store.growth.wrote(int64(n))
		if err == nil || !f.store.retryWrite(err, f.vital) {
			return written, err
		}
	}
}
