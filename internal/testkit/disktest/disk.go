// Package disktest gives tests a disk in memory that can lose power, fail and stall.
package disktest

import (
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// Disk is a file system that remembers what has been synced.
type Disk struct {
	mem      *vfs.MemFS
	ballast  sync.Map
	hook     atomic.Pointer[func(Op) error]
	readHook atomic.Pointer[func(Read) error]
}

// Op is a change that is about to be made to the disk.
type Op struct {
	Path  string
	Sync  bool
	Close bool
}

// SyncsLog reports whether the operation is the fsync that an acknowledgement waits for.
func (op Op) SyncsLog() bool { return op.Sync && strings.HasSuffix(op.Path, ".log") }

// OfWitness reports whether op is a part of writing the witness, which follows the last event by a moment of real time.
func (op Op) OfWitness() bool {
	return op.Path == "/data" || strings.HasPrefix(op.Path, "/data/witness")
}

// Read is the opening of a file for reading, or a read from one, that is about to be made.
type Read struct {
	Path string
	Open bool
}

// New returns an empty disk.
func New() *Disk { return &Disk{mem: vfs.NewCrashableMem()} }

// FS is the disk, for wal.Options.
func (d *Disk) FS() vfs.FS {
	return strictFS{errorfs.Wrap(sparseBallast{d.mem, &d.ballast}, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpOpen || op.Kind == errorfs.OpFileRead || op.Kind == errorfs.OpFileReadAt {
			if hook := d.readHook.Load(); hook != nil && *hook != nil {
				return (*hook)(Read{Path: op.Path, Open: op.Kind == errorfs.OpOpen})
			}
		}
		hook := d.hook.Load()
		if hook == nil || *hook == nil || op.Kind.ReadOrWrite() != errorfs.OpIsWrite {
			return nil
		}
		sync := op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
		return (*hook)(Op{Path: op.Path, Sync: sync, Close: op.Kind == errorfs.OpFileClose})
	}))}
}

// strictFS fails to remove a missing file, as a real disk does and errorfs does not.
type strictFS struct{ vfs.FS }

func (fs strictFS) Remove(name string) error {
	if _, err := fs.Stat(name); err != nil {
		return err
	}
	return fs.FS.Remove(name)
}

// Intercept calls hook before every change from now on. It may block, or fail the change. nil ends that.
func (d *Disk) Intercept(hook func(Op) error) { d.hook.Store(&hook) }

// InterceptReads is Intercept for reads.
func (d *Disk) InterceptReads(hook func(Read) error) { d.readHook.Store(&hook) }

// Flip turns over the bits of mask in one byte of a file, for good, as rot does.
func (d *Disk) Flip(path string, offset int64, mask byte) error {
	f, err := d.mem.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	b := make([]byte, 1)
	if _, err = f.ReadAt(b, offset); err == nil {
		b[0] ^= mask
		_, err = f.WriteAt(b, offset)
	}
	return errors.Join(err, f.Sync(), f.Close())
}

// PowerCut returns the disk as it would be found after losing power now: what
// was synced and, unless random is nil, a random part of the rest. d itself runs on.
func (d *Disk) PowerCut(random *rand.Rand) *Disk {
	var unsynced vfs.CrashCloneCfg
	if random != nil {
		unsynced = vfs.CrashCloneCfg{UnsyncedDataPercent: random.IntN(101), RNG: random}
	}
	return &Disk{mem: d.mem.CrashClone(unsynced)}
}
