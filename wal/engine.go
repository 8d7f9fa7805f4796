package wal

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"golang.org/x/time/rate"
)

const (
	memTableSize = 8 << 20
	memTables    = 3
	blockCache   = 12 << 20
)

func (s *Store) engineOptions(fs FS) *pebble.Options {
	backgroundErrors := rate.Sometimes{Interval: time.Minute} // a full disk reports hundreds a second
	o := &pebble.Options{
		FS:     fs,
		Logger: engineLog{s},
		// Older formats silently drop whatever follows damage in the middle of a WAL.
		FormatMajorVersion:          pebble.FormatValueSeparation,
		MemTableSize:                memTableSize,
		MemTableStopWritesThreshold: memTables,
		CacheSize:                   memTables*memTableSize + blockCache, // memtables are charged to it
		// Each compaction costs fsyncs that compete with the log's, and the event filter makes a deep L0 cheap.
		L0CompactionThreshold: 16,
		L0StopWritesThreshold: 100,
		// The event index fills the level below L0, and all of that is rewritten to take in L0.
		LBaseMaxBytes:         2 * memTableSize,
		BytesPerSync:          memTableSize,
		FlushDelayDeleteRange: 10 * time.Second,
		MaxManifestFileSize:   4 << 20,
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) {
				backgroundErrors.Do(func() { s.log.Error("storage could not flush or compact", "error", err) })
			},
		},
	}
	o.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	o.Levels[0].BlockSize = 16 << 10
	o.TargetFileSizes[0] = memTableSize
	for level := 1; level < len(o.TargetFileSizes); level++ {
		o.TargetFileSizes[level] = memTableSize
	}
	// Bodies come compressed already.
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	// A table holds one key space. The log's tables then never overlap, and are
	// not rewritten each time the scattered event index is compacted.
	o.Experimental.SpanPolicyFunc = func(start []byte) (pebble.SpanPolicy, []byte, error) {
		return pebble.SpanPolicy{}, tableBoundary(start), nil
	}
	return o
}

// tableBoundary returns where the table that starts at start must end.
func tableBoundary(start []byte) []byte {
	for _, boundary := range [...]byte{spaceBody, spaceDelivery, spaceEvent, spaceEvent + 1, spaceRequest, spaceRequest + 1} {
		if len(start) == 0 || start[0] < boundary {
			return []byte{boundary}
		}
	}
	return nil
}

type engineLog struct{ store *Store }

func (l engineLog) Infof(format string, args ...any) {
	l.store.log.Debug("storage", slog.String("detail", fmt.Sprintf(format, args...)))
}

func (l engineLog) Errorf(format string, args ...any) {
	l.store.log.Error("storage", slog.String("detail", fmt.Sprintf(format, args...)))
}

func (l engineLog) Fatalf(format string, args ...any) { l.store.halt(fmt.Errorf(format, args...)) }
