package wal

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"

	"holdfast/internal/event"
)

func (g *rig) storedFormat() (format string) {
	g.ok(g.get(formatKey(), func(value []byte) error { format = string(value); return nil }))
	return format
}

func TestFormat1StoreAndBackupAreRaised(t *testing.T) {
	g := openFixture(t)
	if g.format != 1 || g.storedFormat() != "2" {
		t.Fatalf("it was opened as format %d, and left as %s", g.format, g.storedFormat())
	}

	// Opening has changed nothing else, so this makes it a store of format 1 again.
	g.ok(g.update(func(tx *txn) error { tx.set(formatKey(), []byte("1")); return nil }))
	dir := filepath.Join(t.TempDir(), "restored")
	g.ok(Restore(bytes.NewReader(g.backup()), dir))
	restored := newRig(t, Options{Dir: dir})
	if restored.storedFormat() != "2" || !slices.Equal(restored.dump(), g.dump()) {
		t.Errorf("the restored store has format %s, and holds %q", restored.storedFormat(), restored.dump())
	}
}

func TestClaimsOfAFormerNameCount(t *testing.T) {
	g := openFixture(t)
	for i, want := range []event.RequestState{event.Duplicate, event.Accepted} {
		r, admission := g.request("logged", nil)
		r.Source, admission.FormerSources = "renamed", []string{"src", "other"}[i:]
		if g.ok(g.Append(r, admission)); r.State != want {
			t.Errorf("with the former names %v it is %s", admission.FormerSources, r.State)
		}
	}
}
