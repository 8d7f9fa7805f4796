package wal

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"holdfast/wal/internal/engine"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// The names in a data folder are documented.
const (
	storeFolder, backupFolder, restoreFolder, repairFolder = "store", "backup.tmp", "restore.tmp", "repair.tmp"
	damagedFolder, witnessFile, sumsEntry                  = "damaged", "witness", "SHA256SUMS"
	tableSuffix, logSuffix                                 = ".sst", ".log"
)

func (g *rig) compact() error {
	g.engine.Upkeep.Lock()
	defer g.engine.Upkeep.Unlock()
	return g.engine.Reclaim(g.t.Context(), engine.Range{Start: key{0}, End: key{0xff}})
}

// editClosed opens a store behind Holdfast's back.
func editClosed(t *testing.T, files FS, dir string, edit func(*pebble.DB) error) {
	t.Helper()
	db, err := pebble.Open(filepath.Join(dir, storeFolder), &pebble.Options{FS: files, DisableAutomaticCompactions: true})
	if err == nil {
		err = errors.Join(edit(db), db.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// storeFiles lists the files of dir's store that match pattern, oldest first.
func storeFiles(t *testing.T, dir, pattern string) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, storeFolder, pattern))
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	return paths
}

func rewrite(t *testing.T, path string, edit func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err := errors.Join(err, os.WriteFile(path, edit(data), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func fingerprint(t *testing.T, dir string) map[string][32]byte {
	sums := map[string][32]byte{}
	for _, path := range storeFiles(t, dir, "*") {
		data, _ := os.ReadFile(path)
		sums[path] = sha256.Sum256(data)
	}
	return sums
}

func flipMiddle(data []byte) []byte { data[len(data)/2] ^= 0xff; return data }

// fullAtTheEnd is the real disk, which says that it has no room for a flush once full is set.
type fullAtTheEnd struct {
	FS
	full atomic.Bool
}

func (f *fullAtTheEnd) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	usage, err := f.FS.GetDiskUsage(path)
	if f.full.Load() {
		usage.AvailBytes = 0
	}
	return usage, err
}

// crash runs a store in dir, and leaves its WAL and its witness as a crash after the last fsync does.
func crash(t *testing.T, dir string, before func(*rig)) {
	files := &fullAtTheEnd{FS: vfs.Default}
	g := newRig(t, Options{Dir: dir, FS: files})
	before(g)
	path := filepath.Join(dir, witnessFile)
	witness, err := os.ReadFile(path)
	files.full.Store(true)
	g.ok(errors.Join(err, g.Close(), os.WriteFile(path, witness, 0o600)))
}

// closedStore has requests in tables and in a WAL.
func closedStore(t *testing.T) string {
	g := newRig(t, Options{Dir: t.TempDir()})
	for _, name := range []string{"a", "b", "c"} {
		g.fill(name, 20, 4000)
		g.ok(g.engine.Flush())
	}
	g.ok(g.Close())
	crash(t, g.engine.Dir, func(g *rig) {
		for i := range 40 {
			g.fill(fmt.Sprint("logged", i), 1, 4000)
		}
	})
	return g.engine.Dir
}

func TestDamagedStoreIsRefusedAndLeftAloneUntilRepaired(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	remove := func(pattern string) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			for _, path := range storeFiles(t, dir, pattern) {
				_ = os.Remove(path)
			}
		}
	}
	spoil := func(pattern string, edit func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			paths := storeFiles(t, dir, pattern)
			rewrite(t, paths[len(paths)-1], edit)
		}
	}
	halve := func(data []byte) []byte { return data[:len(data)/2] }
	flipLate := func(data []byte) []byte { data[len(data)-20] ^= 0xff; return data }
	for name, harm := range map[string]func(*testing.T, string){
		"no manifest":        remove("MANIFEST-*"),
		"no manifest marker": remove("marker.manifest.*"),
		"no format marker":   remove("marker.format-version.*"),
		"no markers":         remove("marker.*"),
		"end of WAL":         spoil("*.log", func(data []byte) []byte { data[bytes.Index(data, []byte("logged35"))] ^= 1; return data }),
		"no tables":          remove("*.sst"),
		"short table":        spoil("*.sst", halve),
		"WAL":                spoil("*.log", flipMiddle),
		"manifest":           spoil("MANIFEST-*", flipMiddle),
		"end of manifest":    spoil("MANIFEST-*", flipLate),
		"short manifest":     spoil("MANIFEST-*", halve),
		"empty manifest":     spoil("MANIFEST-*", func([]byte) []byte { return nil }),
	} {
		t.Run(name, func(t *testing.T) {
			dir := closedStore(t)
			harm(t, dir)
			before := fingerprint(t, dir)
			_, err := Open(Options{Dir: dir})
			if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "holdfast repair") {
				t.Fatalf("Open returned %v", err)
			}
			if !maps.Equal(before, fingerprint(t, dir)) {
				t.Fatal("the store was altered")
			}
			checkRepair(t, dir, name)
		})
	}
}

// Pebble alone would take this for a crash, and delete the tables of the lost edit.
func TestLostManifestEditIsNoticed(t *testing.T) {
	g := newRig(t, Options{Dir: t.TempDir()})
	g.ok(g.Close())
	g = newRig(t, Options{Dir: g.engine.Dir})
	g.ok(errors.Join(g.compact(), g.Close()))
	crash(t, g.engine.Dir, func(g *rig) { g.add("evt", nil) })
	// Recovery's flush is now the last edit, and its WAL is gone.
	editClosed(t, vfs.Default, g.engine.Dir, func(*pebble.DB) error { return nil })
	logs := storeFiles(t, g.engine.Dir, "*.log")
	for _, old := range logs[:len(logs)-1] { // Pebble may close before it has deleted them
		g.ok(os.Remove(old))
	}
	manifests := storeFiles(t, g.engine.Dir, "MANIFEST-*")
	rewrite(t, manifests[len(manifests)-1], func(data []byte) []byte { return data[:len(data)-5] })
	if _, err := Open(Options{Dir: g.engine.Dir}); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "is incomplete") {
		t.Fatalf("Open returned %v", err)
	}
}

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	g := newRig(t, Options{Dir: t.TempDir()})
	g.ok(g.update(func(tx *txn) error { tx.set(formatKey(), []byte("999")); return nil }))
	g.ok(g.Close())
	before := fingerprint(t, g.engine.Dir)
	if _, err := Open(Options{Dir: g.engine.Dir}); !errors.Is(err, engine.ErrNewerFormat) || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "format 999") {
		t.Fatalf("Open returned %v", err)
	}
	if !maps.Equal(before, fingerprint(t, g.engine.Dir)) {
		t.Fatal("the store was altered")
	}
}

func TestSecondProcessIsRefused(t *testing.T) {
	const variable = "HOLDFAST_TEST_OPEN"
	if dir := os.Getenv(variable); dir != "" {
		if _, err := Open(Options{Dir: dir}); !errors.Is(err, engine.ErrInUse) {
			t.Fatalf("Open returned %v", err)
		}
		return
	}
	g := newRig(t, Options{Dir: t.TempDir()})
	second := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	second.Env = append(os.Environ(), variable+"="+g.engine.Dir)
	if out, err := second.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	g.add("still works", nil)
}
