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
	"testing"

	"github.com/cockroachdb/pebble/v2"
)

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

// closeUnflushed leaves the WAL as a crash does.
func (g *rig) closeUnflushed() {
	g.started.Store(false)
	g.ok(g.Close())
}

// closedStore has requests in tables and in a WAL.
func closedStore(t *testing.T) string {
	g := newRig(t, Options{Dir: t.TempDir()})
	for _, name := range []string{"a", "b", "c"} {
		g.fill(name, 20, 4000)
		g.ok(g.db.Flush())
	}
	g.ok(g.Close())
	g = newRig(t, Options{Dir: g.dir})
	for i := range 40 {
		g.fill(fmt.Sprint("logged", i), 1, 4000)
	}
	g.closeUnflushed()
	return g.dir
}

func TestDamagedStoreIsRefusedAndLeftAloneUntilRepaired(t *testing.T) {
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
	g = newRig(t, Options{Dir: g.dir})
	g.ok(errors.Join(g.db.Compact(t.Context(), key{0}, key{0xff}, false), g.Close()))
	g = newRig(t, Options{Dir: g.dir})
	g.add("evt", nil)
	g.closeUnflushed()
	// Recovery's flush is now the last edit, and its WAL is gone.
	options := g.options(0)
	options.Lock, options.DisableAutomaticCompactions = nil, true
	db, err := pebble.Open(g.storeDir(), options)
	g.ok(err)
	g.ok(db.Close())
	logs := storeFiles(t, g.dir, "*.log")
	for _, old := range logs[:len(logs)-1] { // Pebble may close before it has deleted them
		g.ok(os.Remove(old))
	}
	manifests := storeFiles(t, g.dir, "MANIFEST-*")
	rewrite(t, manifests[len(manifests)-1], func(data []byte) []byte { return data[:len(data)-5] })
	if _, err := Open(Options{Dir: g.dir}); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "is incomplete") {
		t.Fatalf("Open returned %v", err)
	}
}

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	g := newRig(t, Options{Dir: t.TempDir()})
	g.ok(g.Update(func(tx *Tx) error { tx.set(formatKey(), []byte("999")); return nil }))
	g.ok(g.Close())
	before := fingerprint(t, g.dir)
	if _, err := Open(Options{Dir: g.dir}); !errors.Is(err, errNewerFormat) || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "format 999") {
		t.Fatalf("Open returned %v", err)
	}
	if !maps.Equal(before, fingerprint(t, g.dir)) {
		t.Fatal("the store was altered")
	}
}

func TestSecondProcessIsRefused(t *testing.T) {
	const variable = "HOLDFAST_TEST_OPEN"
	if dir := os.Getenv(variable); dir != "" {
		if _, err := Open(Options{Dir: dir}); !errors.Is(err, ErrInUse) {
			t.Fatalf("Open returned %v", err)
		}
		return
	}
	g := newRig(t, Options{Dir: t.TempDir()})
	second := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	second.Env = append(os.Environ(), variable+"="+g.dir)
	if out, err := second.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	g.add("still works", nil)
}
