package wal

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"holdfast/internal/event"
	"holdfast/wal/internal/engine"
)

func (g *rig) backup() []byte {
	g.t.Helper()
	var archive bytes.Buffer
	g.ok(g.Backup(g.t.Context(), &archive))
	return archive.Bytes()
}

func TestBackupUnderLoadHoldsWhatWasAcknowledged(t *testing.T) {
	g := newRig(t, Options{Dir: t.TempDir(), MaxSize: 16 << 20})
	g.fill("old", 500, 4000)
	ctx, stop := context.WithCancel(t.Context())
	acked := make(chan event.ID, 1<<16)
	var senders sync.WaitGroup
	for sender := range 4 {
		senders.Go(func() {
			for i := 0; ctx.Err() == nil && i < cap(acked)/4; i++ {
				id := fmt.Sprint(sender, "-", i)
				if r, admission := g.request(id, []byte(id)); g.Append(r, admission) == nil {
					acked <- r.ID
				}
			}
		})
	}
	var before []event.ID
	for len(before) < 200 || len(acked) > 0 {
		before = append(before, <-acked)
	}
	archive := g.backup()
	stop()
	senders.Wait()
	g.ok(VerifyBackup(bytes.NewReader(archive)))

	dir := filepath.Join(t.TempDir(), "new")
	g.ok(Restore(bytes.NewReader(archive), dir, Records[[]byte]("lanes").Put("app", []byte("paused")), Write{apply: func(*txn) {
		if _, err := Open(Options{Dir: dir}); err == nil {
			t.Error("the store opened before it was prepared")
		}
	}}))
	restored := newRig(t, Options{Dir: dir})
	for _, id := range before {
		if r, err := restored.Load(id, nil); err != nil || string(r.Body) != r.EventID {
			t.Fatalf("%s is lost: %v", id, err)
		}
	}
	restored.checkCounts()
	if note, err := restored.Note("lanes", "app"); string(note) != "paused" {
		t.Fatalf("the note is %q, %v", note, err)
	}
}

func TestCheckpointNeverStays(t *testing.T) {
	g := newRig(t, Options{Dir: t.TempDir()})
	expectNone := func(when string) {
		t.Helper()
		if left, _ := filepath.Glob(filepath.Join(g.engine.Dir, backupFolder, "*")); len(left) > 0 {
			t.Fatalf("%v is left after %s", left, when)
		}
	}
	g.backup()
	expectNone("a backup")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := g.Backup(ctx, io.Discard); !errors.Is(err, context.Canceled) {
		t.Fatalf("Backup returned %v", err)
	}
	expectNone("a cancelled backup")
	g.ok(errors.Join(os.MkdirAll(filepath.Join(g.engine.Dir, backupFolder, "crashed", "more"), 0o700), g.Close()))
	newRig(t, Options{Dir: g.engine.Dir})
	expectNone("a restart")
}

// repack returns archive with its entries passed through edit, and gzip's own checksum correct.
func repack(t *testing.T, archive []byte, edit func(*tar.Header, []byte) (keep bool)) []byte {
	var out bytes.Buffer
	in, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		t.Fatal(err)
	}
	compressed := gzip.NewWriter(&out)
	from, to := tar.NewReader(in), tar.NewWriter(compressed)
	for header, err := from.Next(); err == nil; header, err = from.Next() {
		if data, _ := io.ReadAll(from); edit(header, data) {
			_ = to.WriteHeader(header)
			_, _ = to.Write(data)
		}
	}
	if err := errors.Join(to.Close(), compressed.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestBadBackupRestoresNothing(t *testing.T) {
	g := newRig(t, Options{})
	g.fill("e", 20, 1000)
	archive := g.backup()
	g.ok(VerifyBackup(bytes.NewReader(repack(t, archive, func(*tar.Header, []byte) bool { return true }))))
	wal := func(edit func(*tar.Header, []byte) bool) []byte {
		return repack(t, archive, func(h *tar.Header, data []byte) bool { return !strings.HasSuffix(h.Name, logSuffix) || edit(h, data) })
	}
	for name, bad := range map[string][]byte{
		"empty":         nil,
		"text":          []byte("this is some other file altogether"),
		"half":          archive[:len(archive)/2],
		"one byte less": archive[:len(archive)-1],
		"flipped":       flipMiddle(slices.Clone(archive)),
		"two joined":    slices.Concat(archive, archive),
		"edited":        wal(func(_ *tar.Header, data []byte) bool { return flipMiddle(data) != nil }),
		"file missing":  wal(func(*tar.Header, []byte) bool { return false }),
		"no end marker": repack(t, archive, func(h *tar.Header, _ []byte) bool { return h.Name != sumsEntry }),
		"escape":        wal(func(h *tar.Header, _ []byte) bool { h.Name = "store/../../../escaped"; return true }),
		"link": wal(func(h *tar.Header, _ []byte) bool {
			h.Typeflag, h.Linkname, h.Size = tar.TypeSymlink, "..", 0
			return true
		}),
	} {
		parent := t.TempDir()
		verified, restored := VerifyBackup(bytes.NewReader(bad)), Restore(bytes.NewReader(bad), filepath.Join(parent, "data"))
		if left, _ := os.ReadDir(parent); !errors.Is(verified, engine.ErrBadBackup) || !errors.Is(restored, engine.ErrBadBackup) || len(left) > 0 {
			t.Errorf("%s: VerifyBackup returned %v and Restore %v, leaving %v", name, verified, restored, left)
		}
	}
	dir, refusal := t.TempDir(), errors.New("no")
	err := Restore(bytes.NewReader(archive), dir, Write{err: refusal})
	if left, _ := os.ReadDir(dir); !errors.Is(err, refusal) || len(left) > 0 {
		t.Errorf("a failed preparation returned %v, leaving %v", err, left)
	}
}

func TestRestoreNeedsAnEmptyFolder(t *testing.T) {
	g := newRig(t, Options{Dir: t.TempDir()})
	archive := g.backup()
	if err := Restore(bytes.NewReader(archive), g.engine.Dir); !errors.Is(err, engine.ErrInUse) {
		t.Fatalf("into a folder in use: %v", err)
	}
	g.ok(g.Close())
	if err := Restore(bytes.NewReader(archive), g.engine.Dir); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Fatalf("into a folder with a store: %v", err)
	}
	mount := t.TempDir()
	g.ok(errors.Join(os.Mkdir(filepath.Join(mount, "lost+found"), 0o700), os.MkdirAll(filepath.Join(mount, restoreFolder, storeFolder), 0o700)))
	if _, err := Open(Options{Dir: mount}); err == nil || !strings.Contains(err.Error(), "interrupted") {
		t.Fatalf("opening after a killed restore: %v", err)
	}
	g.ok(Restore(bytes.NewReader(archive), mount))
}

func TestRestoreByRootBelongsToTheFoldersOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to give files away")
	}
	g, dir := newRig(t, Options{}), t.TempDir()
	g.ok(os.Chown(dir, 1234, 5678))
	g.ok(Restore(bytes.NewReader(g.backup()), dir))
	for _, path := range append(storeFiles(t, dir, "*"), filepath.Join(dir, storeFolder)) {
		var stat syscall.Stat_t
		if g.ok(syscall.Stat(path, &stat)); stat.Uid != 1234 || stat.Gid != 5678 {
			t.Errorf("%s belongs to %d:%d", path, stat.Uid, stat.Gid)
		}
	}
}
