package engine

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// merger copies the newest version of each key from a store's files, taken one at a time, into
// a new engine. It needs no MANIFEST. Meanwhile it keeps each key's sequence number in spaceVersion.
type merger struct {
	old       *Engine
	db        *pebble.DB
	damage    Damage
	position  func(Reader) (string, error)
	names     []string // of the old files
	deletions []sstable.Span
	flushed   uint64 // the first sequence number that is in no table
}

const spaceVersion = 0xfe

func versionKey(k []byte) []byte { return append([]byte{spaceVersion}, k...) }

// merge fills e, which is new and not open, from old, and leaves it to be rebuilt.
func (e *Engine) merge(ctx context.Context, old *Engine, hooks RepairHooks) (err error) {
	m := merger{old: old, damage: Damage{Repair: true}, position: hooks.Position}
	if m.names, err = old.FS.List(old.storeDir()); err != nil {
		return err
	}
	listed, err := old.listedTables(m.names)
	if err := errors.Join(err, old.loadDamage(), e.makeFolders()); err != nil {
		return err
	}
	e.fitToSpace()
	if m.db, err = pebble.Open(e.storeDir(), e.pebble); err != nil {
		return err
	}
	for _, step := range [...]func() error{
		func() error { return m.tables(ctx, listed) },
		m.rangeDeletions,
		func() error { return m.logs(ctx) },
		func() error { return hooks.Examine(Reader{from: m.db}, &m.damage) },
		func() error { return m.db.DeleteRange([]byte{spaceVersion}, []byte{spaceVersion + 1}, pebble.Sync) },
		m.db.Flush,
	} {
		if err == nil {
			err = step()
		}
	}
	// The witness comes along, so that the new store's first start tells how much is missing.
	if witness, unread := readFile(old.FS, old.path(witnessFile)); err == nil && unread == nil {
		err = writeFile(e.FS, e.path(witnessFile), witness)
	}
	if err := errors.Join(err, m.db.Close()); err != nil {
		return err
	}
	e.healing.damage.Store(old.Damage())
	return e.recordDamage(m.damage)
}

// tables takes listed as a hint, since a damaged MANIFEST may only be out of date.
func (m *merger) tables(ctx context.Context, listed map[uint64]table) error {
	var newest uint64
	for n, t := range listed {
		if newest = max(newest, n); !slices.Contains(m.names, t.name) {
			m.lose(t.name, t.bounds)
		}
	}
	for _, file := range numbered(m.names, tableSuffix) {
		t, known := listed[file.number]
		if !known && file.number < newest && len(m.damage.Gaps) == 0 {
			continue // compacted, and not yet deleted
		}
		data, err := m.read(ctx, file.name)
		if err != nil {
			return err
		}
		if !known {
			t.bounds = Gap{Low: []byte{0}, High: []byte{spaceVersion}}
		}
		rest := salvage(data, t.bounds, m.old.pebble)
		if !known && len(rest.entries) > 0 {
			rest.narrow(m.old.Layout.Edges)
		}
		if known || listed == nil { // any other was still being written
			m.lose(file.name, rest.gaps...)
		}
		m.deletions = append(m.deletions, rest.deletions...)
		if err := m.entries(rest.entries); err != nil {
			return err
		}
	}
	return nil
}

// read gives up the sectors that keep failing, however many: the old store stays.
func (m *merger) read(ctx context.Context, name string) ([]byte, error) {
	f, err := m.old.readStubbornly(ctx, name, 0, func(patchyFile) bool { return false })
	return f.data, errors.Join(err, ctx.Err())
}

func (m *merger) lose(file string, gaps ...Gap) {
	if len(gaps) > 0 {
		m.damage.Files, m.damage.Gaps = append(m.damage.Files, file), append(m.damage.Gaps, gaps...)
	}
}

// narrow keeps the gaps of a table whose bounds are not known to the key spaces that share a table with its entries.
func (s *salvaged) narrow(edges []byte) {
	space := s.entries[0].key.UserKey[0]
	low, high := []byte{0}, []byte{spaceVersion}
	for _, edge := range slices.Backward(edges) {
		if edge <= space {
			low = []byte{edge}
			break
		}
		high = []byte{edge}
	}
	for i := range s.gaps {
		g := &s.gaps[i]
		g.Low, g.High = []byte(max(string(g.Low), string(low))), []byte(min(string(g.High), string(high)))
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
		err := Reader{from: m.db}.Get(versionKey(k), func(value []byte) error {
			newer = binary.BigEndian.Uint64(value) > version
			return nil
		})
		if UnlessNotFound(err) != nil {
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
		err = errors.Join(err, batch.Set(versionKey(k), binary.BigEndian.AppendUint64(nil, version), nil))
		if err != nil {
			return err
		}
	}
	return batch.Commit(pebble.NoSync)
}

func (m *merger) rangeDeletions() error {
	for _, span := range m.deletions {
		version := uint64(span.LargestSeqNum())
		m.flushed = max(m.flushed, version+1)
		var failure error
		err := Reader{from: m.db}.Scan(versionKey(span.Start), versionKey(span.End), false, func(k, value []byte) bool {
			if binary.BigEndian.Uint64(value) < version {
				failure = m.db.Delete(k[1:], pebble.NoSync)
			}
			return failure == nil
		})
		if err := errors.Join(err, failure); err != nil {
			return err
		}
	}
	return nil
}

// logs applies the batches that are whole, and notes between which positions the others lay.
func (m *merger) logs(ctx context.Context) error {
	var batches []loggedBatch
	for _, file := range numbered(m.names, logSuffix) {
		data, err := m.read(ctx, file.name)
		if err != nil {
			return err
		}
		whole, damaged := salvageLog(data, file.number)
		if batches = append(batches, whole...); damaged {
			m.damage.Files = append(m.damage.Files, file.name)
		}
	}
	batches = unflushed(batches, m.flushed)
	for i, b := range batches {
		before, err := m.position(Reader{from: m.db})
		if err := errors.Join(err, m.apply(b.repr)); err != nil {
			return err
		}
		if i == 0 && b.afterHole && b.first > m.flushed || i > 0 && b.first != batches[i-1].end {
			after, err := m.position(Reader{from: m.db})
			if err != nil {
				return err
			}
			if m.damage.Unbounded = true; before != after {
				m.damage.Missing = append(m.damage.Missing, before, after)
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
