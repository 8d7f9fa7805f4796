package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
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

func (e *Engine) pebbleOptions() *pebble.Options {
	backgroundErrors := rate.Sometimes{Interval: time.Minute} // a full disk reports hundreds a second
	o := &pebble.Options{
		FS:     pebbleFS{e.FS, e},
		Logger: pebbleLog{e},
		// Older formats silently drop whatever follows damage in the middle of a WAL.
		FormatMajorVersion:          pebble.FormatValueSeparation,
		MemTableSize:                memTableSize,
		MemTableStopWritesThreshold: memTables,
		CacheSize:                   memTables*memTableSize + blockCache, // memtables are charged to it
		// Each compaction costs fsyncs that compete with the log's, and few reads have to search a deep L0.
		L0CompactionThreshold: 16,
		L0StopWritesThreshold: 100,
		// The indexes fill the level below L0, and all of that is rewritten to take in L0.
		LBaseMaxBytes:         2 * memTableSize,
		BytesPerSync:          memTableSize,
		FlushDelayDeleteRange: 10 * time.Second,
		MaxManifestFileSize:   4 << 20,
		MaxOpenFiles:          descriptors.Share().Tables,
		EventListener: &pebble.EventListener{
			DataCorruption: e.noteDamage,
			FlushEnd:       e.noteFlush,
			CompactionEnd:  e.backoffs.compactionEnded,
			WALCreated:     func(pebble.WALCreateInfo) { e.writer.newLog.Store(true) },
			BackgroundError: func(err error) {
				if pebble.IsCorruptionError(err) || errors.Is(err, ErrHealing) || errors.Is(err, errGivenUp) {
					return // the healing tells of it
				}
				if e.OnFailure != nil {
					e.OnFailure("flushing or compacting", err)
				}
				backgroundErrors.Do(func() { e.Log.Error("storage could not flush or compact", "error", err) })
			},
		},
	}
	o.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	o.Levels[0].BlockSize = 16 << 10
	o.TargetFileSizes[0] = memTableSize
	for level := 1; level < len(o.TargetFileSizes); level++ {
		o.TargetFileSizes[level] = memTableSize
	}
	// Large values come compressed already.
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	o.Experimental.SpanPolicyFunc = func(start []byte) (pebble.SpanPolicy, []byte, error) {
		return pebble.SpanPolicy{}, e.tableEnd(start), nil
	}
	o.EnsureDefaults()
	return o
}

// fitToSpace scales the engine down for a small disk or max_size.
func (e *Engine) fitToSpace() {
	options, space := e.pebble, uint64(math.MaxUint64)
	if disk, err := e.FS.GetDiskUsage(e.Dir); err == nil && disk.TotalBytes > 0 {
		space = disk.TotalBytes
	}
	if e.MaxSize > 0 {
		space = min(space, uint64(e.MaxSize))
	}
	if size := max(space/memTablesInSpace, minMemTableSize); size < options.MemTableSize {
		options.MemTableSize = size
		options.LBaseMaxBytes = 4 * int64(size)
		options.MaxManifestFileSize = int64(size)
		for level := range options.TargetFileSizes {
			options.TargetFileSizes[level] = int64(size)
		}
	}
}

// MemTableSize is the scale of the working files: about what one WAL or one table holds.
func (e *Engine) MemTableSize() int64 { return int64(e.pebble.MemTableSize) }

type pebbleLog struct{ engine *Engine }

func (l pebbleLog) Infof(format string, args ...any) {
	l.engine.Log.Debug("storage", slog.String("detail", fmt.Sprintf(format, args...)))
}

func (l pebbleLog) Errorf(format string, args ...any) {
	l.engine.Log.Error("storage", slog.String("detail", fmt.Sprintf(format, args...)))
}

func (l pebbleLog) Fatalf(format string, args ...any) { l.engine.halt(fmt.Errorf(format, args...)) }
