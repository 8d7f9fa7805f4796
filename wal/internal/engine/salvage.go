package engine

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
)

// A table is its data blocks, then an index, a filter, range deletions, properties,
// a list of those, and a footer. Each block ends in a zero, for no compression, and a checksum.
// Tables are examined in memory, so that no read error can pass for damage.

// entry is a version of a key, or a deletion.
type entry struct {
	key   pebble.InternalKey
	value []byte
}

// salvaged is what could be read of a table.
type salvaged struct {
	entries   []entry
	deletions []sstable.Span
	gaps      []Gap
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// isChecksum reports whether stored starts with crc, as Pebble stores one.
func isChecksum(stored []byte, crc uint32) bool {
	return binary.LittleEndian.Uint32(stored) == (crc>>15|crc<<17)+0xa282ead8
}

// blockIsWhole is Pebble's check without its search for a flipped bit, which takes long.
func blockIsWhole(table []byte, h block.Handle) bool {
	end := h.Offset + h.Length + 1
	return end+4 <= uint64(len(table)) && isChecksum(table[end:], crc32.Checksum(table[h.Offset:end], castagnoli))
}

type memoryTable struct {
	*bytes.Reader
	handle objstorage.NoopReadHandle
}

func (t *memoryTable) ReadAt(_ context.Context, p []byte, offset int64) error {
	_, err := t.Reader.ReadAt(p, offset)
	return err
}
func (t *memoryTable) Close() error { return nil }
func (t *memoryTable) NewReadHandle(objstorage.ReadBeforeSize) objstorage.ReadHandle {
	return &t.handle
}

// openTable returns nil for what it cannot read. The reader needs no closing.
func openTable(table []byte, o *pebble.Options) (*sstable.Reader, *sstable.Layout) {
	file := &memoryTable{Reader: bytes.NewReader(table)}
	file.handle = objstorage.MakeNoopReadHandle(file)
	r, err := sstable.NewReader(context.Background(), file, o.MakeReaderOptions())
	if err != nil {
		return nil, nil
	}
	layout, _ := r.Layout()
	return r, layout
}

func tableIsWhole(table []byte, o *pebble.Options) bool {
	_, layout := openTable(table, o) // which has checked the other blocks
	if layout == nil {
		return false
	}
	spoiled := func(h block.Handle) bool { return h.Length > 0 && !blockIsWhole(table, h) }
	return !spoiled(layout.RangeDel) &&
		!slices.ContainsFunc(layout.Filter, func(h sstable.NamedBlockHandle) bool { return spoiled(h.Handle) }) &&
		!slices.ContainsFunc(layout.Data, func(h block.HandleWithProperties) bool { return spoiled(h.Handle) })
}

// salvage reads all that is whole of a table whose keys lie within bounds.
func salvage(table []byte, bounds Gap, o *pebble.Options) (s salvaged) {
	r, layout := openTable(table, o)
	var blocks []block.Handle
	if layout == nil {
		blocks = leadingBlocks(table)
	} else {
		for _, h := range layout.Data {
			blocks = append(blocks, h.Handle)
		}
	}
	low, inGap := bounds.Low, false
	for _, h := range blocks {
		if !blockIsWhole(table, h) {
			inGap = true
			continue
		}
		entries := readBlock(table[h.Offset:h.Offset+h.Length], o)
		if len(entries) == 0 {
			continue
		}
		if inGap {
			s.gaps = append(s.gaps, Gap{Low: low, High: entries[0].key.UserKey})
		}
		low, inGap = keyAfter(entries[len(entries)-1].key.UserKey), false
		s.entries = append(s.entries, entries...)
	}
	if (inGap || layout == nil) && bytes.Compare(low, bounds.High) < 0 {
		s.gaps = append(s.gaps, Gap{Low: low, High: bounds.High})
	}
	var whole bool
	if s.deletions, whole = rangeDeletions(r); !whole {
		s.gaps = append(s.gaps, Gap{bounds.Low, bounds.High, true})
	}
	return s
}

func keyAfter(k []byte) []byte { return append(slices.Clone(k), 0) }

// leadingBlocks finds the data blocks of a table without its index, up to the first that is
// spoiled. It does not search beyond that: a sender can put what looks like a block in a body.
func leadingBlocks(table []byte) (blocks []block.Handle) {
	const ownHeader, columns = 4, 7
	headerSize := int(colblk.HeaderSize(columns, ownHeader))
	for rest := table; len(rest) > headerSize; {
		if h := colblk.DecodeHeader(rest[ownHeader:]); h.Version != colblk.Version1 || h.Columns != columns {
			break
		}
		// The header ends with the offset of the last column, a bitmap that follows the values.
		end := int(min(uint64(binary.LittleEndian.Uint32(rest[headerSize-4:])), uint64(len(rest))))
		crc := crc32.Checksum(rest[:end], castagnoli)
		for ; end+4 <= len(rest) && (end < headerSize || rest[end-1] != 0 || !isChecksum(rest[end:], crc)); end++ {
			crc = crc32.Update(crc, castagnoli, rest[end:end+1])
		}
		if end+4 > len(rest) {
			break
		}
		blocks = append(blocks, block.Handle{Offset: uint64(len(table) - len(rest)), Length: uint64(end - 1)})
		rest = rest[end+4:]
	}
	return blocks
}

func readBlock(data []byte, o *pebble.Options) (entries []entry) {
	schema := o.KeySchemas[o.KeySchema]
	var decoder colblk.DataBlockDecoder
	decoder.Init(schema, append(make([]byte, 0, len(data)+16), data...)) // a copy, since it must be aligned
	var it colblk.DataBlockIter
	it.InitOnce(schema, o.Comparer, nil)
	_ = it.Init(&decoder, block.NoTransforms) // cannot fail
	for kv := it.First(); kv != nil; kv = it.Next() {
		entries = append(entries, entry{kv.K.Clone(), kv.InPlaceValue()})
	}
	return entries
}

func rangeDeletions(r *sstable.Reader) (spans []sstable.Span, whole bool) {
	if r == nil {
		return nil, false
	}
	it, err := r.NewRawRangeDelIter(context.Background(), sstable.NoFragmentTransforms, sstable.NoReadEnv)
	if it == nil || err != nil {
		return nil, err == nil
	}
	defer it.Close()
	span, err := it.First()
	for ; span != nil; span, err = it.Next() {
		spans = append(spans, span.Clone())
	}
	return spans, err == nil
}

// table returns what was salvaged as a table of the given size, which the MANIFEST
// has on record. It is made without a filter, so it is smaller, and is padded before its footer.
func (s *salvaged) table(size int, o *pebble.Options) ([]byte, error) {
	format := o.FormatMajorVersion.MaxTableFormat()
	options := o.MakeWriterOptions(0, format)
	options.FilterPolicy = pebble.NoFilterPolicy
	var file objstorage.MemObj
	w := sstable.NewRawWriter(&file, options)
	for _, e := range s.entries {
		_ = w.Add(e.key, e.value, false) // Close repeats any error
	}
	for _, span := range s.deletions {
		_ = w.EncodeSpan(span)
	}
	if err := errors.Join(w.Error(), w.Close()); err != nil {
		return nil, err
	}
	table := file.Data()
	if len(table) > size {
		return nil, fmt.Errorf("what is left of it takes %d bytes, and it had %d", len(table), size)
	}
	return slices.Insert(table, len(table)-format.FooterSize(), make([]byte, size-len(table))...), nil
}
