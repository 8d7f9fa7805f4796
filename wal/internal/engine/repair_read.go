package engine

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// readStubbornly reads a file of the store. Sectors that keep failing read as zeros, which no checksum passes.
func (e *Engine) readStubbornly(name string) (data []byte, err error) {
	const tries, sector = 6, 4096
	path := e.path(storeFolder, name)
	var retry backoff
	for range tries {
		if data, err = readFile(e.FS, path); !errors.Is(err, syscall.EIO) {
			return data, err
		}
		time.Sleep(retry.fail(pauseStep, time.Second))
	}
	f, err := e.FS.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data = make([]byte, info.Size())
	for at := 0; at < len(data); at += sector {
		part := data[at:min(at+sector, len(data))]
		if _, err = f.ReadAt(part, int64(at)); errors.Is(err, syscall.EIO) {
			time.Sleep(pauseStep)
			_, err = f.ReadAt(part, int64(at))
		}
		if errors.Is(err, syscall.EIO) {
			e.Log.Warn("a sector cannot be read", "file", path, "offset", at)
			clear(part)
		} else if err != nil {
			return nil, err
		}
	}
	return data, nil
}

// manifestOnly hides the files whose damage would keep Pebble from reading the MANIFEST, and feigns the missing tables.
type manifestOnly struct {
	FS
	missing []string
}

func (f manifestOnly) List(dir string) ([]string, error) {
	names, err := f.FS.List(dir)
	return slices.DeleteFunc(append(names, f.missing...), func(name string) bool {
		return strings.HasSuffix(name, logSuffix) || strings.HasPrefix(name, "OPTIONS-")
	}), err
}

// listedTables returns the MANIFEST's tables by number, or nil if it cannot be trusted.
func (e *Engine) listedTables(names []string) (map[uint64]table, error) {
	options := e.pebble.Clone()
	files := manifestOnly{FS: e.FS}
	options.ReadOnly, options.FS = true, files
	db, err := pebble.Open(e.storeDir(), options)
	if err != nil { // only this error tells which tables are missing
		for _, match := range regexp.MustCompile(`\bL\d: (\d+): `).FindAllStringSubmatch(err.Error(), -1) {
			files.missing = append(files.missing, match[1]+tableSuffix)
		}
		options.DisableConsistencyCheck, options.FS = true, files
		db, err = pebble.Open(e.storeDir(), options)
	}
	if err != nil {
		return nil, newerLayout(err)
	}
	defer db.Close()
	if e.checkManifest(db, names) != nil {
		return nil, nil //nolint:nilerr // the merge does without it
	}
	tables, err := tablesOf(db)
	listed := map[uint64]table{}
	for _, t := range tables {
		listed[t.number] = t
	}
	return listed, err
}
