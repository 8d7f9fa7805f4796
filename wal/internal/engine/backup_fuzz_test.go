package engine

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"path/filepath"
	"testing"
)

// FuzzBackup checks that a made-up archive is refused, and names no file outside the store on the way.
func FuzzBackup(f *testing.F) {
	f.Add(storeFolder+"/000001.sst", []byte("table"), []byte{})
	f.Fuzz(func(t *testing.T, name string, content, rest []byte) {
		var file bytes.Buffer
		zipper, _ := gzip.NewWriterLevel(&file, gzip.NoCompression)
		archive := tar.NewWriter(zipper)
		if archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))}) == nil {
			_, _ = archive.Write(content)
			_ = archive.Flush()
		}
		_, _ = zipper.Write(rest)
		_ = zipper.Close()
		err := readBackup(&file, func(name string, fill func(io.Writer) error) error {
			if !filepath.IsLocal(name) || filepath.Base(name) != name {
				t.Errorf("saves %q", name)
			}
			return fill(io.Discard)
		})
		if !errors.Is(err, ErrBadBackup) {
			t.Errorf("gives %v", err)
		}
	})
}
