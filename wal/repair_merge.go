package wal

import (
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"holdfast/internal/event"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// merger copies the newest version of each key from a store's files, taken one at a time, into
// a new engine. It needs no MANIFEST. Meanwhile it keeps each key's sequence number in spaceVersion.
type merger struct {
	old       *Store
	db        *pebble.DB
	damage    damage
	deletions []sstable.Span
	flushed   uint64 // the first sequence number that is in no table
}

const spaceVersion = 0xfe

func versionKey(k []byte) key { return append(key{spaceVersion}, k...) }

// merge fills s, which is new and not open, from old, and leaves it to be rebuilt.
func (s *Store) merge(ctx context.Context, old *Store) (err error) {
	old.engine = old.options(0)
	listed, err := old.listedTables()
	if err := errors.Join(err, old.loadDamage(old.storeDir()), s.makeFolders()); err != nil {
		return err
	}
	m := merger{old: old, damage: damage{Repair: true}}
	if m.db, err = pebble.Open(s.storeDir(), s.options(0)); err != nil {
		return err
	}
	if err = m.tables(ctx, listed); err == nil {
		err = m.rangeDeletions()
	}
	if err == nil {
		err = m.logs()
	}
	if err == nil {
		err = m.checkEnd(s)
	}
	if err == nil {
		var formatted bool
		formatted, err = reader{from: m.db}.has(formatKey())
		m.damage.Unbounded = m.damage.Unbounded || !formatted && !m.damage.touches(spaceMeta) // so tables are missing
	}
	if err == nil {
		err = errors.Join(m.db.DeleteRange(key{spaceVersion}, key{spaceVersion + 1}, pebble.Sync), m.db.Flush())
	}
	if err := errors.Join(err, m.db.Close()); err != nil {
		return err
	}
	s.healing.damage = old.healing.pending()
	return s.recordDamage(m.damage)
}

// files returns the old store's files of one kind, by number.
func (m *merger) files(suffix string) (map[uint64]string, error) {
	names, err := m.old.fs.List(m.old.storeDir())
	files := map[uint64]string{}
	for _, name := range names {
		if n, ok := fileNumber(name, suffix); ok {
			files[n] = name
		}
	}
	return files, err
}

// tables takes listed as a hint, since a damaged MANIFEST may only be out of date.
func (m *merger) tables(ctx context.Context, listed map[uint64]table) error {
	files, err := m.files(tableSuffix)
	if err != nil {
		return err
	}
	var newest uint64
	for n, t := range listed {
		if newest = max(newest, n); files[n] == "" {
			m.lose(t.name, t.bounds)
		}
	}
	for _, n := range slices.Sorted(maps.Keys(files)) {
		t, known := listed[n]
		if !known && n < newest && len(m.damage.Gaps) == 0 {
			continue // compacted, and not yet deleted
		}
		data, err := m.old.readStubbornly(files[n])
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if !known {
			t.bounds = gap{Low: key{0}, High: key{spaceVersion}}
		}
		rest := salvage(data, t.bounds, m.old.engine)
		if !known && len(rest.entries) > 0 {
			rest.narrow()
		}
		if known || listed == nil { // any other was still being written
			m.lose(files[n], rest.gaps...)
		}
		m.deletions = append(m.deletions, rest.deletions...)
		if err := m.entries(rest.entries); err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) lose(file string, gaps ...gap) {
	if len(gaps) > 0 {
		m.damage.Files, m.damage.Gaps = append(m.damage.Files, file), append(m.damage.Gaps, gaps...)
	}
}

// narrow keeps the gaps of a table whose bounds are not known to the key spaces that share a table with its entries.
func (s *salvaged) narrow() {
	space := s.entries[0].key.UserKey[0]
	low, high := key{0}, key{spaceVersion}
	for _, edge := range slices.Backward(tableEdges[:]) {
		if edge <= space {
			low = key{edge}
			break
		}
		high = key{edge}
	}
	for i := range s.gaps {
		g := &s.gaps[i]
		g.Low, g.High = key(max(string(g.Low), string(low))), key(min(string(g.High), string(high)))
	}
}

// entries takes one table's. Of equal sequence numbers, as the lowest level has, the later table's wins.
func (m *merger) entries(entries []entry) error {
	batch := m.db.NewBatch()
	defer batch.Close()
	for i, e := range entries {
		k, version := e.key.UserKey, uint64(e.key.SeqNum())
		if m.flushed = max(m.flushed, version+1); i > 0 && string(entries[i-1].key.UserKey) == string(k) {
			continue // an older version
		}
		newer := false
		err := reader{from: m.db}.get(versionKey(k), func(value []byte) error {
			newer = binary.BigEndian.Uint64(value) > version
			return nil
		})
		if unlessNotFound(err) != nil {
			return err
		}
		if newer {
			continue
		}
		if kind := e.key.Kind(); kind == pebble.InternalKeyKindSet || kind == pebble.InternalKeyKindSetWithDelete {
			err = batch.Set(k, e.value, nil)
		} else {
			err = batch.Delete(k, nil)
		}
		if err := errors.Join(err, batch.Set(versionKey(k), binary.BigEndian.AppendUint64(nil, version), nil)); err != nil {
			return err
		}
	}
	return batch.Commit(pebble.NoSync)
}

func (m *merger) rangeDeletions() error {
	for _, span := range m.deletions {
		version := uint64(span.LargestSeqNum())
		m.flushed = max(m.flushed, version+1)
		for row, err := range (reader{from: m.db}).scan(versionKey(span.Start), versionKey(span.End), false) {
			if err == nil && binary.BigEndian.Uint64(row.value) < version {
				err = m.db.Delete(row.key[1:], pebble.NoSync)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// logs applies the batches that are whole, and notes between which requests the others lay.
func (m *merger) logs() error {
	files, err := m.files(logSuffix)
	if err != nil {
		return err
	}
	var batches []loggedBatch
	for _, n := range slices.Sorted(maps.Keys(files)) {
		data, err := m.old.readStubbornly(files[n])
		if err != nil {
			return err
		}
		whole, damaged := salvageLog(data, n)
		if batches = append(batches, whole...); damaged {
			m.damage.Files = append(m.damage.Files, files[n])
		}
	}
	batches = unflushed(batches, m.flushed)
	for i, b := range batches {
		before, err := m.lastID()
		if err := errors.Join(err, m.apply(b.repr)); err != nil {
			return err
		}
		if i == 0 && b.afterHole && b.first > m.flushed || i > 0 && b.first != batches[i-1].end {
			after, err := m.lastID()
			if err != nil {
				return err
			}
			if m.damage.Unbounded = true; before != after {
				m.damage.Missing = append(m.damage.Missing, before.Next(), after)
			}
		}
	}
	return nil
}

func (m *merger) apply(repr []byte) error {
	if batchrepr.IsEmpty(repr) {
		return nil
	}
	batch := m.db.NewBatch()
	defer batch.Close()
	if err := batch.SetRepr(repr); err != nil {
		return err
	}
	return batch.Commit(pebble.NoSync)
}

// lastID is the newest ID that the head knows so far.
func (m *merger) lastID() (event.ID, error) {
	h, _, _, err := reader{from: m.db}.storedHead()
	return h.last, err
}

// checkEnd notes that the end of the log is in doubt, unless the witness of a clean stop agrees with it.
// It leaves a copy of the witness to fresh, whose start tells how much is missing.
func (m *merger) checkEnd(fresh *Store) error {
	h, _, _, err := reader{from: m.db}.storedHead()
	if err != nil {
		return err
	}
	if w, _ := m.old.readWitness(); w == nil || !w.Stopped || w.Batches != h.batches {
		m.damage.OpenEnd = &h.last
	}
	if encoded, err := readFile(m.old.fs, m.old.witnessPath()); err == nil {
		return writeFile(fresh.fs, fresh.witnessPath(), encoded)
	}
	return nil
}
