package wal

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"golang.org/x/time/rate"

	"holdfast/internal/descriptors"
)

const (
	memTableSize = 8 << 20
	memTables    = 3
	blockCache   = 12 << 20

	// Memtables, WALs, tables and the ballast all scale with the memtable, which is this share of the space.
	memTablesInSpace = 64
	minMemTableSize  = 256 << 10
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
		MaxOpenFiles:          descriptors.Share().Tables,
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) {
				if pebble.IsCorruptionError(err) || errors.Is(err, ErrHealing) || errors.Is(err, errGivenUp) { // the healing tells of it
					return
				}
				if s.onFailure != nil {
					s.onFailure("flushing or compacting", err)
				}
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
	o.Experimental.SpanPolicyFunc = func(start []byte) (pebble.SpanPolicy, []byte, error) {
		return pebble.SpanPolicy{}, s.tableEnd(start), nil
	}
	return o
}

// fitToSpace scales the engine down for a small disk or max_size.
func (s *Store) fitToSpace(options *pebble.Options, maxSize int64) {
	space := uint64(math.MaxUint64)
	if disk, err := s.fs.GetDiskUsage(s.dir); err == nil && disk.TotalBytes > 0 {
		space = disk.TotalBytes
	}
	if maxSize > 0 {
		space = min(space, uint64(maxSize))
	}
	if size := max(space/memTablesInSpace, minMemTableSize); size < options.MemTableSize {
		options.MemTableSize = size
		options.LBaseMaxBytes = 4 * int64(size)
		options.MaxManifestFileSize = int64(size)
		for level := range options.TargetFileSizes {
			options.TargetFileSizes[level] = int64(size)
		}
	}
	s.memTableSize = int64(options.MemTableSize)
}

// tableEdges are the key spaces at which a table always ends.
var tableEdges = [...]byte{spaceBody, spaceDelivery, spaceEvent, spaceEvent + 1, spaceRequest, spaceRequest + 1}

// tableEnd returns where the table that starts at start must end.
func (s *Store) tableEnd(start []byte) (end []byte) {
	if len(start) == 0 {
		return key{spaceBody}
	}
	endAt := func(k key) {
		if bytes.Compare(start, k) < 0 && (end == nil || bytes.Compare(k, end) < 0) {
			end = k
		}
	}
	// A table holds one key space. The log's tables then never overlap, and are
	// not rewritten each time the scattered event index is compacted.
	for _, space := range tableEdges {
		endAt(key{space})
	}
	// One with both tombstones and new requests would overlap the whole log, and compacting it would rewrite that.
	if swept := s.sweep.split.Load(); swept != nil && slices.Contains([]byte{spaceRequest, spaceDelivery, spaceBody}, start[0]) {
		endAt(newKey(start[0]).request(*swept))
	}
	if flushed := s.ends.in(start[0]); flushed != nil {
		endAt(*flushed)
	}
	return end
}

type engineLog struct{ store *Store }

func (l engineLog) Infof(format string, args ...any) {
	l.store.log.Debug("storage", slog.String("detail", fmt.Sprintf(format, args...)))
}

func (l engineLog) Errorf(format string, args ...any) {
	l.store.log.Error("storage", slog.String("detail", fmt.Sprintf(format, args...)))
}

func (l engineLog) Fatalf(format string, args ...any) { l.store.halt(fmt.Errorf(format, args...)) }
