package engine

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
)

// ErrDamaged marks stored data that cannot be read.
var ErrDamaged = errors.New("the store is damaged")

// rebuildFile holds a Damage, in the store's folder, from before a table is replaced until the rebuild has ended.
const rebuildFile = "REBUILD"

// Damage is what a rebuild has to allow for.
type Damage struct {
	ID    string
	Files []string
	Gaps  []Gap
	// Unbounded says that whole writes or tables are missing, so that any key may be.
	Unbounded bool
	// Missing holds pairs of positions (see RepairHooks), between which writes are missing.
	Missing []string
	// Repair says that nothing vouches for the files, so that everything is checked.
	Repair bool
	// OpenEnd is the last position that a repair found, if nothing shows that no more came after it.
	OpenEnd *string
}

// Gap is a range of keys, from Low up to but not including High, in which entries were lost.
// Older versions of its keys, and deleted keys, may have come back from other tables.
type Gap struct {
	Low, High []byte
	// Deletions says that only range deletions were lost.
	Deletions bool
}

// Overlaps reports whether g reaches into a key space.
func (g Gap) Overlaps(space byte) bool {
	return bytes.Compare(g.Low, []byte{space + 1}) < 0 && bytes.Compare([]byte{space}, g.High) < 0
}

// Covers reports whether the entry under k was in a block that is lost.
func (d *Damage) Covers(k []byte) bool {
	return slices.ContainsFunc(d.Gaps, func(g Gap) bool {
		return bytes.Compare(g.Low, k) <= 0 && bytes.Compare(k, g.High) < 0
	})
}

// Touches reports whether any key of a space may be missing or stale. A nil Damage touches nothing.
func (d *Damage) Touches(space byte) bool {
	return d != nil && (d.Unbounded || slices.ContainsFunc(d.Gaps, func(g Gap) bool { return g.Overlaps(space) }))
}

// MayHaveLost reports whether entries of a key space may be gone, as opposed to back from the dead.
func (d *Damage) MayHaveLost(space byte) bool {
	return d.Unbounded || slices.ContainsFunc(d.Gaps, func(g Gap) bool { return !g.Deletions && g.Overlaps(space) })
}

// Damage returns what no rebuild has allowed for yet, or nil.
func (e *Engine) Damage() *Damage { return e.healing.damage.Load() }

// recordDamage adds to the rebuild file. Pebble must be closed.
func (e *Engine) recordDamage(d Damage) error {
	d.ID = e.stamp() + "-" + hex.EncodeToString(RandomBytes(4))
	if old := e.Damage(); old != nil {
		d = Damage{
			ID: old.ID, Files: slices.Compact(slices.Concat(old.Files, d.Files)), Gaps: slices.Concat(old.Gaps, d.Gaps),
			Unbounded: old.Unbounded || d.Unbounded, Missing: slices.Concat(old.Missing, d.Missing),
			Repair: old.Repair || d.Repair, OpenEnd: cmp.Or(old.OpenEnd, d.OpenEnd),
		}
	}
	encoded, err := json.Marshal(d)
	if err == nil {
		err = replaceFile(e.FS, e.path(storeFolder, rebuildFile), encoded)
	}
	if err == nil {
		e.healing.damage.Store(&d)
	}
	return err
}

// loadDamage picks up a rebuild that was cut short.
func (e *Engine) loadDamage() error {
	encoded, err := readFile(e.FS, e.path(storeFolder, rebuildFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var d Damage
	if json.Unmarshal(encoded, &d) != nil {
		d = Damage{ID: rebuildFile, Files: []string{rebuildFile}, Unbounded: true}
	}
	e.healing.damage.Store(&d)
	return nil
}

// rebuild has the owner allow for the damage, if there is any, and then forgets it.
func (e *Engine) rebuild() error {
	d := e.Damage()
	if d == nil {
		return nil
	}
	if err := e.hooks.Rebuild(d); err != nil {
		return err
	}
	if err := errors.Join(e.FS.RemoveAll(e.path(storeFolder, rebuildFile)), syncDir(e.FS, e.storeDir())); err != nil {
		return err
	}
	e.healing.damage.Store(nil)
	return nil
}
