package wal

import (
	"bytes"
	"errors"
	"io"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/disktest"
)

// badSector is a disk on which one sector of one file cannot be read, until that file is replaced.
type badSector struct {
	FS
	name  atomic.Value // of the file, which may have links
	at    int64
	tries atomic.Int64 // to read that sector alone
}

func (b *badSector) mend() { b.name.Store("") }

func (b *badSector) Rename(from, to string) error {
	b.name.CompareAndSwap(b.PathBase(to), "")
	return b.FS.Rename(from, to)
}

func (b *badSector) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	f, err := b.FS.Open(name, options...)
	return badFile{f, b, b.PathBase(name)}, err
}

type badFile struct {
	vfs.File
	disk *badSector
	name string
}

func (f badFile) Read(p []byte) (int, error) {
	if f.disk.name.Load() == f.name { // only whole files are read so
		return 0, syscall.EIO
	}
	return f.File.Read(p)
}

func (f badFile) ReadAt(p []byte, at int64) (int, error) {
	if b := f.disk; b.name.Load() == f.name && at < b.at+4096 && at+int64(len(p)) > b.at {
		if at == b.at && len(p) <= 4096 {
			b.tries.Add(1)
		}
		return 0, syscall.EIO
	}
	return f.File.ReadAt(p, at)
}

// failAt makes the sector that holds text unreadable.
func (b *badSector) failAt(g *rig, text string) {
	path, at := g.findText(b.FS, []byte(text))
	b.at = at - at%4096
	b.name.Store(b.PathBase(path))
}

// logWithBadSector is pendingLog with the 50th event in that sector.
func logWithBadSector(t *testing.T) (*rig, *badSector, []*event.Request) {
	disk := &badSector{FS: disktest.New().FS()}
	g, requests := pendingLog(t, disk)
	disk.failAt(g, "evt-50.")
	return g, disk, requests
}

func TestUnreadableSectorCostsOnlyItsRecords(t *testing.T) {
	t.Parallel()
	for name, meet := range map[string]func(*rig) error{
		"read": func(g *rig) error {
			return g.from.Scan(key{0}, key{0xff}, false, func(_, _ []byte) bool { return true })
		},
		"scrub":  func(g *rig) error { return g.Scrub(t.Context()) },
		"backup": func(g *rig) error { return g.Backup(t.Context(), io.Discard) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, _, requests := logWithBadSector(t)
			if err := meet(g); !errors.Is(err, syscall.EIO) {
				t.Fatalf("it returned %v", err)
			}
			await.Until(t, "the healing", func() bool { g.clock.Advance(time.Second); return len(g.Losses()) > 0 })
			g.ok(errors.Join(g.engine.AwaitHealed(t.Context()), meet(g)))
			g.checkHole(requests)
		})
	}
}

func TestSectorThatReadsAgainCostsNothing(t *testing.T) {
	t.Parallel()
	g, disk, requests := logWithBadSector(t)
	if _, err := g.Load(requests[50].ID, nil); !errors.Is(err, syscall.EIO) {
		t.Fatalf("Load returned %v", err)
	}
	await.Until(t, "more than the least tries", func() bool { return disk.tries.Load() >= 8 })
	if _, err := g.Load(requests[0].ID, nil); err != nil || g.Healing().Busy {
		t.Errorf("the rest of the table gives %v, and the store says %+v", err, g.Healing())
	}
	disk.mend()
	g.clock.Advance(time.Hour)
	g.ok(errors.Join(g.Scrub(t.Context()), g.engine.AwaitHealed(t.Context())))
	if r, err := g.Load(requests[50].ID, nil); err != nil || !bytes.Equal(r.Body, requests[50].Body) || len(g.Losses()) > 0 {
		t.Errorf("afterwards: %v, %+v", err, g.Losses())
	}
}

func TestStartGoesRoundAnUnreadableSector(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"format", "evt-99."} { // which the start reads, before the writer and on it
		t.Run(text, func(t *testing.T) {
			t.Parallel()
			before := disktest.New()
			g, requests := pendingLog(t, before.FS())
			disk := &badSector{FS: before.PowerCut(nil).FS()}
			disk.failAt(g, text)
			var s *Store
			opened := make(chan error, 1)
			go func() {
				var err error
				s, err = Open(Options{Dir: "/data", FS: disk, Clock: g.clock})
				opened <- err
			}()
			await.Until(t, "the start", func() bool { g.clock.Advance(time.Second); return len(opened) > 0 })
			g.ok(<-opened)
			defer s.Close()
			g.ok(s.engine.AwaitHealed(t.Context()))
			if _, err := s.Load(requests[10].ID, nil); err != nil || len(s.Losses()) != 1 {
				t.Errorf("Load returned %v, and the losses are %+v", err, s.Losses())
			}
		})
	}
}
