package engine

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func readFile(files FS, path string) ([]byte, error) {
	f, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, err
	}
	return data, nil
}

// writeFile syncs the file, and leaves its folder to the caller.
func writeFile(files FS, path string, data []byte) error {
	f, err := files.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Sync(), f.Close())
}

// replaceFile leaves either the old file or the new, whenever the power fails.
func replaceFile(files FS, path string, data []byte) error {
	if err := writeFile(files, path+".tmp", data); err != nil {
		return err
	}
	return errors.Join(files.Rename(path+".tmp", path), syncDir(files, files.PathDir(path)))
}

func syncDir(files FS, path string) error {
	dir, err := files.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// numberedFile is a WAL or a table. Later ones have higher numbers.
type numberedFile struct {
	name   string
	number uint64
}

// numbered picks the files of one kind from names, oldest first.
func numbered(names []string, suffix string) (files []numberedFile) {
	for _, name := range names {
		stem, has := strings.CutSuffix(name, suffix)
		if n, err := strconv.ParseUint(stem, 10, 64); has && err == nil {
			files = append(files, numberedFile{name, n})
		}
	}
	slices.SortFunc(files, func(a, b numberedFile) int { return cmp.Compare(a.number, b.number) })
	return files
}
