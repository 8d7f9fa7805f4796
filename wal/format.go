package wal

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"holdfast/wal/internal/engine"
)

// formatVersion is the newest layout that this binary reads, and the one it writes.
const formatVersion = 2

var formatValue = []byte(strconv.Itoa(formatVersion))

func formatKey() key  { return metaKey("format") }
func hashKeyKey() key { return metaKey("key") }

// storedFormat returns 0 if there is none, and refuses one that is too new.
func (r reader) storedFormat() (version int, err error) {
	err = r.get(formatKey(), func(value []byte) (err error) {
		if version, err = strconv.Atoi(string(value)); err != nil {
			return fmt.Errorf("%w: its format version is unreadable", ErrDamaged)
		}
		if version > formatVersion {
			return fmt.Errorf("%w: it has format %d, and this version knows only up to %d",
				engine.ErrNewerFormat, version, formatVersion)
		}
		return nil
	})
	return version, unlessNotFound(err)
}

// loadFormat reads the format version and the hash key. It gives them to
// a new store, and to a damaged one whichever it has lost.
func (s *Store) loadFormat() (err error) {
	if s.format, err = s.storedFormat(); err != nil {
		return err
	}
	err = s.get(hashKeyKey(), func(value []byte) error {
		s.hashKey = slices.Clone(value)
		return nil
	})
	if unlessNotFound(err) != nil || err == nil && s.format != 0 {
		return err
	}
	if !s.engine.Damage().Touches(spaceMeta) {
		for _, err := range s.scan(key{0}, key{0xff}, false) {
			return errors.Join(err, errors.New("it holds data but no format version"))
		}
	}
	if s.format = formatVersion; s.hashKey == nil {
		s.hashKey = engine.RandomBytes(32)
	}
	return s.engine.Seed(map[string][]byte{string(formatKey()): formatValue, string(hashKeyKey()): s.hashKey})
}
