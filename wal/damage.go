package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
)

// ErrInUse says that another process has the data folder open.
var ErrInUse = errors.New("another Holdfast is using this data folder")

// damaged says what is wrong and what to do.
func damaged(cause error) error {
	if !errors.Is(cause, ErrDamaged) {
		cause = fmt.Errorf("%w: %w", ErrDamaged, cause)
	}
	return fmt.Errorf("%w. Check the disk, then run `holdfast repair`, which saves all that can be read", cause)
}

// diagnose tells damage from an error of the system's, such as a lack of permission or a read that may work next time.
func diagnose(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errno != syscall.ENOENT {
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
func (s *Store) inspect(options *pebble.Options) error {
	names, err := s.fs.List(s.storeDir())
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
			if w, _ := s.readWitness(); w != nil { // which tells whether it held anything
				continue
			}
		}
		if !has(part) && (has(tableSuffix) || part == "marker.manifest.") {
			return damaged(fmt.Errorf("its file *%s* is missing", part))
		}
	}

	options = options.Clone()
	options.ReadOnly = true
	db, err := pebble.Open(s.storeDir(), options)
	if err == nil {
		s.from = db
		if err = errors.Join(s.checkManifest(db, names), s.checkLastLog(names), s.checkBookkeeping(db)); err == nil && !s.Healing().Busy {
			err = unlessNotFound(s.checkFormat())
		}
		err = errors.Join(err, db.Close())
	}
	if err == nil || errors.Is(err, errNewerFormat) {
		return err
	}
	return cmp.Or(newerLayout(err), diagnose(err))
}

// newerLayout returns an error if err, from opening the engine, says that a newer one wrote its files.
func newerLayout(err error) error {
	if strings.Contains(err.Error(), "unknown format major version") {
		return fmt.Errorf("%w: its files have a layout that this Holdfast does not know", errNewerFormat)
	}
	return nil
}

// checkLastLog finds damage in the last block of the newest WAL, which Pebble takes for its end.
func (s *Store) checkLastLog(names []string) error {
	newest, last := "", uint64(0)
	for _, name := range names {
		if n, ok := fileNumber(name, logSuffix); ok && n > last {
			newest, last = name, n
		}
	}
	if newest == "" {
		return nil
	}
	data, err := readFile(s.fs, s.fs.PathJoin(s.storeDir(), newest))
	// A WAL that was closed has an end mark.
	s.witness.emptyLog = !slices.ContainsFunc(data, func(b byte) bool { return b != 0 }) || isLeftOver(last, names)
	if _, damaged := salvageLog(data, last); damaged {
		return fmt.Errorf("%s has a bad checksum before its end", newest)
	}
	return err
}

// isLeftOver reports whether a WAL is from before the last start, which numbers its WAL just before its OPTIONS file.
func isLeftOver(log uint64, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		number, isOptions := strings.CutPrefix(name, "OPTIONS-")
		n, ok := fileNumber(number, "")
		return isOptions && ok && n > log+1
	})
}

// checkBookkeeping checks the tables of counts and notes, which every part of Holdfast reads as it starts.
func (s *Store) checkBookkeeping(db *pebble.DB) error {
	tables, err := tablesOf(db)
	for _, t := range tables {
		if err == nil && slices.ContainsFunc([]key{{spaceCount}, {spaceMeta}, {spaceNote}}, t.bounds.overlaps) {
			_, err = s.checkTable(s.storeDir(), t)
		}
	}
	return err
}

// checkManifest tells damage to the MANIFEST from a last write that a crash cut
// short; Pebble reads both as its end. After a crash, the tables that it does not list still have their WALs.
func (s *Store) checkManifest(db *pebble.DB, names []string) error {
	levels, err := db.SSTables()
	if err != nil {
		return err
	}
	var newestListed uint64
	for _, table := range slices.Concat(levels...) {
		newestListed = max(newestListed, uint64(table.BackingSSTNum))
	}
	firstUnlisted, oldestLog := uint64(math.MaxUint64), uint64(math.MaxUint64)
	for _, name := range names {
		if n, ok := fileNumber(name, tableSuffix); ok && n > newestListed {
			firstUnlisted = min(firstUnlisted, n)
		}
		if n, ok := fileNumber(name, logSuffix); ok {
			oldestLog = min(oldestLog, n)
		}
	}
	if oldestLog <= firstUnlisted {
		return nil
	}
	desc, err := pebble.Peek(s.storeDir(), s.fs)
	if err != nil {
		return err
	}
	manifest, err := s.fs.Open(desc.ManifestFilename)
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
