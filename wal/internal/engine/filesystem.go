package engine

import (
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// pebbleFS is the file system as Pebble sees it. It counts what is written, and
// a full disk delays the writes that Pebble could not survive the failure of.
// It also closes two gaps in which a crash would leave a store that does not open.
type pebbleFS struct {
	vfs.FS
	engine *Engine
}

func (f pebbleFS) Unwrap() vfs.FS { return f.FS }

func (f pebbleFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := f.FS.Open(name, options...)
	switch {
	case !strings.HasSuffix(name, tableSuffix):
		return file, err
	case err != nil:
		f.engine.backoffs.readFailed()
		return nil, err
	}
	return pacedFile{file, f.PathBase(name), f.engine}, nil
}

func (f pebbleFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	// Pebble syncs the folder only after a marker, so a crash could leave one that points at no MANIFEST.
	if strings.HasPrefix(f.PathBase(name), "marker.") {
		if err := syncDir(f.FS, f.PathDir(name)); err != nil {
			return nil, err
		}
	}
	if err := f.engine.awaitTurn(category); err != nil {
		return nil, err
	}
	vital := category != compactionCategory && strings.HasPrefix(name, f.engine.storeDir())
	for {
		file, err := f.FS.Create(name, category)
		if err == nil {
			return &writtenFile{file, f.engine, vital}, nil
		}
		if !f.engine.retryWrite(err, vital) {
			return nil, err
		}
	}
}

// Remove spares the last WAL. While opening, Pebble drops the old ones before it
// makes the new one, and a store without any passes for damaged.
func (f pebbleFS) Remove(name string) error {
	if strings.HasSuffix(name, logSuffix) && !f.engine.started.Load() {
		names, err := f.List(f.PathDir(name))
		if err != nil || !slices.ContainsFunc(names, func(other string) bool {
			return strings.HasSuffix(other, logSuffix) && other != f.PathBase(name)
		}) {
			return err
		}
	}
	return f.FS.Remove(name)
}

func (f pebbleFS) ReuseForWrite(oldName, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if f.engine.oversized(oldName) {
		if err := f.Remove(oldName); err != nil {
			return nil, err
		}
		return f.Create(name, category)
	}
	file, err := f.FS.ReuseForWrite(oldName, name, category)
	if err != nil {
		return nil, err
	}
	return &writtenFile{file, f.engine, true}, nil
}

type writtenFile struct {
	vfs.File
	engine *Engine
	vital  bool
}

func (f *writtenFile) Write(p []byte) (written int, err error) {
	for {
		n, err := f.File.Write(p[written:])
		written += n
		f.engine.growth.wrote(int64(n))
		if err == nil || !f.engine.retryWrite(err, f.vital) {
			return written, err
		}
	}
}

// pacedFile is a table that is open for reading.
type pacedFile struct {
	vfs.File
	name   string
	engine *Engine
}

func (f pacedFile) ReadAt(p []byte, offset int64) (int, error) {
	// Each reader of a bad block would have Pebble search it for the flipped bit, which holds up the healing.
	if f.engine.healing.isReplacing(f.name) {
		f.engine.healing.met.Add(1)
		time.Sleep(time.Millisecond) // no longer, since the readers of a block take turns
		return 0, ErrHealing
	}
	n, err := f.File.ReadAt(p, offset)
	if err != nil {
		f.engine.noteReadError(f.name, err)
		f.engine.backoffs.readFailed()
	}
	return n, err
}
