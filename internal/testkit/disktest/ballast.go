package disktest

import (
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// sparseBallast keeps only the size of the files in a store's ballast folder. Nothing reads them, and
// their 48 MiB would be most of the cost of starting a gateway.
type sparseBallast struct {
	vfs.FS
	sizes *sync.Map // of *atomic.Int64, by path
}

func (fs sparseBallast) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(name, category)
	if err != nil || fs.PathBase(fs.PathDir(name)) != "ballast" {
		return f, err
	}
	sparse := sparseFile{f, new(atomic.Int64)}
	fs.sizes.Store(name, sparse.size)
	return sparse, nil
}

func (fs sparseBallast) Stat(name string) (vfs.FileInfo, error) {
	info, err := fs.FS.Stat(name)
	if size, sparse := fs.sizes.Load(name); sparse && err == nil {
		info = sparseInfo{info, size.(*atomic.Int64).Load()}
	}
	return info, err
}

type sparseFile struct {
	vfs.File
	size *atomic.Int64
}

func (f sparseFile) Write(p []byte) (int, error) {
	f.size.Add(int64(len(p)))
	return len(p), nil
}

type sparseInfo struct {
	vfs.FileInfo
	size int64
}

func (i sparseInfo) Size() int64 { return i.size }
