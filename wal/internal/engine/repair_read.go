package engine

import (
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
)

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
