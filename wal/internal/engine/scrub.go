package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// scrubRate is how many bytes a scrub reads in a second of real time.
const scrubRate = 4 << 20

// table is one of the engine's files.
type table struct {
	numberedFile
	size   uint64
	bounds Gap
}

// tablesOf lists the smallest first: those hold the indexes, without which nothing moves.
func tablesOf(db *pebble.DB) (tables []table, err error) {
	levels, err := db.SSTables()
	for _, t := range slices.Concat(levels...) {
		file := numberedFile{t.BackingSSTNum.String() + tableSuffix, uint64(t.BackingSSTNum)}
		bounds := Gap{Low: slices.Clone(t.Smallest.UserKey), High: keyAfter(t.Largest.UserKey)}
		tables = append(tables, table{file, t.Size, bounds})
	}
	slices.SortFunc(tables, func(a, b table) int { return cmp.Compare(a.size, b.size) })
	return tables, err
}

func (e *Engine) tables() (tables []table, err error) {
	err = e.withDB(func(db *pebble.DB) error {
		tables, err = tablesOf(db)
		return err
	})
	return tables, err
}

func (e *Engine) table(name string) (table, error) {
	tables, err := e.tables()
	if i := slices.IndexFunc(tables, func(t table) bool { return t.name == name }); i >= 0 {
		return tables[i], nil
	}
	return table{}, cmp.Or(err, ErrNotFound)
}

// checkTable reads a table in dir, and reports whether it is whole. If not, the store's own copy is healed.
func (e *Engine) checkTable(dir string, t table) (whole bool, err error) {
	data, err := readFile(e.FS, e.FS.PathJoin(dir, t.name))
	if whole = err == nil && tableIsWhole(data, e.pebble); !whole && err == nil {
		e.suspect(t.name, suspect{bounds: t.bounds})
	}
	e.noteReadError(t.name, err)
	return whole, err
}

// Scrub slowly reads every table, and has those that have rotted healed. It writes nothing itself.
func (e *Engine) Scrub(ctx context.Context) error {
	tables, failure := e.tables()
	for _, t := range tables {
		_, err := e.checkTable(e.storeDir(), t)
		if errors.Is(err, fs.ErrNotExist) {
			err = e.unlisted(t.name)
		}
		failure = cmp.Or(failure, err)
		e.healing.scrubbed.Add(t.size)
		if err := sleep(ctx, time.Duration(t.size)*(time.Second/scrubRate)); err != nil {
			return err
		}
	}
	return failure
}

// Scrubbed is how many bytes scrubs have checked since Open.
func (e *Engine) Scrubbed() uint64 { return e.healing.scrubbed.Load() }
