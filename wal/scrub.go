package wal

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
	name   string
	size   uint64
	bounds gap
}

// tablesOf lists the smallest first: those hold the indexes, without which nothing moves.
func tablesOf(db *pebble.DB) (tables []table, err error) {
	levels, err := db.SSTables()
	for _, t := range slices.Concat(levels...) {
		bounds := gap{Low: slices.Clone(t.Smallest.UserKey), High: keyAfter(t.Largest.UserKey)}
		tables = append(tables, table{t.BackingSSTNum.String() + tableSuffix, t.Size, bounds})
	}
	slices.SortFunc(tables, func(a, b table) int { return cmp.Compare(a.size, b.size) })
	return tables, err
}

func (s *Store) tables() ([]table, error) {
	if !s.gate.enter() {
		return nil, errClosed
	}
	defer s.gate.leave()
	return tablesOf(s.db)
}

func (s *Store) table(name string) (table, error) {
	tables, err := s.tables()
	if i := slices.IndexFunc(tables, func(t table) bool { return t.name == name }); i >= 0 {
		return tables[i], nil
	}
	return table{}, cmp.Or(err, ErrNotFound)
}

// checkTable reads a table in dir, and reports whether it is whole. If not, the store's own copy is healed.
func (s *Store) checkTable(dir string, t table) (whole bool, err error) {
	data, err := readFile(s.fs, s.fs.PathJoin(dir, t.name))
	if whole = err == nil && tableIsWhole(data, s.engine); !whole && err == nil {
		s.suspect(t.name, t.bounds)
	}
	return whole, err
}

// Scrub slowly reads every table, and has those that have rotted healed. It writes nothing itself.
func (s *Store) Scrub(ctx context.Context) error {
	tables, failure := s.tables()
	for _, t := range tables {
		_, err := s.checkTable(s.storeDir(), t)
		if errors.Is(err, fs.ErrNotExist) {
			err = s.unlisted(t.name)
		}
		failure = cmp.Or(failure, err)
		s.scrubbed.Add(t.size)
		select {
		case <-time.After(time.Duration(t.size) * (time.Second / scrubRate)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return failure
}

// Scrubbed is how many bytes scrubs have checked since Open.
func (s *Store) Scrubbed() uint64 { return s.scrubbed.Load() }
