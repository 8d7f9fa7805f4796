package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
)

// ErrInUse says that another process has the data folder open.
var ErrInUse = errors.New("another Holdfast is using this data folder")

// ErrNewerFormat refuses a store that is not damaged, only unknown.
var ErrNewerFormat = errors.New(
	"a newer Holdfast wrote it; run that version, or restore a backup from before the upgrade")

// damaged says what is wrong and what to do.
func damaged(cause error) error {
	if !errors.Is(cause, ErrDamaged) {
		cause = fmt.Errorf("%w: %w", ErrDamaged, cause)
	}
	return fmt.Errorf("%w. Check the disk, then run `holdfast repair`, which saves all that can be read", cause)
}

// diagnose tells damage from a newer format, and from an error of the system's, such as a read that may work next time.
func diagnose(err error) error {
	errno, ofSystem := errors.AsType[syscall.Errno](err)
	if err == nil || ofSystem && errno != syscall.ENOENT || errors.Is(err, ErrNewerFormat) {
		return err
	}
	return damaged(err)
}

// lockFolder takes the lock that Pebble expects on a store's folder.
func lockFolder(files FS, dir string) (*pebble.Lock, error) {
	lock, err := pebble.LockDirectory(dir, files)
	var cannotOpen *fs.PathError
	if err != nil && !errors.As(err, &cannotOpen) && !errors.Is(err, syscall.ENOLCK) {
		return nil, fmt.Errorf("%w: stop it first, or set another data_dir", ErrInUse)
	}
	return lock, err
}

// inspect refuses a store that is damaged or too new, and writes nothing. Left
// to itself, Pebble would start afresh without its markers and delete every table that it does not know.
func (e *Engine) inspect() error {
	names, err := e.FS.List(e.storeDir())
	if err != nil {
		return err
	}
	has := func(part string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, part) })
	}
	if !has(tableSuffix) && !has("OPTIONS-") && (!has(logSuffix) || has("marker.manifest.")) {
		return nil // new, or its creation was cut short
	}
	for _, part := range [...]string{"marker.manifest.", "MANIFEST-", "marker.format-version.", logSuffix} {
		if part == logSuffix {
			if w, _ := ReadWitness[struct{}](e); w != nil { // which tells whether it held anything
				continue
			}
		}
		if !has(part) && (has(tableSuffix) || part == "marker.manifest.") {
			return damaged(fmt.Errorf("its file *%s* is missing", part))
		}
	}

	options := e.pebble.Clone()
	options.ReadOnly = true
	db, err := pebble.Open(e.storeDir(), options)
	if err != nil {
		return cmp.Or(newerLayout(err), diagnose(err))
	}
	err = errors.Join(e.checkManifest(db, names), e.checkLastLog(names), e.checkVitalTables(db))
	if err == nil && !e.Healing().Busy {
		err = e.hooks.Check(Reader{from: db})
	}
	return diagnose(errors.Join(err, db.Close()))
}

// newerLayout returns an error if err, from opening the engine, says that a newer one wrote its files.
func newerLayout(err error) error {
	if strings.Contains(err.Error(), "unknown format major version") {
		return fmt.Errorf("%w: its files have a layout that this Holdfast does not know", ErrNewerFormat)
	}
	return nil
}

// checkLastLog finds damage in the last block of the newest WAL, which Pebble takes for its end.
func (e *Engine) checkLastLog(names []string) error {
	logs := numbered(names, logSuffix)
	if len(logs) == 0 {
		return nil
	}
	last := logs[len(logs)-1]
	data, err := readFile(e.FS, e.path(storeFolder, last.name))
	// A WAL that was closed has an end mark.
	e.emptyLog = !slices.ContainsFunc(data, func(b byte) bool { return b != 0 }) || isLeftOver(last.number, names)
	if _, damaged := salvageLog(data, last.number); damaged {
		return fmt.Errorf("%s has a bad checksum before its end", last.name)
	}
	return err
}

// isLeftOver reports whether a WAL is from before the last start, which numbers its WAL just before its OPTIONS file.
func isLeftOver(log uint64, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		number, isOptions := strings.CutPrefix(name, "OPTIONS-")
		n, err := strconv.ParseUint(number, 10, 64)
		return isOptions && err == nil && n > log+1
	})
}

func (e *Engine) checkVitalTables(db *pebble.DB) error {
	tables, err := tablesOf(db)
	for _, t := range tables {
		if err == nil && slices.ContainsFunc(e.Layout.Vital, t.bounds.Overlaps) {
			err = e.checkSectors(context.Background(), t.name, t.bounds)
		}
	}
	return err
}

// checkManifest tells damage to the MANIFEST from a last write that a crash cut
// short; Pebble reads both as its end. After a crash, the tables that it does not list still have their WALs.
func (e *Engine) checkManifest(db *pebble.DB, names []string) error {
	levels, err := db.SSTables()
	if err != nil {
		return err
	}
	var newestListed uint64
	for _, table := range slices.Concat(levels...) {
		newestListed = max(newestListed, uint64(table.BackingSSTNum))
	}
	logs, tables := numbered(names, logSuffix), numbered(names, tableSuffix)
	unlisted := slices.IndexFunc(tables, func(t numberedFile) bool { return t.number > newestListed })
	if unlisted < 0 || len(logs) > 0 && logs[0].number <= tables[unlisted].number {
		return nil
	}
	desc, err := pebble.Peek(e.storeDir(), e.FS)
	if err != nil {
		return err
	}
	manifest, err := e.FS.Open(desc.ManifestFilename)
	if err != nil {
		return err
	}
	defer manifest.Close()
	for records := record.NewReader(manifest, 0); ; {
		edit, err := records.Next()
		if err == nil {
			_, err = io.Copy(io.Discard, edit)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s is incomplete: %w", desc.ManifestFilename, err)
		}
	}
}
