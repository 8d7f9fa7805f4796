package disktest

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
)

// Block is a part of a file that stands or falls together.
type Block struct {
	Path   string
	Offset int64
	Data   []byte
	// Kind is "data" and the first letter of the table's first key, another part of a table,
	// or the start of the file's name.
	Kind string
}

// Blocks cuts the files of a store's folder into blocks: tables into their own, and others into pages.
func (d *Disk) Blocks(dir string) (blocks []Block, err error) {
	names, err := d.mem.List(dir)
	slices.Sort(names)
	for _, name := range names {
		path := d.mem.PathJoin(dir, name)
		f, err := d.mem.Open(path)
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(f)
		if err := errors.Join(err, f.Close()); err != nil {
			return nil, err
		}
		if strings.HasSuffix(name, ".sst") {
			more, err := tableBlocks(path, data)
			if err != nil {
				return nil, err
			}
			blocks = append(blocks, more...)
			continue
		}
		page := 512
		if strings.HasSuffix(name, ".log") {
			page = 4096
		}
		kind := strings.Trim(name, "0123456789.-")
		for at := 0; at < len(data); at += page {
			blocks = append(blocks, Block{path, int64(at), data[at:min(at+page, len(data))], kind})
		}
	}
	return blocks, err
}

func tableBlocks(path string, data []byte) (blocks []Block, err error) {
	var file objstorage.MemObj
	var options pebble.Options
	options.EnsureDefaults()
	if err := file.Write(slices.Clone(data)); err != nil {
		return nil, err
	}
	r, err := sstable.NewReader(context.Background(), &file, options.MakeReaderOptions())
	if err != nil {
		return nil, err
	}
	defer r.Close()
	layout, err := r.Layout()
	if err != nil {
		return nil, err
	}
	keys, err := r.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	if err != nil {
		return nil, err
	}
	defer keys.Close()
	add := func(kind string, h block.Handle) {
		if h.Length > 0 {
			end := min(h.Offset+h.Length+block.TrailerLen, uint64(len(data)))
			blocks = append(blocks, Block{path, int64(h.Offset), data[h.Offset:end], kind})
		}
	}
	if first := keys.First(); first != nil {
		for _, h := range layout.Data {
			add("data "+string(first.K.UserKey[:1]), h.Handle)
		}
	}
	for _, h := range append(layout.Index, layout.TopIndex) {
		add("index", h)
	}
	for _, h := range layout.Filter {
		add("filter", h.Handle)
	}
	add("deletions", layout.RangeDel)
	add("properties", layout.Properties)
	add("metaindex", layout.MetaIndex)
	add("footer", layout.Footer)
	return blocks, nil
}
